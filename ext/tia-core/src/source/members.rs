//! The methods that a module's body defines one at a time, by `def` or by a macro that does nothing else.

use serde::{Deserialize, Serialize};

use super::{
    memo::is_literal,
    syntax::{Shape, Syntax},
};
use crate::digest;

/// What Ruby calls when a method is defined. The second contains the first.
pub const METHOD_HOOKS: [&str; 2] = ["method_added", "singleton_method_added"];

/// Each macro, with the endings of the methods that it defines for a name.
pub const ACCESSORS: [(&str, &[&str]); 3] =
    [("attr_reader", &[""]), ("attr_writer", &["="]), ("attr_accessor", &["", "="])];
pub const MATCHERS: [&str; 2] = ["def_node_matcher", "def_node_search"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Member {
    pub unit: u32,
    pub maker: Maker,
    pub visibility: Visibility,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Maker {
    Def {
        /// A default value that raises ends a call before any event shows it.
        runs_defaults: bool,
    },
    Accessor(String),
    /// A node pattern of rubocop-ast, which is compiled to a method.
    Matcher(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Visibility {
    Public,
    Protected,
    Private,
}

impl Visibility {
    /// `None` if it is not known, and for `module_function`, which defines two methods.
    fn named(name: &str) -> Option<Self> {
        match name {
            "public" => Some(Self::Public),
            "protected" => Some(Self::Protected),
            "private" => Some(Self::Private),
            _ => None,
        }
    }
}

/// The id of the key for calls into a matcher.
pub fn matcher_id(name: &str) -> u64 {
    digest::short(name.as_bytes())
}

pub fn of_def(node: &Syntax, unit: u32, visibility: &str) -> Option<Member> {
    let parameters = node.child(Shape::Parameters).map_or(&[][..], |list| &list.children);
    let runs_defaults = !parameters.iter().flat_map(|parameter| &parameter.children).all(is_literal);
    Some(Member { unit, maker: Maker::Def { runs_defaults }, visibility: Visibility::named(visibility)? })
}

/// A string, perhaps with lists from constants joined into it.
fn is_plain_text(node: &Syntax) -> bool {
    let is_known = match node.shape {
        Shape::Call => node.has_receiver && ["join", "inspect", "to_a", "keys"].contains(&node.name()),
        shape => [Shape::Text, Shape::Literal, Shape::Embedded, Shape::Statements, Shape::Arguments, Shape::Constant]
            .contains(&shape),
    };
    is_known && node.children.iter().all(is_plain_text)
}

/// Empty for any other statement.
pub fn of_statement(node: &Syntax, unit: u32, visibility: &str) -> Vec<Member> {
    let is_plain = node.is_call_on_self() && node.child(Shape::Block).is_none();
    let (Some(visibility), true) = (Visibility::named(visibility), is_plain) else { return Vec::new() };
    let endings: &[&str] = match (node.name(), node.arguments()) {
        (call, [name, pattern]) if MATCHERS.contains(&call) && name.shape == Shape::Text && is_plain_text(pattern) => {
            return vec![Member { unit, maker: Maker::Matcher(name.name().into()), visibility: Visibility::Public }];
        }
        (_, names) if names.iter().any(|name| name.shape != Shape::Text) => &[],
        (call, _) => ACCESSORS.iter().find(|accessor| accessor.0 == call).map_or(&[], |accessor| accessor.1),
    };
    let names = node.arguments().iter().flat_map(|name| endings.iter().map(|ending| [name.name(), ending].concat()));
    names.map(|name| Member { unit, maker: Maker::Accessor(name), visibility }).collect()
}
