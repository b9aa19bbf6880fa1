//! Recognises code that does its work once and keeps the result.

use super::{
    facts::{Memo, is_mutation},
    syntax::{Shape, Syntax},
};

const FETCHES: &[&str] = &["fetch", "fetch_or_store", "compute_if_absent", "getset"];
const QUESTIONS: &[&str] = &["!", "nil?", "empty?", "blank?", "present?", "any?", "==", "!=", "equal?"];
const LOOKUPS: &[&str] = &["[]", "key?", "has_key?", "include?", "member?"];

/// Where the code of a method or block keeps results, if it does.
pub fn find(code: &Syntax) -> Option<Memo> {
    search(code, code)
}

fn search(node: &Syntax, code: &Syntax) -> Option<Memo> {
    let inner = node.children.iter().filter(|child| child.shape != Shape::Def);
    inner.map(|child| search(child, code)).fold(pattern(node, code), Option::max)
}

fn pattern(node: &Syntax, code: &Syntax) -> Option<Memo> {
    match node.shape {
        _ if node.or_write => {
            let computed = node.children.last().is_some_and(|value| !is_literal(value));
            holder(node.chain_root(), code).filter(|_| computed)
        }
        Shape::Call if FETCHES.contains(&node.name()) && node.child(Shape::Block).is_some() => {
            node.receiver().map_or(Some(Memo::Receiver), |receiver| holder(receiver.chain_root(), code))
        }
        Shape::Conditional | Shape::Logical => guard(node.children.first()?, code).or_else(|| fallback(node, code)),
        _ => None,
    }
}

/// `find(key) || store(key, compute(key))`: a lookup of any kind, in code that stores into the receiver.
fn fallback(node: &Syntax, code: &Syntax) -> Option<Memo> {
    let stores = |inner: &Syntax| {
        let on_self = matches!(inner.chain_root().shape, Shape::Variable | Shape::SelfValue) || inner.is_call_on_self();
        let computed = inner.arguments().last().is_some_and(|value| !is_literal(value));
        inner.shape == Shape::Call && ["store", "[]="].contains(&inner.name()) && on_self && computed
    };
    let asks = |inner: &Syntax| inner.shape == Shape::Super || LOOKUPS.contains(&inner.name());
    (node.children.first()?.any(&asks) && code.any(&stores)).then_some(Memo::Receiver)
}

/// A condition that asks whether the work is done.
fn guard(condition: &Syntax, code: &Syntax) -> Option<Memo> {
    let name = condition.name();
    match condition.shape {
        Shape::Variable => holder(condition, code),
        Shape::Defined | Shape::Group | Shape::Statements | Shape::Logical | Shape::Local => {
            condition.children.iter().map(|child| guard(child, code)).max()?
        }
        Shape::Call if name == "instance_variable_defined?" || name == "instance_variable_get" => Some(Memo::Receiver),
        Shape::Call if name == "const_defined?" || name == "class_variable_defined?" => {
            code.any(&|node| ["const_set", "class_variable_set"].contains(&node.name())).then_some(Memo::Shared)
        }
        Shape::Call if QUESTIONS.contains(&name) && condition.receiver()?.shape == Shape::Variable => {
            guard(condition.receiver()?, code)
        }
        Shape::Call if LOOKUPS.contains(&name) || QUESTIONS.contains(&name) || condition.arguments().is_empty() => {
            let root = condition.chain_root();
            let is_root = |other: &Syntax| other.shape == root.shape && other.text == root.text;
            let setter = [&root.text[..], b"="].concat();
            let stored = |node: &Syntax| {
                let replaced = (node.shape == Shape::VariableWrite && node.text == root.text) || node.text == setter;
                replaced || (node.receiver().is_some() && is_mutation(node) && is_root(node.chain_root()))
            };
            holder(root, code).filter(|_| code.any(&stored))
        }
        _ => None,
    }
}

fn holder(root: &Syntax, code: &Syntax) -> Option<Memo> {
    match root.shape {
        Shape::Variable | Shape::VariableWrite if root.text.starts_with(b"$") || root.text.starts_with(b"@@") => {
            Some(Memo::Shared)
        }
        Shape::Constant | Shape::ConstantPath => (root.name() != "ENV").then_some(Memo::Shared),
        Shape::Local if code.shape != Shape::Def && root.detail > 0 => Some(Memo::Shared),
        Shape::Variable | Shape::VariableWrite | Shape::SelfValue | Shape::Call => {
            // `self.class.cache` outlives any instance.
            let on_class = |node: &Syntax| {
                let stores = is_mutation(node) || FETCHES.contains(&node.name());
                stores && node.receiver().is_some_and(|receiver| receiver.any(&is_own_class))
            };
            Some(if root.shape == Shape::SelfValue && code.any(&on_class) { Memo::Shared } else { Memo::Receiver })
        }
        // A local that was taken from somewhere longer-lived: `cache = @cache`.
        Shape::Local => {
            let taken = |node: &Syntax| {
                let from_state =
                    |value: &Syntax| matches!(value.chain_root().shape, Shape::Variable | Shape::VariableWrite);
                node.shape == Shape::Local && node.text == root.text && node.children.first().is_some_and(from_state)
            };
            code.any(&taken).then_some(Memo::Receiver)
        }
        _ => None,
    }
}

fn is_own_class(node: &Syntax) -> bool {
    node.name() == "class" && node.is_call_on_self()
}

/// Whether the value is built without running any code that could matter.
pub fn is_literal(node: &Syntax) -> bool {
    match node.shape {
        Shape::Text => true,
        Shape::Literal => node.children.iter().all(is_literal),
        Shape::Call => node.name() == "freeze" && node.children.iter().all(is_literal),
        _ => false,
    }
}
