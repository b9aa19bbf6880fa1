//! The map: one [`layer`] for each process that ran tests, kept in a [`store`]. `docs/map.md` gives the format.

mod columns;
pub mod compact;
pub mod forget;
pub mod frame;
mod git;
pub mod key;
pub mod layer;
pub mod merge;
pub mod pack;
pub mod remote;
mod seal;
pub mod sets;
pub mod sighting;
pub mod store;
mod stored;
mod trees;
