//! Events of running code: calls, receivers, allocations, constants asked for by name.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Recorder, Site, links};
use crate::{
    config::Granularity,
    digest,
    map::key::{Key, Kind, Node, SEPARATOR},
    source::{
        facts::{Memo, ON_SELF},
        index::{Place, Target},
        outline::{OBJECT, Role, TOP, Timing, join},
    },
};

pub(super) const UNKNOWN: Node = Node::MAX;
const TEST_CASES: &[&str] = &["Minitest::Runnable", "RSpec::Core::ExampleGroup"];
/// Instances of these are everywhere or are never allocated, so what is mixed into them is boot.
const CORE: &[&str] = &[
    "BasicObject",
    "Object",
    "Kernel",
    "Module",
    "Class",
    "String",
    "Array",
    "Hash",
    "Symbol",
    "Numeric",
    "Integer",
    "Float",
    "NilClass",
    "TrueClass",
    "FalseClass",
    "Comparable",
    "Enumerable",
    "Proc",
    "Range",
];

#[derive(Default)]
pub(super) struct Tables {
    /// For each file of the index, the node that a call on each line means, and whether it reads constants on `self`.
    lines: Vec<Vec<(Node, bool)>>,
    /// For each file, the node of its whole source.
    sources: Vec<Node>,
    /// The units behind the nodes of lines.
    called: FxHashMap<Node, Vec<u32>>,
    /// For the node of each class-body block, the node of its statement.
    pub once: Vec<Option<Node>>,
    judged: FxHashSet<(Site, Node, Option<Node>, bool)>,
    /// The project's classes and then its mixins among the ancestors of each class.
    ancestors: FxHashMap<Node, Vec<String>>,
    /// For such code and a class, the node of those constants.
    on_self: FxHashMap<(Node, Node), Node>,
    /// The classes whose descendants were asked for.
    listed: FxHashSet<Node>,
}

/// The names of a class's ancestors or, for a module as a receiver, of it and of what extends it.
#[derive(Default)]
pub struct Ancestry<'a> {
    pub singleton: bool,
    /// Nearest first.
    pub classes: Vec<&'a str>,
    pub mixins: Vec<&'a str>,
}

/// A class that has something to do with the project.
#[derive(Clone, Copy, Debug)]
pub struct Class {
    pub node: Node,
    /// The runner builds and asks these between tests, which makes them no part of boot.
    pub test_case: bool,
    /// Its instances can hold memos, so their age matters.
    pub memoises: bool,
    /// It stands for a module as a receiver, not for its instances.
    pub(super) singleton: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Receiver {
    pub class: Option<Class>,
    /// Made by the test or the load that is running, so that nobody else holds it.
    pub young: bool,
}

impl Ancestry<'_> {
    fn is_test_case(&self) -> bool {
        self.classes.iter().any(|name| TEST_CASES.contains(name))
    }
}

pub(super) fn is_core(name: &str) -> bool {
    CORE.contains(&name)
}

#[inline]
pub(super) fn grown_to<T: Clone>(table: &mut Vec<T>, position: u32, blank: T) -> &mut T {
    if table.len() <= position as usize {
        table.resize(position as usize + 1, blank);
    }
    &mut table[position as usize]
}

impl Recorder {
    /// The hot path: a call in a test, outside any load. Returns false if [`Self::call`] must see to it.
    #[inline]
    pub fn call_in_test(&mut self, file: u32, line: u32) -> bool {
        let node = self.code.lines.get(file as usize).and_then(|lines| lines.get(line as usize));
        let Some(&(node, false)) = node.filter(|entry| entry.0 != UNKNOWN && self.is_testing()) else {
            return false;
        };
        if self.project.config.granularity == Granularity::Method {
            self.touch(node, None);
        }
        true
    }

    #[inline]
    pub fn use_class(&mut self, class: Option<Class>, site: Option<Site>) {
        if let Some(class) = class
            .filter(|class| !class.test_case || site.is_some() || !self.window.frames().is_empty() || self.is_nested())
        {
            self.touch(class.node, site);
        }
    }

    /// Changes whenever a file that was already reported must be reported again.
    pub fn generation(&self) -> u64 {
        self.window.floor()
    }

    /// Whether, outside any load, [`Self::run_in`] would add nothing.
    #[inline]
    pub fn has_run_in(&self, file: u32) -> bool {
        self.code.sources.get(file as usize).is_some_and(|&node| self.window.has(node))
    }

    /// The file tracer's event.
    pub fn run_in(&mut self, file: u32, site: Option<Site>) {
        let node = grown_to(&mut self.code.sources, file, UNKNOWN);
        if *node == UNKNOWN {
            *node = self.graph.node(Kind::Source, self.index.path(file), 0);
        }
        let node = *node;
        self.touch(node, site);
    }

    /// A method or block that starts on `line` was called.
    pub fn call(&mut self, file: u32, line: u32, receiver: Receiver, site: Option<Site>) {
        let ((node, reads_on_self), class) = (self.line_node(file, line), receiver.class.map(|class| class.node));
        if self.project.config.granularity == Granularity::Method {
            self.touch(node, site);
        }
        if let (true, Some(class)) = (reads_on_self, class) {
            self.read_on_self(file, node, class, site);
        }
        let Some(site) = site.filter(|site| !self.loads.scripts.contains(&site.file)) else { return };
        if self.code.judged.insert((site, node, class, receiver.young)) {
            self.code.called[&node]
                .clone()
                .into_iter()
                .for_each(|unit| self.write_during_load((file, unit), receiver, site));
        }
    }

    fn line_node(&mut self, file: u32, line: u32) -> (Node, bool) {
        let known = self.code.lines.get(file as usize).and_then(|lines| lines.get(line as usize));
        if let Some(&entry) = known.filter(|entry| entry.0 != UNKNOWN) {
            return entry;
        }
        let outline = self.index.outline(file).clone();
        let units = outline.called_at(line);
        let node = match units[..] {
            [] => self.graph.node(Kind::Source, self.index.path(file), 0),
            [unit] => links::unit_node(&mut self.graph, &self.index, (file, unit)),
            _ => self.graph.node(Kind::Line, self.index.path(file), line.into()),
        };
        let in_test_file = self.project.config.is_test_file(self.index.path(file));
        for unit in units.iter().map(|&unit| &outline.units[unit as usize]).filter(|_| !in_test_file) {
            let statement = unit.parent.filter(|&parent| outline.units[parent as usize].is_load_time());
            if let (Role::Block(Timing::Unknown), Some(statement), true) = (&unit.role, statement, unit.scope != TOP) {
                let statement = links::unit_node(&mut self.graph, &self.index, (file, statement));
                *grown_to(&mut self.code.once, node, None) = Some(statement);
            }
        }
        let mut reads = units.iter().flat_map(|&unit| &outline.units[unit as usize].facts.reads);
        let entry = (node, reads.any(|path| path.starts_with(ON_SELF)));
        self.code.called.insert(node, units);
        *grown_to(grown_to(&mut self.code.lines, file, Vec::new()), line, (UNKNOWN, false)) = entry;
        entry
    }

    /// What `self::NAME` and `self.class::NAME` mean depends on the receiver.
    fn read_on_self(&mut self, file: u32, code: Node, class: Node, site: Option<Site>) {
        let node = *self.code.on_self.entry((code, class)).or_insert_with(|| {
            let (outline, module) = (self.index.outline(file), self.graph.layer.key(class).name);
            let node = self.graph.node(Kind::Class, &module, digest::short(format!("{code} {class}").as_bytes()));
            let reads = self.code.called[&code].iter().flat_map(|&unit| &outline.units[unit as usize].facts.reads);
            for name in reads.filter_map(|path| path.strip_prefix(ON_SELF)) {
                let owners = self.code.ancestors.get(&class).into_iter().flatten();
                let candidates = owners.flat_map(|owner| self.index.lineage(owner)).map(|owner| join(&owner, name));
                let mut found: Vec<_> =
                    candidates.chain([name.to_owned()]).filter(|full| self.index.defines(full)).collect();
                match found.first() == Some(&join(&module, name)) {
                    true => found.truncate(1),
                    false => self.graph.link_to(node, Kind::Name, name),
                }
                found.iter().for_each(|full| self.graph.link_to(node, Kind::Constant, full));
            }
            node
        });
        self.touch(node, site);
    }

    /// Whatever a statement's calls write to depends on that statement.
    fn write_during_load(&mut self, place: Place, receiver: Receiver, site: Site) {
        let outline = self.index.outline(place.0).clone();
        let unit = &outline.units[place.1 as usize];
        // Filling a memo changes no answer.
        let keeps = unit.facts.memo.is_some_and(|memo| memo != Memo::Definition) && !unit.facts.uses_self;
        if keeps && unit.facts.writes.iter().all(|write| write.certain) {
            return;
        }
        if let (true, Some(class), false) = (unit.facts.writes_self, receiver.class, receiver.young) {
            let Key { kind, name, .. } = self.graph.layer.key(class.node);
            let part = if kind == Kind::Singleton { Kind::State } else { Kind::Instance };
            if !name.is_empty() && !class.test_case {
                self.written_at(&Key::new(part, name, 0), site);
            }
        }
        for write in &unit.facts.writes {
            for target in self.index.targets(&outline, unit, write) {
                // A method of the project that is called for effect shows its own writes.
                let speaks_for_itself = matches!(target, Target::Module(_)) && matches!(unit.role, Role::Method(_));
                if write.certain || !speaks_for_itself {
                    let key = self.key_of(target);
                    self.written_at(&key, site);
                }
            }
        }
    }

    pub(super) fn key_of(&self, target: Target) -> Key {
        match target {
            Target::Module(name) => Key::new(Kind::State, name, 0),
            Target::Constant(name) => Key::new(Kind::Constant, name, 0),
            Target::Global(name) => Key::new(Kind::Global, name, 0),
            Target::Foreign(_) => self.graph.layer.key(self.root),
        }
    }

    fn written_at(&mut self, key: &Key, site: Site) {
        for unit in self.index.outline(site.file).loading_at(site.line) {
            let writer = Key::new(Kind::Writer, self.index.path(site.file), unit.into());
            self.link(key, &writer);
        }
    }

    pub fn class(&mut self, ancestry: &Ancestry) -> Option<Class> {
        let ours = |name: &&&str| self.index.defines(name) && !is_core(name);
        let classes: Vec<&str> = ancestry.classes.iter().filter(ours).copied().collect();
        // Active Record makes a class of relations for each model.
        let model = ancestry.classes.first().and_then(|name| Some(name.split_once("::ActiveRecord_")?.0));
        if let (true, Some(model)) = (classes.is_empty(), model.filter(|model| self.index.defines(model))) {
            let node = self.graph.node(Kind::Class, "", digest::short(model.as_bytes()));
            self.graph.link_to(node, Kind::Named, model);
            ancestry.mixins.iter().filter(ours).for_each(|mixin| self.graph.link_to(node, Kind::Instance, mixin));
            return Some(Class { node, test_case: false, memoises: false, singleton: false });
        }
        let mixins: Vec<&str> = ancestry.mixins.iter().filter(ours).copied().collect();
        if classes.is_empty() && mixins.is_empty() && !ancestry.is_test_case() {
            return None;
        }
        let (kind, part) =
            if ancestry.singleton { (Kind::Singleton, Kind::State) } else { (Kind::Class, Kind::Instance) };
        let id = digest::short([classes.join(" "), mixins.join(" ")].join("+").as_bytes());
        let node = self.graph.node(kind, classes.first().unwrap_or(&""), id);
        // Calling a module is not naming it, unless a gem's class methods can see its body.
        let has_foreign_base = ancestry.classes.iter().any(|name| !self.index.defines(name) && !is_core(name));
        if let (Some(own), true) = (classes.first(), !ancestry.singleton || has_foreign_base) {
            self.graph.link_to(node, Kind::Named, own);
        }
        classes.iter().for_each(|class| self.graph.link_to(node, part, class));
        mixins.iter().for_each(|mixin| self.graph.link_to(node, Kind::Instance, mixin));
        self.code
            .ancestors
            .entry(node)
            .or_insert_with(|| classes.iter().chain(&mixins).map(|&name| name.into()).collect());
        let memoises = classes.iter().chain(&mixins).any(|module| self.index.memoises(module));
        Some(Class { node, test_case: ancestry.is_test_case(), memoises, singleton: ancestry.singleton })
    }

    pub fn defines(&self, module: &str) -> bool {
        self.index.defines(module)
    }

    /// A module of the project was mixed into `base`. If no event would show who uses that, everyone may.
    pub fn mix_in(&mut self, module: &str, base: &Ancestry) {
        let unseen =
            |name: &&str| is_core(name) || (base.singleton && !self.index.defines(name) && !base.is_test_case());
        if base.classes.first().is_some_and(unseen) {
            self.graph.link_to(self.root, Kind::Instance, module);
        }
    }

    /// `const_get` and its kin, on a module with this ancestry.
    pub fn look_up(&mut self, ancestry: &Ancestry, path: &str, site: Option<Site>) {
        let ancestors =
            ancestry.classes.iter().chain(&ancestry.mixins).filter(|name| self.index.defines(name) && !is_core(name));
        // The project may add constants to a gem's module without opening it.
        let own = ancestry.classes.first().unwrap_or(&OBJECT);
        for module in ancestors.chain([own]).collect::<Vec<_>>() {
            let node = self.graph.node(Kind::Lookup, &format!("{module}{SEPARATOR}{path}"), 0);
            self.touch(node, site);
        }
    }

    pub fn set_constant(&mut self, module: &str, name: &str, site: Option<Site>) {
        let Some(site) = site else { return };
        self.written_at(&Key::new(Kind::Name, name, 0), site);
        self.written_at(&Key::new(Kind::Constant, join(module, name), 0), site);
    }

    /// Code asked for a class's descendants, or for a project module's constants or methods.
    pub fn reflect(&mut self, kind: Kind, module: &str, site: Option<Site>) {
        if (kind == Kind::Heirs || self.index.defines(module)) && !is_core(module) {
            let node = self.graph.node(kind, module, 0);
            // It now holds the descendants themselves.
            if kind == Kind::Heirs && self.code.listed.insert(node) {
                self.index.descendants(module).iter().for_each(|heir| self.graph.link_to(node, Kind::State, heir));
            }
            self.touch(node, site);
        }
    }
}
