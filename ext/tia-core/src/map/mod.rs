//! The map: one [`layer`] for each process that ran tests, kept in a [`store`]. `docs/map.md` gives the format.

pub mod compact;
pub mod frame;
pub mod key;
pub mod layer;
pub mod sets;
pub mod store;
