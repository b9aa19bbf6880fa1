//! The map and the selector of ruby-tia.
//!
//! Data flows one way. The binding reports events to [`record`], which writes a layer of the [`map`]; [`select`]
//! holds the map against the working [`tree`]. Both read Ruby files through [`source`].
#![forbid(unsafe_code)]

pub mod commands;
pub mod config;
pub mod digest;
pub mod error;
pub mod map;
pub mod parallel;
pub mod parts;
pub mod path;
pub mod project;
pub mod record;
pub mod select;
pub mod source;
pub mod tree;
