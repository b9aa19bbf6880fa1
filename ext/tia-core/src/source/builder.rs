//! Cuts a file's syntax into scopes and units.

use rustc_hash::FxHashMap;

use super::{
    facts::{self, Facts, Memo},
    members,
    memo::Memos,
    outline::{Method, OBJECT, Outline, Role, Scope, Statement, TOP, Timing, Unit, join},
    roles, shared,
    syntax::{Shape, Syntax},
};
use crate::digest;

const VISIBILITIES: &[&str] = &["public", "protected", "private", "module_function"];
const MAX_NAMES: usize = 8;

struct Builder<'a> {
    outline: Outline,
    /// Magic comments and the text after `__END__`, which are part of every digest.
    context: &'a [u8],
    memos: Memos<'a, 'a>,
}

/// A unit while its code is being read.
struct Draft<'a> {
    /// The nearest method or block around the code that can be called again and again.
    callable: Option<&'a Syntax<'a>>,
    index: u32,
    scope: u32,
    bytes: Vec<u8>,
    facts: Facts,
    /// How many blocks lie between this code and its file or module body; `None` inside a method.
    depth: Option<u32>,
    in_eval: bool,
    /// Inside the value given to `default_proc=`.
    in_default: bool,
    aliases: Vec<(String, String)>,
}

pub fn build(root: &Syntax, context: &[u8]) -> Outline {
    let top = Scope { modules: vec![OBJECT.into()], ..Scope::default() };
    let mut builder = Builder {
        outline: Outline { parsed: true, scopes: vec![top], ..Outline::default() },
        context,
        memos: Memos::of(root),
    };
    builder.body(&root.children, TOP);
    builder.assign_ids();
    builder.outline.units.shrink_to_fit();
    builder.outline
}

impl<'a> Builder<'a> {
    fn body(&mut self, statements: &'a [Syntax<'a>], scope: u32) {
        let (mut visibility, mut follows) = ("public", 0);
        let first = self.outline.units.len();
        for node in statements {
            let modifier = node.is_call_on_self() && VISIBILITIES.contains(&node.name());
            match (node.shape, node.arguments()) {
                (Shape::Class | Shape::Module, _) => self.module(node, scope, None),
                (Shape::SingletonClass, _) if opens_self(node) => self.module(node, scope, None),
                (Shape::Def, _) if is_own(node) => self.member(node, scope, visibility, follows),
                (Shape::Call, []) if modifier => visibility = node.name(),
                (Shape::Call, [def]) if modifier && def.shape == Shape::Def => {
                    self.member(def, scope, node.name(), follows)
                }
                _ => {
                    follows = self.statement(node, scope, visibility).unwrap_or(follows);
                    if may_set_visibility(node) {
                        visibility = "unknown";
                    }
                }
            }
        }
        self.mark_memoized(statements, first);
    }

    /// Returns the digest of a statement that could act on the methods after it.
    fn statement(&mut self, node: &'a Syntax<'a>, scope: u32, visibility: &str) -> Option<u64> {
        let role = roles::statement(node, scope == TOP, self.outline.scopes[scope as usize].singleton);
        let inert = matches!(
            role,
            Statement::Constant { .. } | Statement::Require { .. } | Statement::Test | Statement::Elsewhere
        );
        let mut draft = self.open(node, Role::Statement(role), scope, None, Some(0));
        self.outline.members.extend(members::of_statement(node, draft.index, visibility));
        if !inert {
            draft.bytes.extend(visibility.as_bytes());
        }
        self.code(node, &mut draft, true);
        (!inert).then_some(self.close(draft))
    }

    fn member(&mut self, node: &'a Syntax<'a>, scope: u32, visibility: &str, follows: u64) {
        let index = self.outline.units.len();
        let visibility = if node.has_receiver { "public" } else { visibility };
        self.outline.members.extend(members::of_def(node, index as u32, visibility));
        self.method(node, scope, None);
        if let Role::Method(method) = &mut self.outline.units[index].role {
            method.signature ^= digest::short(visibility.as_bytes());
            method.singleton |= visibility == "module_function";
            method.follows = follows;
        }
    }

    /// Returns the digest of its parameters.
    fn method(&mut self, node: &'a Syntax<'a>, scope: u32, parent: Option<u32>) -> u64 {
        let singleton = node.has_receiver || self.outline.scopes[scope as usize].singleton;
        let role = Role::Method(Method { name: node.name().into(), singleton, signature: 0, follows: 0 });
        let mut draft = self.open(node, role, scope, parent, None);
        let parameters = node.child(Shape::Parameters);
        parameters.inspect(|parameters| self.code(parameters, &mut draft, false));
        let signature = digest::short(&draft.bytes[self.context.len()..]);
        for child in
            node.children.iter().skip(node.has_receiver.into()).filter(|child| child.shape != Shape::Parameters)
        {
            self.code(child, &mut draft, false);
        }
        draft.facts.memo = self.memos.find(node);
        if let Role::Method(method) = &mut self.outline.units[draft.index as usize].role {
            method.signature = signature;
        }
        self.close(draft);
        signature
    }

    fn block(&mut self, node: &'a Syntax<'a>, call: Option<&Syntax>, outer: &mut Draft<'a>) {
        let name = call.map_or("", Syntax::name);
        let timing = roles::timing(node, name);
        let mut draft =
            self.open(node, Role::Block(timing), outer.scope, Some(outer.index), outer.depth.map(|n| n + 1));
        call.inspect(|call| shared::note_block(&mut draft.facts, call));
        if let Some(parameters) = node.child(Shape::Parameters).filter(|_| shared::is_group(&draft.facts)) {
            let names = parameters.children.iter().flat_map(|list| &list.children).map(Syntax::name);
            draft.aliases.extend(names.map(|name| (name.into(), facts::GIVEN.into())));
        }
        draft
            .aliases
            .extend(outer.aliases.iter().filter(|it| timing != Timing::Later && it.1 == facts::GIVEN).cloned());
        let is_kept = node.shape == Shape::Lambda || ["lambda", "proc"].contains(&name) || name.starts_with("define_");
        let is_callable = timing != Timing::Now && (outer.depth.is_some() || is_kept);
        draft.callable = if is_callable { Some(node) } else { outer.callable };
        for child in &node.children {
            let start = draft.bytes.len();
            self.code(child, &mut draft, name.starts_with("each") || roles::is_group(name));
            // Arity shows without a call.
            if child.shape == Shape::Parameters {
                outer.bytes.extend(&draft.bytes[start..]);
            }
        }
        let hash_default = name == "new"
            && call.and_then(Syntax::receiver).is_some_and(|class| ["Hash", "Map"].contains(&class.name()));
        let fills = call.zip(outer.callable).is_some_and(|(call, code)| self.memos.is_filled_by_block(call, code));
        if hash_default || outer.in_default || fills {
            draft.facts.memo = Some(Memo::Unseen);
        } else if is_callable {
            draft.facts.memo = self.memos.find(node);
        }
        // Calls matter only in code that a load may run, and test files are mostly blocks that it does not.
        if timing == Timing::Later {
            (draft.facts.calls, draft.facts.sends) = Default::default();
        }
        outer.facts.shares_locals |= draft.facts.shares_locals;
        self.close(draft);
    }

    fn module(&mut self, node: &'a Syntax<'a>, outer: u32, parent: Option<u32>) {
        let singleton = node.shape == Shape::SingletonClass;
        let (head, rest) = node.children.split_at(1 + node.detail as usize);
        let modules = match singleton {
            true => self.outline.scopes[outer as usize].modules.clone(),
            false => self.full_names(&head[0].constant_path().unwrap_or_else(|| head[0].name().into()), outer),
        };
        let statements = match rest.first() {
            Some(body) if body.shape == Shape::Statements => &body.children,
            _ => rest,
        };
        let nested_only = statements.iter().all(|node| matches!(node.shape, Shape::Class | Shape::Module));
        let scope = self.outline.scopes.len() as u32;
        self.outline.scopes.push(Scope {
            modules,
            outer: Some(outer),
            class: node.shape == Shape::Class,
            singleton,
            wrapper: singleton || (head.len() == 1 && nested_only && !statements.is_empty()),
            superclass: head.get(1).and_then(|superclass| superclass.chain_root().constant_path()),
            ..Scope::default()
        });
        let mut draft = self.open(node, Role::Header, scope, parent, Some(0));
        draft.bytes = node.kind.to_le_bytes().into();
        draft.scope = outer;
        // In `class a::B`, the name says nothing of `a`.
        let base = head[0].children.first().filter(|_| head[0].constant_path().is_none());
        base.inspect(|base| self.code(base, &mut draft, false));
        head.get(1).inspect(|superclass| self.code(superclass, &mut draft, false));
        self.close(draft);
        self.body(statements, scope);
    }

    /// The full names that a definition written as `path` may have.
    fn full_names(&self, path: &str, scope: u32) -> Vec<String> {
        if let Some(absolute) = path.strip_prefix("::") {
            return vec![absolute.into()];
        }
        let scopes = std::iter::successors(Some(&self.outline.scopes[scope as usize]), |scope| {
            scope.outer.filter(|_| path.contains("::")).map(|outer| &self.outline.scopes[outer as usize])
        });
        scopes.flat_map(|scope| &scope.modules).map(|module| join(module, path)).take(MAX_NAMES).collect()
    }

    /// Adds a node to the draft's digest and facts. `unused` says that its value is thrown away.
    fn code(&mut self, node: &'a Syntax<'a>, draft: &mut Draft<'a>, unused: bool) {
        node.write_head(&mut draft.bytes);
        match node.shape {
            Shape::Class | Shape::Module => return self.nested_module(node, draft),
            Shape::SingletonClass if opens_self(node) && self.is_in_body(draft) => {
                return self.nested_module(node, draft);
            }
            Shape::SingletonClass => draft.facts.write_to(&node.children[0]),
            Shape::Def => {
                if let Some(receiver) = node.receiver() {
                    draft.facts.write_to(receiver);
                    self.code(receiver, draft, false);
                }
                let signature = self.method(node, draft.scope, Some(draft.index));
                return draft.bytes.extend(signature.to_le_bytes());
            }
            Shape::Block | Shape::Lambda => return self.block(node, None, draft),
            Shape::Constant | Shape::ConstantPath => {
                match draft.facts.read_constant(node) {
                    Some(base) => self.code(base, draft, false),
                    None => draft.bytes.extend(draft.facts.reads.last().map_or(&[][..], String::as_bytes)),
                }
                return;
            }
            Shape::ConstantWrite => self.define(node.name(), draft),
            Shape::ConstantPathWrite => self.define_path(&node.children[0], draft),
            Shape::ConstantPathTarget => self.define_path(node, draft),
            Shape::Variable | Shape::VariableWrite => draft.facts.variable(node),
            Shape::Local => {
                draft.facts.shares_locals |= draft.depth == Some(node.detail);
                let value = node
                    .children
                    .first()
                    .filter(|value| value.shape != Shape::Call || value.receiver().is_none() || value.name() == "[]");
                draft.aliases.extend(
                    value
                        .and_then(|value| facts::shared_target(value.chain_root()))
                        .map(|target| (node.name().into(), target)),
                );
            }
            Shape::SelfValue | Shape::Super => draft.facts.uses_self = true,
            Shape::Line if !draft.in_eval => draft.bytes.extend(node.line.to_le_bytes()),
            Shape::Call | Shape::CallWrite => self.call(node, draft, unused),
            _ => {}
        }
        let (was_in_eval, was_in_default) = (draft.in_eval, draft.in_default);
        draft.in_default |= node.name() == "default_proc=";
        for (position, child) in node.children.iter().enumerate() {
            // The first argument is the code; the others label it.
            draft.in_eval = match node.shape {
                Shape::Arguments if position == 0 => false,
                _ => was_in_eval || (roles::is_eval(node) && child.shape == Shape::Arguments),
            };
            let unused = match node.shape {
                Shape::Statements => unused || position + 1 < node.children.len(),
                Shape::Conditional | Shape::Logical => unused && position > 0,
                Shape::Group => unused,
                _ => false,
            };
            match child.shape {
                Shape::Block => self.block(child, Some(node), draft),
                _ => self.code(child, draft, unused),
            }
        }
        (draft.in_eval, draft.in_default) = (was_in_eval, was_in_default);
    }

    fn is_in_body(&self, draft: &Draft) -> bool {
        self.outline.units[draft.index as usize].is_load_time()
    }

    fn nested_module(&mut self, node: &'a Syntax<'a>, draft: &mut Draft<'a>) {
        draft.bytes.extend(node.children[0].constant_path().unwrap_or_default().as_bytes());
        self.module(node, draft.scope, Some(draft.index));
    }

    fn call(&mut self, node: &Syntax, draft: &mut Draft<'a>, unused: bool) {
        if roles::constants_named(node).map(|name| self.define(name, draft)).count() == 0 {
            draft.facts.call(node, unused, &draft.aliases);
        }
        if node.is_call_on_self() && draft.depth.is_some() {
            let scope = &mut self.outline.scopes[draft.scope as usize];
            let modules = node.arguments().iter().filter_map(Syntax::constant_path);
            match node.name() {
                "include" | "prepend" if !scope.singleton => scope.includes.extend(modules),
                "include" | "prepend" | "extend" => scope.extends.extend(modules),
                _ => {}
            }
        }
    }

    fn define(&self, path: &str, draft: &mut Draft<'a>) {
        draft.facts.defines.extend(self.full_names(path, draft.scope));
    }

    fn define_path(&self, path: &Syntax, draft: &mut Draft<'a>) {
        self.define(&path.constant_path().unwrap_or_else(|| path.name().into()), draft);
    }

    /// Macros such as `memoize :name`, and `include Singleton`, keep a result that the method's own code does not.
    fn mark_memoized(&mut self, statements: &[Syntax], first: usize) {
        for call in statements.iter().filter(|node| node.is_call_on_self()) {
            for argument in call.arguments() {
                let name = match call.name() {
                    "include" if argument.name() == "Singleton" => "initialize",
                    name if name.starts_with("memo") => argument.name(),
                    _ => continue,
                };
                let is_it = |unit: &&mut Unit| matches!(&unit.role, Role::Method(method) if method.name == name);
                self.outline.units[first..]
                    .iter_mut()
                    .filter(is_it)
                    .for_each(|unit| unit.facts.memo = Some(Memo::Unseen));
            }
        }
    }

    fn open(
        &mut self,
        node: &'a Syntax<'a>,
        role: Role,
        scope: u32,
        parent: Option<u32>,
        depth: Option<u32>,
    ) -> Draft<'a> {
        let index = self.outline.units.len() as u32;
        let (line, last_line) = (node.line, node.last_line);
        self.outline.units.push(Unit {
            id: 0,
            digest: 0,
            role,
            scope,
            parent,
            line,
            last_line,
            facts: Facts::default(),
        });
        Draft {
            callable: Some(node).filter(|node| node.shape == Shape::Def),
            index,
            scope,
            bytes: self.context.to_vec(),
            facts: Facts::default(),
            depth,
            in_eval: false,
            in_default: false,
            aliases: Vec::new(),
        }
    }

    fn close(&mut self, mut draft: Draft) -> u64 {
        draft.facts.tidy();
        let unit = &mut self.outline.units[draft.index as usize];
        (unit.facts, unit.digest) = (draft.facts, digest::short(&draft.bytes));
        unit.digest
    }

    /// An id holds the lexical nesting, since that decides what constants mean.
    fn assign_ids(&mut self) {
        let mut nestings: Vec<String> = Vec::new();
        for scope in &self.outline.scopes {
            let outer = scope.outer.map_or("", |outer| &nestings[outer as usize]);
            nestings.push(format!("{outer} {}{}", scope.modules.join(","), if scope.singleton { "." } else { "" }));
        }
        let mut counts = FxHashMap::<u64, u64>::default();
        for index in 0..self.outline.units.len() {
            let unit = &self.outline.units[index];
            let parent = unit.parent.map_or(0, |parent| self.outline.units[parent as usize].id);
            let own = match &unit.role {
                Role::Header => "header".into(),
                Role::Method(method) => format!("def {} {}", method.singleton, method.name),
                Role::Block(_) => "block".into(),
                Role::Statement(_) => unit.digest.to_string(),
            };
            let base = digest::short(format!("{} {parent} {own}", nestings[unit.scope as usize]).as_bytes());
            let count = counts.entry(base).and_modify(|count| *count += 1).or_default();
            self.outline.units[index].id = base.wrapping_add(*count);
        }
    }
}

/// `private unless ENV["DEBUG"]`. A block has a visibility of its own.
fn may_set_visibility(node: &Syntax) -> bool {
    let is_modifier = node.is_call_on_self() && VISIBILITIES.contains(&node.name()) && node.arguments().is_empty();
    is_modifier || (!matches!(node.shape, Shape::Block | Shape::Lambda) && node.children.iter().any(may_set_visibility))
}

fn opens_self(node: &Syntax) -> bool {
    node.children[0].shape == Shape::SelfValue
}

fn is_own(def: &Syntax) -> bool {
    def.receiver().is_none_or(|receiver| receiver.shape == Shape::SelfValue)
}
