//! Recognises code that does its work once and keeps the result.
//!
//! A miss here is a wrong skip. A false alarm makes all callers share all that any of them ran, so a condition counts
//! only if the code goes on to store into the very thing that it asked about.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    facts::{Memo, is_fresh, is_mutation},
    syntax::{Shape, Syntax},
};

const FETCHES: &[&str] = &["fetch", "fetch_or_store", "compute_if_absent", "getset"];
const QUESTIONS: &[&str] = &["!", "nil?", "empty?", "blank?", "present?", "any?", "==", "!=", "equal?", "<", ">"];
const LOOKUPS: &[&str] = &["[]", "key?", "has_key?", "include?", "member?", "dig", "fetch"];
const STORES: &[&str] = &["[]=", "store", "<<", "push", "add", "concat", "update", "merge!", "replace"];
const DEFINERS: &[&str] = &["const_set", "define_method", "define_singleton_method"];
const CACHE_NAMES: &[&str] = &["cache", "memo"];
/// How many calls may lie between a condition and the store that answers it.
const MAX_CALLS: u8 = 2;

/// A file's methods, which a condition or a store may be hidden in.
#[derive(Default)]
pub struct Memos<'a, 'b> {
    methods: FxHashMap<&'b str, Vec<&'b Syntax<'a>>>,
    /// Variables that are given something which may outlive their object.
    borrowed: FxHashSet<&'b str>,
}

/// A variable and its accessors go by one name.
fn bare<'b>(node: &'b Syntax) -> &'b str {
    node.name().trim_start_matches(['@', '$']).trim_end_matches(['=', '?'])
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
}

fn is_cache(node: &Syntax) -> bool {
    CACHE_NAMES.iter().any(|word| node.name().to_lowercase().contains(word))
}

/// Looks through parentheses, and through an assignment to the value that is assigned.
fn inner<'a, 'b>(node: &'b Syntax<'a>) -> &'b Syntax<'a> {
    match (node.shape, &node.children[..]) {
        (Shape::Group | Shape::Statements | Shape::Local, [only]) => inner(only),
        _ => node,
    }
}

/// The table behind any number of lookups.
fn table<'a, 'b>(node: &'b Syntax<'a>) -> &'b Syntax<'a> {
    let node = inner(node);
    let indexes = LOOKUPS.contains(&node.name()) || (node.shape == Shape::CallWrite && node.text.is_empty());
    node.receiver().filter(|_| indexes).map_or(node, table)
}

/// The value that a local is first given.
fn assignment<'a, 'b>(local: &Syntax, code: &'b Syntax<'a>) -> Option<&'b Syntax<'a>> {
    let own = code.children.first().filter(|_| code.shape == Shape::Local && code.text == local.text);
    own.or_else(|| code.children.iter().find_map(|child| assignment(local, child)))
}

impl<'a, 'b> Memos<'a, 'b> {
    pub fn of(root: &'b Syntax<'a>) -> Self {
        let mut memos = Self::default();
        memos.collect(root);
        memos
    }

    fn collect(&mut self, node: &'b Syntax<'a>) {
        let is_given = |value: &Syntax| {
            value.shape == Shape::Local || (is_shared(value.chain_root()) && !is_fresh(value)) || is_on_class(value)
        };
        match node.shape {
            Shape::Def => self.methods.entry(node.name()).or_default().push(node),
            Shape::VariableWrite if node.children.last().is_some_and(is_given) => self.borrowed.extend([bare(node)]),
            _ => {}
        }
        node.children.iter().for_each(|child| self.collect(child));
    }

    fn called(&self, call: &Syntax) -> &[&'b Syntax<'a>] {
        self.methods.get(call.name()).filter(|_| call.is_call_on_self()).map_or(&[], Vec::as_slice)
    }

    /// What a call returns, if its method is a single expression in this file.
    fn returned(&self, call: &Syntax) -> Option<&'b Syntax<'a>> {
        let body = self.called(call).iter().min_by_key(|method| method.has_receiver)?.child(Shape::Statements)?;
        body.children.first().filter(|_| body.children.len() == 1)
    }

    /// Where the code of a method or block keeps results, if it does.
    pub fn find(&self, code: &Syntax) -> Option<Memo> {
        self.search(code, code)
    }

    fn search(&self, node: &Syntax, code: &Syntax) -> Option<Memo> {
        let own = node.children.iter().filter(|child| child.shape != Shape::Def);
        own.map(|child| self.search(child, code)).fold(self.pattern(node, code), Option::max)
    }

    fn pattern(&self, node: &Syntax, code: &Syntax) -> Option<Memo> {
        match node.shape {
            _ if node.or_write => self.holder(node, code).filter(|_| !node.children.last().is_some_and(is_literal)),
            Shape::Call if FETCHES.contains(&node.name()) => {
                self.fetch(node, code).filter(|_| !self.is_filled_by_block(node, code))
            }
            Shape::Call if DEFINERS.contains(&node.name()) && code.shape == Shape::Def => Some(Memo::Definition),
            Shape::Conditional | Shape::Logical if !is_wrapper(code) => self.guard(node.children.first()?, code, 0),
            _ => None,
        }
    }

    /// Whether the call fills a cache that outlives `self` from its block alone, which is then the memo.
    pub fn is_filled_by_block(&self, call: &Syntax, code: &Syntax) -> bool {
        let Some(block) = call.child(Shape::Block).filter(|_| FETCHES.contains(&call.name())) else { return false };
        // Such a block may only tell the code around it of a miss.
        let signals = |node: &Syntax| {
            let assigns_outer = node.shape == Shape::Local && node.detail > 0 && !node.children.is_empty();
            assigns_outer || node.shape == Shape::Return || ["throw", "raise"].contains(&node.name())
        };
        let is_store = |node: &Syntax| is_mutation(node) || node.name() == "write";
        self.fetch(call, code).is_some_and(|memo| memo != Memo::Receiver)
            && !block.any(&signals)
            && !code.any(&|node| is_store(node) && !block.any(&|inner| std::ptr::eq(inner, node)))
    }

    fn fetch(&self, call: &Syntax, code: &Syntax) -> Option<Memo> {
        // The block of a plain `fetch` is only a default, unless it stores or the receiver is a cache.
        let keeps = call.name() != "fetch" || call.receiver().is_some_and(|receiver| receiver.any(&is_cache));
        let fills = match call.child(Shape::Block) {
            Some(block) => keeps || block.any(&is_mutation),
            None => keeps && call.child(Shape::BlockArgument).is_some(),
        };
        self.holder(call, code).filter(|_| fills)
    }

    /// A condition that asks whether the work is done.
    fn guard(&self, condition: &Syntax, code: &Syntax, depth: u8) -> Option<Memo> {
        let (condition, deeper) = (inner(condition), |value: &Syntax| self.guard(value, code, depth + 1));
        let name = condition.name();
        match condition.shape {
            _ if depth > 2 * MAX_CALLS => None,
            Shape::Defined | Shape::Logical => {
                condition.children.iter().map(|child| self.guard(child, code, depth)).max()?
            }
            Shape::Local => assignment(condition, code).and_then(deeper),
            Shape::Super => {
                code.any(&|node| node.is_call_on_self() && STORES.contains(&node.name())).then_some(Memo::Receiver)
            }
            Shape::Call if ["instance_variable_defined?", "instance_variable_get"].contains(&name) => {
                self.holder(condition, code)
            }
            Shape::Call if ["const_defined?", "class_variable_defined?"].contains(&name) => {
                code.any(&|node| ["const_set", "class_variable_set"].contains(&node.name())).then_some(Memo::Shared)
            }
            Shape::Call if QUESTIONS.contains(&name) && condition.has_receiver => {
                self.guard(condition.receiver()?, code, depth)
            }
            Shape::Variable | Shape::Constant | Shape::ConstantPath | Shape::Call => {
                let direct = self.holder(condition, code).filter(|_| self.stores(table(condition), code, 0));
                direct.or_else(|| self.returned(condition).and_then(deeper))
            }
            _ => None,
        }
    }

    /// Whether the code, or a method of this file that it calls, assigns or fills `place`.
    fn stores(&self, place: &Syntax, code: &Syntax, depth: u8) -> bool {
        let on_self = place.shape == Shape::SelfValue || (place.is_call_on_self() && LOOKUPS.contains(&place.name()));
        let is_place = |node: &Syntax| bare(node) == bare(place) && node.chain_root().shape != Shape::Local;
        let is_alias = |node: &Syntax| place.shape == Shape::Local && node.text == place.text;
        code.any(&|node| {
            let fills = STORES.contains(&node.name()) || (node.shape == Shape::CallWrite && node.text.is_empty());
            let assigns =
                node.shape == Shape::VariableWrite || (node.name().ends_with('=') && is_mutation(node) && !fills);
            // `Rates.load! unless Rates.loaded?`
            let prepares = || {
                let is_same = |(ours, theirs): (&Syntax, &Syntax)| is_shared(ours) && ours.text == theirs.text;
                node.name().ends_with('!')
                    && place.name().ends_with("ed?")
                    && place.receiver().zip(node.receiver()).is_some_and(is_same)
            };
            (assigns && !node.or_write && is_place(node))
                || (fills && on_self && node.is_call_on_self())
                || (fills && node.receiver().map(table).is_some_and(|filled| is_place(filled) || is_alias(filled)))
                || prepares()
                || (depth < MAX_CALLS && self.called(node).iter().any(|method| self.stores(place, method, depth + 1)))
        })
    }

    /// How long the place lives that `access` reads or writes.
    fn holder(&self, access: &Syntax, code: &Syntax) -> Option<Memo> {
        let root = access.chain_root();
        let is_table = !std::ptr::eq(root, access)
            && access.receiver().is_some_and(|receiver| std::ptr::eq(table(receiver), root));
        let hands_out = |value: &Syntax| (is_shared(value.chain_root()) && !is_fresh(value)) || is_on_class(value);
        let is_borrowed = || match self.returned(root) {
            Some(value) => hands_out(value),
            None => self.borrowed.contains(bare(root)) || (root.shape == Shape::Call && is_cache(root)),
        };
        let is_indexed = access.text.is_empty() || LOOKUPS.contains(&access.name()) || FETCHES.contains(&access.name());
        match root.shape {
            _ if is_shared(root) || is_on_class(access) => Some(Memo::Shared),
            Shape::Local if code.shape != Shape::Def && root.detail > 0 => Some(Memo::Shared),
            Shape::Local => {
                let origin = assignment(root, code)
                    .map(table)
                    .filter(|value| is_table && value.chain_root().shape != Shape::Local)?;
                self.holder(origin, code)
                    .filter(|_| origin.shape != Shape::Call || is_on_class(origin) || is_cache(origin))
            }
            // A module's own variables are as old as it is.
            Shape::Variable | Shape::Call if is_table && is_indexed && !code.has_receiver && is_borrowed() => {
                Some(Memo::Borrowed)
            }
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

/// Whether the value is built without running any code that could matter.
pub fn is_literal(node: &Syntax) -> bool {
    match node.shape {
        Shape::Text => true,
        Shape::Literal => node.children.iter().all(is_literal),
        Shape::Call => node.name() == "freeze" && node.children.iter().all(is_literal),
        _ => false,
    }
}
