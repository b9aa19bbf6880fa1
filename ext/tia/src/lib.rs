//! The Ruby binding: VM hooks and probes on one side, `tia-core` on the other.
//!
//! All `unsafe` code is in [`vm`], [`entries`], [`hooks`], [`jit`], [`trampoline`] and the cell in [`session`].
#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod api;
mod bytecode;
mod callers;
mod classes;
#[allow(unsafe_code)]
mod entries;
#[allow(unsafe_code)]
mod hooks;
#[allow(unsafe_code)]
mod jit;
mod methods;
mod probes;
mod processes;
mod rails;
mod reflection;
#[allow(unsafe_code)]
mod session;
#[allow(unsafe_code)]
mod trampoline;
mod values;
#[allow(unsafe_code)]
mod vm;

use magnus::{Error, Module, Ruby};

#[allow(unsafe_code, clippy::undocumented_unsafe_blocks)]
#[magnus::init]
fn init(ruby: &Ruby) -> Result<(), Error> {
    // A panic is caught and told as one line.
    std::panic::set_hook(Box::new(|_| {}));
    api::define(ruby.define_module("Tia")?.define_module("Native")?)
}
