//! A generated project with its map. `docs/scale.md` describes the model.

mod layers;
mod project;

pub use layers::record;
pub use project::{Shape, class_path};
