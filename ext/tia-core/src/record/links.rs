//! The edges that follow from source alone. Each node gets them once, after it first appears.

use rustc_hash::FxHashSet;

use super::graph::Graph;
use crate::{
    map::key::{Key, Kind, Node, SEPARATOR},
    source::{
        facts::{CLASS_VARIABLES, Memo, ON_ANY, ON_SELF},
        index::{Index, Meaning, Place, Placement},
        outline::{OBJECT, Role, Statement, TOP, Unit},
    },
};

pub fn unit_node(graph: &mut Graph, index: &Index, place: Place) -> Node {
    let kind = if index.unit(place).role == Role::Header { Kind::Header } else { Kind::Unit };
    graph.node(kind, index.path(place.0), place.1.into())
}

/// A memo is shared by all receivers of one class. `class` is that class's node.
pub fn memo_node(graph: &mut Graph, index: &Index, place: Place, class: Option<Node>) -> Node {
    graph.node(Kind::Memo, index.path(place.0), class.map_or(0, |node| u64::from(node) + 1) << 32 | u64::from(place.1))
}

pub struct Linker<'a> {
    pub graph: &'a mut Graph,
    pub index: &'a Index,
    pub foreign: &'a FxHashSet<String>,
    pub from: Node,
}

impl Linker<'_> {
    pub fn expand(&mut self) {
        let Key { kind, name, id } = self.graph.layer.key(self.from);
        let file = self.index.file(&name);
        match (kind, file) {
            (Kind::Unit | Kind::Header, Some(file)) => self.unit((file, id as u32)),
            (Kind::Writer, Some(file)) => self.writer((file, id as u32)),
            (Kind::Line, Some(file)) => {
                let called = self.index.outline(file).called_at(id as u32);
                self.units(file, |number, _| called.contains(&number));
            }
            (Kind::Source, Some(file)) => self.units(file, |_, _| true),
            (Kind::Load, Some(file)) => self.units(file, |_, unit| unit.may_raise_at_load()),
            (Kind::TopLevel, Some(file)) => {
                let (index, outline) = (self.index, self.index.outline(file));
                self.units(file, |_, unit| Placement::of(outline, unit, || index) == Placement::TopLevel);
            }
            (Kind::State, _) => self.module(&name, kind, Placement::State),
            (Kind::Body, _) => self.module(&name, kind, Placement::Body),
            (Kind::Named, _) => {
                [Kind::State, Kind::Body, Kind::Heirs].into_iter().for_each(|part| self.to(part, &name))
            }
            (Kind::Instance, _) => [Kind::State, Kind::Body].into_iter().for_each(|part| self.to(part, &name)),
            (Kind::Constant, _) => {
                self.index.assignments(&name).iter().for_each(|&place| self.place(place));
                if !self.index.scopes(&name).is_empty() || self.may_be_module(&name) {
                    self.to(Kind::Named, &name);
                }
            }
            (Kind::Lookup, _) => {
                let (module, path) = name.split_once(SEPARATOR).unwrap_or(("", &name));
                let mut meaning = self.index.resolve_in(&[module, OBJECT], path);
                if module.is_empty() {
                    meaning = Meaning {
                        found: [self.index.guess(path), meaning.found].concat(),
                        settled: false,
                        at_top: false,
                        ..meaning
                    };
                }
                self.meaning(path, meaning);
            }
            _ => {}
        }
    }

    /// `A = Struct.new` makes a module, which other files can then write to.
    fn may_be_module(&self, constant: &str) -> bool {
        let literal = Role::Statement(Statement::Constant { literal: true });
        self.index.assignments(constant).iter().any(|&place| self.index.unit(place).role != literal)
    }

    fn to(&mut self, kind: Kind, name: &str) {
        self.graph.link_to(self.from, kind, name);
    }

    fn place(&mut self, place: Place) {
        let node = unit_node(self.graph, self.index, place);
        self.graph.link(self.from, node);
    }

    fn units(&mut self, file: u32, keep: impl Fn(u32, &Unit) -> bool) {
        for (number, _) in self.index.outline(file).numbered().filter(|(number, unit)| keep(*number, unit)) {
            self.place((file, number));
        }
    }

    /// A module that registers itself can then be used with no event to show it, as through an accessor.
    fn writer(&mut self, place: Place) {
        let outline = self.index.outline(place.0);
        let Some(unit) = outline.units.get(place.1 as usize) else { return };
        self.place(place);
        if unit.scope != TOP && (unit.role == Role::Header || unit.facts.uses_self) {
            outline.scope_of(unit).modules.iter().for_each(|module| self.to(Kind::State, module));
        }
    }

    fn unseen_memo(&mut self, place: Place) {
        if self.index.unit(place).facts.memo == Some(Memo::Unseen) {
            let memo = memo_node(self.graph, self.index, place, None);
            self.graph.link(self.from, memo);
        }
    }

    fn module(&mut self, module: &str, kind: Kind, placement: Placement) {
        let index = self.index;
        for &(file, scope) in index.scopes(module) {
            let outline = index.outline(file);
            for (number, unit) in outline.numbered().filter(|(_, unit)| unit.scope == scope) {
                match Placement::of(outline, unit, || index) == placement {
                    true if unit.is_load_time() => self.place((file, number)),
                    true => self.unseen_memo((file, number)),
                    false => {}
                }
            }
            let scope = &outline.scopes[scope as usize];
            for path in scope.extends.iter().filter(|_| kind == Kind::State) {
                index.resolve_or_guess(outline, scope, path).iter().for_each(|name| self.to(Kind::Instance, name));
            }
        }
        if kind == Kind::State {
            index.assignments(module).iter().for_each(|&place| self.place(place));
        }
        // A mixin's state reaches the module through the statement that names it.
        let parents = index.parents(module).iter().filter(|parent| kind == Kind::Body || index.has_heirs(parent));
        parents.for_each(|parent| self.to(kind, parent));
    }

    fn unit(&mut self, (file, number): Place) {
        let (index, outline) = (self.index, self.index.outline(file));
        let Some(unit) = outline.units.get(number as usize) else { return };
        let mut scope = outline.scope_of(unit);
        if let (Role::Header, Some(outer)) = (&unit.role, scope.outer) {
            scope = &outline.scopes[outer as usize];
        }
        for path in &unit.facts.reads {
            match path.strip_prefix(ON_SELF) {
                _ if path == CLASS_VARIABLES => {}
                _ if path.starts_with('$') => self.to(Kind::Global, path),
                _ if path.starts_with(ON_ANY) => self.constant(path, Meaning::default()),
                // In a method it is looked up for each receiver, as the method runs.
                Some(_) if !unit.is_load_time() => {}
                own => self.constant(path, index.resolve(outline, scope, own.unwrap_or(path))),
            }
        }
        if let Some(parent) = unit.parent {
            self.place((file, parent));
        }
        outline.children(number).for_each(|(child, _)| self.unseen_memo((file, child)));
        if unit.is_load_time() && unit.facts.shares_locals {
            self.units(file, |_, other| other.is_load_time() && other.facts.shares_locals && other.scope == unit.scope);
        }
        if matches!(unit.role, Role::Statement(Statement::Constant { .. })) && unit.facts.uses_self {
            scope.modules.iter().for_each(|module| self.to(Kind::Named, module));
        }
    }

    fn constant(&mut self, path: &str, mut meaning: Meaning) {
        let first = path.split("::").find(|segment| !segment.is_empty()).unwrap_or(path);
        if meaning.found.is_empty() && !self.foreign.contains(first) {
            meaning.found = self.index.guess(path);
        }
        self.meaning(path, meaning);
    }

    fn meaning(&mut self, path: &str, meaning: Meaning) {
        meaning.found.iter().chain(&meaning.through).for_each(|name| self.to(Kind::Constant, name));
        if meaning.at_top && !path.trim_start_matches("::").contains("::") {
            self.to(Kind::Constant, path.trim_start_matches("::"));
        } else if !meaning.settled {
            let segments = path.split("::").filter(|segment| segment.starts_with(char::is_uppercase));
            segments.for_each(|segment| self.to(Kind::Name, segment));
        }
    }
}
