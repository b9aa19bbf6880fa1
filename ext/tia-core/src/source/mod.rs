//! Ruby source, reduced to what selection needs: [`syntax`] lowers Prism's tree, [`builder`] cuts it into an
//! [`outline`] of units with their [`facts`], and the [`index`] joins the outlines of a project.

mod builder;
pub mod catalog;
pub mod facts;
pub mod index;
pub mod members;
mod memo;
pub mod outline;
mod roles;
pub mod shared;
pub(crate) mod syntax;
