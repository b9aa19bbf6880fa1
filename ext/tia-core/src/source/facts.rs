//! What a unit's own code reads and writes, as far as its source tells.

use serde::{Deserialize, Serialize};

use super::syntax::{Shape, Syntax};
use crate::digest;

/// Starts a reference that is looked up on the receiver: `self::A`, `self.class::A`.
pub const ON_SELF: &str = "self::";
/// Starts a reference that is looked up on a value that only the run knows.
pub const ON_ANY: &str = "?::";

/// Stands for the class variables of the module that the code is written in.
pub const CLASS_VARIABLES: &str = "@@";
/// Starts a write to whatever a method of `self` returns.
pub const THROUGH: &str = "()";
/// A write to what a group was given: its subject, or an argument of a shared group.
pub const GIVEN: &str = "()described_class";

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
    /// Constant paths with the hashed name of a method that it calls on them; also what [`super::shared`] notes.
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
    /// A constant path, a global variable, [`CLASS_VARIABLES`] or [`THROUGH`] a method.
    pub target: String,
    /// An assignment or a known mutator. Otherwise it is only a call whose result is thrown away.
    pub certain: bool,
}

/// Where a unit keeps a result for later calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Memo {
    /// As a method or constant that it defines while a test runs.
    Definition,
    /// On `self`, which may or may not outlive the test.
    Receiver,
    /// In something that `self` was given, which may be older than `self`.
    Borrowed,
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
        let (target, writes) = (shared_target(node), node.shape == Shape::VariableWrite);
        self.uses_self |= !node.text.starts_with(b"$");
        self.writes_self |= writes && !node.or_write && target.is_none();
        let is_memo = node.or_write && target.as_deref() == Some(CLASS_VARIABLES);
        self.writes.extend(target.clone().filter(|_| writes && !is_memo).map(|target| Write { target, certain: true }));
        self.reads.extend(target);
    }

    /// `def A.b` and `class << A` change `A`.
    pub(super) fn write_to(&mut self, owner: &Syntax) {
        self.writes.extend(owner.constant_path().map(|target| Write { target, certain: true }));
    }

    /// `aliases` has the locals that were given something shared, each with a target for it.
    pub(super) fn call(&mut self, node: &Syntax, unused: bool, aliases: &[(String, String)]) {
        let certain = is_mutation(node);
        super::shared::note_call(self, node);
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
        let alias = aliases.iter().find(|alias| root.shape == Shape::Local && alias.0 == root.name());
        let target = alias.map(|alias| alias.1.clone()).or_else(|| shared_target(root));
        let on_self = matches!(root.shape, Shape::Variable | Shape::VariableWrite | Shape::SelfValue | Shape::Call);
        self.writes_self |= certain && on_self && target.as_ref().is_none_or(|target| target.starts_with(THROUGH));
        let counts = |target: &String| {
            let is_named = alias.is_none() && (!target.starts_with(THROUGH) || target == GIVEN);
            (certain || is_named) && !is_declaration(node, target)
        };
        self.writes.extend(target.filter(counts).map(|target| Write { target, certain }));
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

pub fn is_fresh(node: &Syntax) -> bool {
    node.shape == Shape::Call
        && (["new", "dup", "clone"].contains(&node.name()) || node.receiver().is_some_and(is_fresh))
}

/// What a write to this value would alter, if that may be more than `self`.
pub fn shared_target(node: &Syntax) -> Option<String> {
    match node.shape {
        Shape::Variable | Shape::VariableWrite if node.text.starts_with(b"$") => Some(node.name().into()),
        Shape::Variable | Shape::VariableWrite => node.text.starts_with(b"@@").then(|| CLASS_VARIABLES.into()),
        Shape::Call if node.is_call_on_self() => Some(format!("{THROUGH}{}", node.name())),
        _ => node.constant_path(),
    }
}
