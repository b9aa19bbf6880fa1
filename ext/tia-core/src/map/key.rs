//! The things that a test can depend on.

use serde::{Deserialize, Serialize};

/// A key's number within its layer.
pub type Node = u32;

/// Joins the two halves of a name.
pub const SEPARATOR: char = '\0';

/// The order is part of the format: add new kinds at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// What ran outside any test. Every test depends on it.
    Boot,
    /// Whether a test file, or with no name the suite, loads at all.
    Loading,
    /// Whether one file loads without raising.
    Load,
    /// A file's top-level statements other than definitions.
    TopLevel,
    /// Named work done once: a context hook, a thread, whatever an adapter marks.
    Work,
    /// A child process; the id is its pid.
    Child,
    /// Code compiled from a string.
    Eval,
    /// What filled a memo; the name is the file.
    Memo,

    /// A method, block or statement; the name is the file and the id the unit's number in its outline.
    Unit,
    /// A unit that opens a module.
    Header,
    /// A unit as the author of a write to something outside it.
    Writer,
    /// All units that start on one line.
    Line,
    /// All code of a file.
    Source,

    /// A class that had an instance in use, with its ancestors.
    Class,
    /// A module that was the receiver of a call, with what extends it.
    Singleton,
    /// A module's ancestry, singleton methods and class-level statements.
    State,
    /// What shapes a module's instances.
    Body,
    /// A module that code refers to.
    Named,
    /// A module among the ancestors of an object.
    Instance,
    /// The set of a class's descendants.
    Heirs,
    Constant,
    /// The set of constants whose names end in this segment.
    Name,
    /// The set of a module's constants.
    Constants,
    /// A constant path asked for at run time, after the module that was asked.
    Lookup,
    Global,

    /// A file's bytes; the id is their digest.
    File,
    /// A file, then the method that read it.
    Read,
    /// Whether a path is absent (id 0), a file (1), a folder (2) or an executable (3).
    Entry,
    /// The paths that match a glob.
    Listing,
    /// A listing made only to find code to load.
    CodeListing,
    /// The paths that match a glob, with their bytes.
    Files,
    /// A glob whose files are known to be read, and are followed some other way.
    Claim,
    /// An environment variable; the id is a digest of its value.
    Variable,
    /// Every file; the name says why.
    Tree,
    /// Never trusted; the name says why.
    Always,
    /// A file, then one part of it, such as a table or a translation; the id is that part's digest.
    Part,
    /// The paths that match a glob outside the snapshot; the id is their digest.
    Folder,
    /// A file that this process read to no test's use, which does not make it known.
    Unclaimed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub kind: Kind,
    pub name: String,
    pub id: u64,
}

impl Key {
    pub fn new(kind: Kind, name: impl Into<String>, id: u64) -> Self {
        Self { kind, name: name.into(), id }
    }
}
