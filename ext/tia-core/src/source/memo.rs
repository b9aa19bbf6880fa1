//! Recognises code that does its work once and keeps the result.

use rustc_hash::FxHashSet;

use super::{
    facts::{Memo, is_fresh, is_mutation},
    syntax::{Shape, Syntax},
};

const FETCHES: &[&str] = &["fetch", "fetch_or_store", "compute_if_absent", "getset"];
const QUESTIONS: &[&str] = &["!", "nil?", "empty?", "blank?", "present?", "any?", "==", "!=", "equal?"];
const LOOKUPS: &[&str] = &["[]", "key?", "has_key?", "include?", "member?"];
const DEFINERS: &[&str] = &["const_set", "define_method", "define_singleton_method"];
const STORE_NAMES: &[&str] = &["cache", "memo", "store", "registry"];

/// What a whole file shows about its variables. Names are kept without their sigils.
#[derive(Default)]
pub struct Variables {
    /// Assigned after the object was made, so that a test of it may ask whether some work is done. Also the
    /// methods that only ask that.
    flags: FxHashSet<String>,
    /// May hold something that outlives the object. Also the methods that return such a thing.
    borrowed: FxHashSet<String>,
}

fn bare(node: &Syntax) -> String {
    node.name().trim_start_matches(['@', '$']).trim_end_matches(['=', '?']).to_owned()
}

fn is_shared(node: &Syntax) -> bool {
    match node.shape {
        Shape::Variable | Shape::VariableWrite => node.text.starts_with(b"$") || node.text.starts_with(b"@@"),
        Shape::Constant | Shape::ConstantPath => node.name() != "ENV",
        _ => false,
    }
}

/// `self.class.cache` outlives any instance.
fn is_on_class(node: &Syntax) -> bool {
    let is_class = |node: &Syntax| ["class", "superclass"].contains(&node.name()) && node.is_call_on_self();
    node.receiver().is_some_and(|receiver| is_class(receiver) || is_on_class(receiver))
        || (matches!(node.shape, Shape::Group | Shape::Statements) && node.children.iter().any(is_on_class))
}

/// The one expression that is a method's whole body.
fn only_expression<'a, 'b>(def: &'b Syntax<'a>) -> Option<&'b Syntax<'a>> {
    def.child(Shape::Statements).and_then(|body| body.children.first().filter(|_| body.children.len() == 1))
}

impl Variables {
    pub fn of(root: &Syntax) -> Self {
        let (mut variables, mut methods) = (Self::default(), Vec::new());
        variables.collect(root, false, &mut methods);
        for (def, body) in methods.into_iter().filter_map(|def| Some((def, only_expression(def)?))) {
            if def.child(Shape::Parameters).is_none() && variables.guard(body, def).is_some() {
                variables.flags.insert(bare(def));
            }
            if (is_shared(body.chain_root()) && !is_fresh(body)) || is_on_class(body) {
                variables.borrowed.insert(bare(def));
            }
        }
        variables
    }

    fn collect<'a, 'b>(&mut self, node: &'b Syntax<'a>, mut late: bool, methods: &mut Vec<&'b Syntax<'a>>) {
        match node.shape {
            Shape::Def => {
                late = node.name() != "initialize" && !node.name().ends_with('=');
                methods.push(node);
            }
            Shape::Block | Shape::Lambda => late = true,
            Shape::VariableWrite
                if node.children.last().is_some_and(|value| !is_literal(value) && !is_fresh(value)) =>
            {
                self.borrowed.insert(bare(node));
            }
            _ => {}
        }
        if late && (node.shape == Shape::VariableWrite || (node.is_call_on_self() && node.name().ends_with('='))) {
            self.flags.insert(bare(node));
        } else if late && is_mutation(node) && node.chain_root().shape == Shape::Variable {
            self.flags.insert(bare(node.chain_root()));
        }
        node.children.iter().for_each(|child| self.collect(child, late, methods));
    }

    /// Where the code of a method or block keeps results, if it does.
    pub fn memo(&self, code: &Syntax) -> Option<Memo> {
        self.search(code, code)
    }

    fn search(&self, node: &Syntax, code: &Syntax) -> Option<Memo> {
        let inner = node.children.iter().filter(|child| child.shape != Shape::Def);
        inner.map(|child| self.search(child, code)).fold(self.pattern(node, code), Option::max)
    }

    fn pattern(&self, node: &Syntax, code: &Syntax) -> Option<Memo> {
        match node.shape {
            _ if node.or_write => self.holder(node, code).filter(|_| !node.children.last().is_some_and(is_literal)),
            Shape::Call if FETCHES.contains(&node.name()) => {
                // The block of a plain `fetch` is only a default, unless it stores or the receiver is a cache.
                let is_cache = node.name() != "fetch" || node.any(&|inner| is_store_name(inner.name()));
                let keeps = |block: &&Syntax| is_cache || block.any(&is_mutation);
                node.child(Shape::Block).filter(keeps).and_then(|_| self.holder(node, code))
            }
            Shape::Call if DEFINERS.contains(&node.name()) && code.shape == Shape::Def => Some(Memo::Definition),
            Shape::Conditional | Shape::Logical if !is_wrapper(code) => {
                let condition = node.children.first()?;
                self.guard(condition, code).or_else(|| fallback(condition, code))
            }
            _ => None,
        }
    }

    /// A condition that asks whether the work is done.
    fn guard(&self, condition: &Syntax, code: &Syntax) -> Option<Memo> {
        let (name, root) = (condition.name(), condition.chain_root());
        match condition.shape {
            Shape::Variable if is_shared(condition) || self.flags.contains(&bare(condition)) => {
                self.holder(condition, code)
            }
            // A local stands for what it was given.
            Shape::Local if condition.children.is_empty() => {
                let value = assignment(condition, code)
                    .filter(|value| !value.any(&|inner| inner.shape == Shape::Local && inner.text == condition.text));
                value.filter(|value| value.chain_root().shape != Shape::Local).and_then(|value| self.guard(value, code))
            }
            Shape::Defined | Shape::Group | Shape::Statements | Shape::Logical | Shape::Local => {
                let direct = |child: &&Syntax| condition.shape != Shape::Group || child.shape != Shape::Local;
                condition.children.iter().filter(direct).map(|child| self.guard(child, code)).max()?
            }
            Shape::Call if ["instance_variable_defined?", "instance_variable_get"].contains(&name) => {
                Some(if is_on_class(condition) || is_shared(root) { Memo::Shared } else { Memo::Receiver })
            }
            Shape::Call if ["const_defined?", "class_variable_defined?"].contains(&name) => {
                code.any(&|node| ["const_set", "class_variable_set"].contains(&node.name())).then_some(Memo::Shared)
            }
            Shape::Call
                if condition.is_call_on_self()
                    && condition.arguments().is_empty()
                    && self.flags.contains(&bare(condition)) =>
            {
                Some(if self.borrowed.contains(&bare(condition)) && name.ends_with('?') {
                    Memo::Shared
                } else {
                    Memo::Receiver
                })
            }
            Shape::Call if QUESTIONS.contains(&name) => {
                self.guard(condition.receiver()?, code).or_else(|| self.stored(condition, code))
            }
            Shape::Call if LOOKUPS.contains(&name) || condition.arguments().is_empty() => self.stored(condition, code),
            _ => None,
        }
    }

    /// A question about something that the same code stores into.
    fn stored(&self, condition: &Syntax, code: &Syntax) -> Option<Memo> {
        let root = condition.chain_root();
        let setter = [&root.text[..], b"="].concat();
        let stores = |node: &Syntax| {
            let replaced = (node.shape == Shape::VariableWrite && node.text == root.text) || node.text == setter;
            let other = node.chain_root();
            replaced
                || (node.receiver().is_some()
                    && is_mutation(node)
                    && other.shape == root.shape
                    && other.text == root.text)
        };
        self.holder(condition, code).filter(|_| code.any(&stores))
    }

    /// How long the place lives that `access` reads or writes.
    fn holder(&self, access: &Syntax, code: &Syntax) -> Option<Memo> {
        let root = access.chain_root();
        let is_inside = !std::ptr::eq(root, access);
        let is_borrowed =
            || self.borrowed.contains(&bare(root)) || (root.shape == Shape::Call && is_store_name(root.name()));
        match root.shape {
            _ if is_shared(root) || is_on_class(access) => Some(Memo::Shared),
            Shape::Local if code.shape != Shape::Def && root.detail > 0 => Some(Memo::Shared),
            Shape::Local => {
                let origin = assignment(root, code)
                    .filter(|value| value.chain_root().shape != Shape::Local && !is_fresh(value))?;
                self.holder(origin, code).filter(|_| is_inside && origin.chain_root().shape != Shape::Call)
            }
            // A module's own variables are as old as it is.
            Shape::Variable | Shape::Call if is_inside && is_borrowed() && !code.has_receiver => Some(Memo::Borrowed),
            Shape::Variable | Shape::VariableWrite | Shape::SelfValue | Shape::Call => Some(Memo::Receiver),
            _ => None,
        }
    }
}

/// A method that yields whatever its conditions say, as an `around` callback does. All that ever ran inside it would
/// pass for what it keeps.
fn is_wrapper(code: &Syntax) -> bool {
    fn yields(node: &Syntax) -> bool {
        let is_early_exit =
            |node: &&Syntax| node.shape == Shape::Conditional && node.any(&|inner| inner.shape == Shape::Return);
        let reached = || node.children.iter().take_while(|child| !is_early_exit(child));
        node.shape == Shape::Yield || (matches!(node.shape, Shape::Statements | Shape::Group) && reached().any(yields))
    }
    code.children.iter().any(yields)
}

fn is_store_name(name: &str) -> bool {
    STORE_NAMES.iter().any(|word| name.to_lowercase().contains(word))
}

/// The value that a local is first given.
fn assignment<'a, 'b>(local: &Syntax, code: &'b Syntax<'a>) -> Option<&'b Syntax<'a>> {
    let own = code.children.first().filter(|_| code.shape == Shape::Local && code.text == local.text);
    own.or_else(|| code.children.iter().find_map(|child| assignment(local, child)))
}

/// `super || store(key, compute(key))`: a lookup of any kind, in code that stores into its receiver.
fn fallback(condition: &Syntax, code: &Syntax) -> Option<Memo> {
    let stores = |inner: &Syntax| {
        let on_self = matches!(inner.chain_root().shape, Shape::Variable | Shape::SelfValue) || inner.is_call_on_self();
        let computed = inner.arguments().last().is_some_and(|value| !is_literal(value));
        inner.shape == Shape::Call && ["store", "[]="].contains(&inner.name()) && on_self && computed
    };
    let asks = |inner: &Syntax| inner.shape == Shape::Super || LOOKUPS.contains(&inner.name());
    (condition.any(&asks) && code.any(&stores)).then_some(Memo::Receiver)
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
