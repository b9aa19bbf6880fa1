//! What well-known calls mean for the statement or block that they are part of.

use super::{
    memo::is_literal,
    outline::{Statement, Timing},
    syntax::{Shape, Syntax},
};

const GROUPS: &[&str] = &["describe", "context", "feature", "example_group", "xdescribe", "xcontext"];
/// These take the names of the constants that they define or alter.
const CONSTANT_MACROS: &[&str] = &["autoload", "private_constant", "public_constant", "deprecate_constant"];
const INSTANCE_MACROS: &[&str] = &[
    "attr",
    "attr_reader",
    "attr_writer",
    "attr_accessor",
    "alias_method",
    "alias_attribute",
    "define_method",
    "delegate",
    "def_delegator",
    "def_delegators",
    "private",
    "protected",
    "public",
    "memoize",
    "scope",
    "belongs_to",
    "has_one",
    "has_many",
    "has_and_belongs_to_many",
    "helper_method",
    "rescue_from",
    "remove_method",
    "undef_method",
];
const INSTANCE_PREFIXES: &[&str] = &["validate", "before_", "after_", "around_", "skip_before_", "def_node_"];
const ITERATORS: &[&str] = &["map", "flat_map", "to_h", "times", "upto"];
/// These keep their block for later.
const DEFERRERS: &[&str] = &[
    "lambda",
    "proc",
    "test",
    "it",
    "its",
    "specify",
    "example",
    "scenario",
    "let",
    "let!",
    "subject",
    "subject!",
    "before",
    "after",
    "around",
    "setup",
    "teardown",
    "prepend_before",
    "append_before",
    "prepend_after",
    "append_after",
    "xit",
    "xspecify",
    "xexample",
    "xscenario",
];
/// These run their block at once.
const YIELDERS: &[&str] = &[
    "tap",
    "then",
    "class_eval",
    "module_eval",
    "class_exec",
    "module_exec",
    "instance_eval",
    "instance_exec",
    "configure",
    "included",
    "prepended",
    "with_options",
    "refine",
    "synchronize",
];
const EVALS: &[&str] = &["eval", "class_eval", "module_eval", "instance_eval"];

pub fn is_group(name: &str) -> bool {
    GROUPS.contains(&name)
}

pub fn is_iterator(name: &str) -> bool {
    name.starts_with("each") || ITERATORS.contains(&name)
}

/// `__LINE__` among their arguments only labels backtraces.
pub fn is_eval(call: &Syntax) -> bool {
    call.shape == Shape::Call && EVALS.contains(&call.name())
}

pub fn timing(block: &Syntax, call: &str) -> Timing {
    if block.shape == Shape::Lambda || DEFERRERS.contains(&call) || is_instance_macro(call) {
        Timing::Later
    } else if is_iterator(call) || YIELDERS.contains(&call) || is_group(call) {
        Timing::Now
    } else {
        Timing::Unknown
    }
}

fn is_instance_macro(name: &str) -> bool {
    INSTANCE_MACROS.contains(&name) || INSTANCE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The constants that a macro call such as `autoload :A` is about.
pub fn constants_named<'a>(call: &'a Syntax) -> impl Iterator<Item = &'a str> {
    let known = call.is_call_on_self() && CONSTANT_MACROS.contains(&call.name());
    let count = if !known {
        0
    } else if call.name() == "autoload" {
        1
    } else {
        usize::MAX
    };
    call.arguments().iter().take(count).filter(|argument| argument.shape == Shape::Text).map(Syntax::name)
}

fn only_assigns_constants(node: &Syntax) -> bool {
    match node.shape {
        Shape::Statements | Shape::Group => node.children.iter().all(only_assigns_constants),
        shape => shape == Shape::ConstantWrite,
    }
}

pub fn statement(node: &Syntax, at_top: bool, singleton: bool) -> Statement {
    let (name, arguments) = (node.name(), node.arguments());
    let on_self = node.is_call_on_self();
    let all_constants = || arguments.iter().all(|argument| argument.constant_path().is_some());
    match node.shape {
        Shape::ConstantWrite | Shape::ConstantPathWrite => {
            Statement::Constant { literal: node.children.last().is_some_and(is_literal) }
        }
        // `A = 1 unless defined?(A)`.
        Shape::Conditional if node.children.iter().skip(1).all(only_assigns_constants) => {
            Statement::Constant { literal: false }
        }
        Shape::MultiWrite if node.children.iter().rev().skip(1).all(|target| target.shape == Shape::ConstantWrite) => {
            Statement::Constant { literal: false }
        }
        Shape::Call if constants_named(node).next().is_some() => Statement::Constant { literal: false },
        Shape::Def if node.receiver().is_some_and(|owner| owner.constant_path().is_some()) => Statement::Elsewhere,
        Shape::Call if at_top => match arguments {
            [target] if on_self && target.shape == Shape::Text && ["require", "require_relative"].contains(&name) => {
                Statement::Require { relative: name != "require", target: target.name().to_owned() }
            }
            _ if is_group(name) && node.child(Shape::Block).is_some() => Statement::Group,
            _ => Statement::Other,
        },
        _ if at_top || singleton => Statement::Other,
        Shape::Alias => Statement::Instance,
        Shape::Call if on_self => match (name, arguments) {
            ("test", [title]) if title.shape == Shape::Text && node.child(Shape::Block).is_some() => Statement::Test,
            ("include" | "prepend", _) if all_constants() => Statement::Mixin,
            _ if is_instance_macro(name) => Statement::Instance,
            _ => Statement::Other,
        },
        _ => Statement::Other,
    }
}
