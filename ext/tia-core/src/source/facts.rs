//! What a unit's own code reads and writes, as far as its source tells.

use serde::{Deserialize, Serialize};

use super::syntax::{Shape, Syntax};
use crate::digest;

/// Starts a reference that is looked up on the receiver: `self::A`, `self.class::A`.
pub const ON_SELF: &str = "self::";
/// Starts a reference that is looked up on a value that only the run knows.
pub const ON_ANY: &str = "?::";

const MUTATORS: &[&str] = &[
    "<<",
    "push",
    "append",
    "prepend",
    "unshift",
    "insert",
    "concat",
    "store",
    "update",
    "replace",
    "clear",
    "delete",
    "delete_if",
    "keep_if",
    "add",
    "add?",
    "include",
    "extend",
    "class_eval",
    "module_eval",
    "class_exec",
    "module_exec",
    "instance_eval",
    "define_method",
    "define_singleton_method",
    "alias_method",
    "remove_method",
    "undef_method",
    "const_set",
    "instance_variable_set",
    "class_variable_set",
    "register",
    "configure",
];
/// Calling these for effect changes no Ruby state.
const STATELESS: &[&str] = &["File", "FileUtils", "Dir", "Pathname", "Kernel", "STDOUT", "STDERR", "Timeout", "GC"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// Constant paths and global variables that it reads, as written.
    pub reads: Vec<String>,
    /// The full names of the constants that it assigns.
    pub defines: Vec<String>,
    pub writes: Vec<Write>,
    /// Hashed names of the methods it calls on `self`.
    pub calls: Vec<u32>,
    /// Constant paths with the hashed name of a method that it calls on them.
    pub sends: Vec<(String, u32)>,
    pub writes_self: bool,
    pub uses_self: bool,
    /// Touches a local variable of the file or of the module's body.
    pub shares_locals: bool,
    pub requires: bool,
    pub memo: Option<Memo>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Write {
    /// A constant path or a global variable.
    pub target: String,
    /// An assignment or a known mutator. Otherwise it is only a call whose result is thrown away.
    pub certain: bool,
}

/// Where a unit keeps a result for later calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Memo {
    /// On `self`, which may or may not outlive the test.
    Receiver,
    /// In a constant, a class variable, a global or a closure.
    Shared,
    /// Where a hit runs none of the unit's code: a hash's default block, a `memoize` macro, a Singleton.
    Unseen,
}

pub fn name_hash(name: &[u8]) -> u32 {
    digest::short(name) as u32
}

pub fn is_mutation(node: &Syntax) -> bool {
    let name = node.name();
    let by_name = || {
        let comparison = ["==", "!=", "<=", ">=", "===", "!"].contains(&name);
        MUTATORS.contains(&name) || (name.ends_with(['=', '!']) && !comparison)
    };
    node.shape == Shape::CallWrite || (node.shape == Shape::Call && by_name())
}

/// Declarations that are followed through their blocks, so that they need not count as writes.
fn is_declaration(node: &Syntax, target: &str) -> bool {
    let name = node.name();
    match target.trim_start_matches("::") {
        "RSpec" => super::roles::is_group(name) || name.starts_with("shared_"),
        "RSpec::Matchers" => name == "define",
        "Rails" => node.receiver().is_some_and(|receiver| receiver.name() == "logger"),
        other => STATELESS.contains(&other) && !is_mutation(node),
    }
}

impl Facts {
    /// Notes a constant path. Returns the expression it starts from, if that is not a constant.
    pub(super) fn read_constant<'a, 'b>(&mut self, node: &'b Syntax<'a>) -> Option<&'b Syntax<'a>> {
        if let Some(path) = node.constant_path() {
            self.reads.push(path);
            return None;
        }
        let base = node.children.first()?;
        let on_self = base.shape == Shape::SelfValue
            || (base.name() == "class" && base.receiver().is_some() && base.is_call_on_self());
        self.reads.push(format!("{}{}", if on_self { ON_SELF } else { ON_ANY }, node.name()));
        Some(base)
    }

    pub(super) fn variable(&mut self, node: &Syntax) {
        let global = node.text.starts_with(b"$");
        self.uses_self |= !global;
        if global {
            self.reads.push(node.name().to_owned());
        }
        match node.shape {
            Shape::VariableWrite if global => self.writes.push(Write { target: node.name().to_owned(), certain: true }),
            Shape::VariableWrite => self.writes_self |= !node.or_write,
            _ => {}
        }
    }

    /// `def A.b` and `class << A` change `A`.
    pub(super) fn write_to(&mut self, owner: &Syntax) {
        self.writes.extend(owner.constant_path().map(|target| Write { target, certain: true }));
    }

    pub(super) fn call(&mut self, node: &Syntax, unused: bool) {
        let certain = is_mutation(node);
        if node.is_call_on_self() {
            self.uses_self = true;
            self.requires |= ["require", "require_relative", "load"].contains(&node.name());
            self.writes_self |= certain;
            self.calls.push(name_hash(&node.text));
            return;
        }
        if let Some(path) = node.receiver().and_then(Syntax::constant_path) {
            self.sends.push((path, name_hash(&node.text)));
        }
        let root = node.chain_root();
        // A new object is nobody else's yet.
        let fresh = || node.receiver().is_some_and(|receiver| is_fresh(receiver));
        if !(certain || (unused && !super::roles::is_iterator(node.name()))) || fresh() {
            return;
        }
        match root.constant_path() {
            Some(target) if is_declaration(node, &target) => {}
            Some(target) => self.writes.push(Write { target, certain }),
            None if root.text.starts_with(b"$") => self.writes.push(Write { target: root.name().to_owned(), certain }),
            None => {
                let on_self =
                    matches!(root.shape, Shape::Variable | Shape::VariableWrite | Shape::SelfValue | Shape::Call);
                self.writes_self |= certain && on_self;
            }
        }
    }

    pub(super) fn tidy(&mut self) {
        fn tidy<T: Ord>(list: &mut Vec<T>) {
            list.sort_unstable();
            list.dedup();
            list.shrink_to_fit();
        }
        tidy(&mut self.reads);
        tidy(&mut self.writes);
        tidy(&mut self.calls);
        tidy(&mut self.sends);
    }
}

fn is_fresh(node: &Syntax) -> bool {
    node.shape == Shape::Call
        && (["new", "dup", "clone"].contains(&node.name()) || node.receiver().is_some_and(is_fresh))
}
