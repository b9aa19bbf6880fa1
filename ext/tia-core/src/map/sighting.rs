//! What a process saw of methods without calling them. It is kept for the process as a whole, not for each test.
//!
//! Its use is in what is absent: a method whose name was never sighted is one that no recorded code could reach.

use crate::digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting<'a> {
    /// The process was able to see the others.
    Watched,
    /// It may have missed some after all.
    Blind,
    /// Code looked for this method in vain or asked whether it exists, or an ancestor of some class of the project
    /// has it by other means than a `def` in the project.
    Name(&'a str),
    /// Code asked for this method's parameters, or it raised, as it would for arguments that do not fit.
    Parameters(&'a str),
    /// Code listed such methods of the module, through something other than a class of the project.
    Listed { module: &'a str, singleton: bool, private: bool },
    /// Code hears of each such method that the module defines, or has copied them all.
    Hooked { module: &'a str, singleton: bool },
}

impl Sighting<'_> {
    /// What a layer stores. A collision can only make tests run.
    pub fn code(self) -> u32 {
        let (tag, text) = match self {
            Self::Watched => return 0,
            Self::Blind => return 1,
            Self::Name(name) => (0, name),
            Self::Parameters(name) => (1, name),
            Self::Listed { module, singleton, private } => (2 + u8::from(singleton) + 2 * u8::from(private), module),
            Self::Hooked { module, singleton } => (6 + u8::from(singleton), module),
        };
        (digest::short(&[&[tag], text.as_bytes()].concat()) as u32).max(1)
    }
}

/// The name of the work that a class depends on once its methods, these among them, have been listed.
pub fn list_name(module: &str, singleton: bool, private: bool) -> String {
    let (access, level) = (if private { "private" } else { "public" }, if singleton { "class " } else { "" });
    format!("the list of the {access} {level}methods of {module}")
}
