//! Events of running code: calls, receivers, allocations, memos, constants asked for by name.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Recorder, Site, links, window::Purpose};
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

const UNKNOWN: Node = Node::MAX;
/// Ruby 4.0 never frees traced code.
const MAX_TRACED_EVALS: usize = 10_000;
/// Each has nodes of its own.
const MAX_DIFFERENT_EVALS: usize = 20_000;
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
    memos: FxHashMap<(Place, Option<Node>), Node>,
    /// For each class, the entry of `memos` that it last used, which spares a loop over many classes the hashing.
    last_memos: Vec<(Place, Node)>,
    /// The ids of evaluated code.
    evals: FxHashSet<u64>,
    traced_evals: usize,
    line_traced_evals: usize,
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
    singleton: bool,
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
fn grown_to<T: Clone>(table: &mut Vec<T>, position: u32, blank: T) -> &mut T {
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

    /// The lines on which a file's memoising methods and blocks start, each with its unit and whether it is a block.
    pub fn memo_sites(&self, file: u32) -> Vec<(u32, u32, bool)> {
        let sites =
            self.index.outline(file).numbered().filter(|(_, unit)| unit.facts.memo.is_some() && !self.is_nested());
        sites.map(|(number, unit)| (unit.line, number, matches!(unit.role, Role::Block(_)))).collect()
    }

    /// Returns a handle for [`Self::end_work`], unless the memo dies with the test.
    pub fn begin_memo(&mut self, place: Place, receiver: Receiver, site: Option<Site>) -> Option<u64> {
        let (memo, own) = (self.index.unit(place).facts.memo?, receiver.class.map(|class| class.node));
        let class = match memo {
            Memo::Receiver | Memo::Definition if receiver.young && site.is_none() => return None,
            Memo::Definition if site.is_some() || !self.is_testing() => return None,
            Memo::Receiver | Memo::Borrowed | Memo::Definition => own,
            Memo::Shared | Memo::Unseen => None,
        };
        let node = match class.and_then(|class| self.code.last_memos.get(class as usize)) {
            Some(&(last, node)) if last == place => node,
            _ => self.memo_node(place, class),
        };
        // What it defines is found with no call to it.
        if let (Memo::Definition, Some(class)) = (memo, receiver.class.filter(|class| !class.test_case)) {
            let module = self.graph.layer.key(class.node).name;
            let body = self.graph.node(Kind::Body, &module, 0);
            self.graph.link(body, node);
        }
        self.touch(node, site);
        // A class's own state is what a memo on it is made from.
        let receiver = receiver.class.filter(|class| !class.singleton && memo != Memo::Unseen).map(|class| class.node);
        Some(self.open(Purpose::Work { node, exclusive: false, receiver }, site))
    }

    fn memo_node(&mut self, place: Place, class: Option<Node>) -> Node {
        let entry = self.code.memos.entry((place, class));
        let node = *entry.or_insert_with(|| links::memo_node(&mut self.graph, &self.index, place, class));
        if let Some(class) = class {
            let blank = ((UNKNOWN, UNKNOWN), UNKNOWN);
            *grown_to(&mut self.code.last_memos, class, blank) = (place, node);
        }
        node
    }

    /// Like [`Self::begin_memo`], for evaluated code, which is one memo as a whole.
    pub fn begin_eval_memo(&mut self, node: Node, receiver: Receiver, site: Option<Site>) -> Option<u64> {
        (!receiver.young).then(|| self.open(Purpose::Work { node, exclusive: false, receiver: None }, site))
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

    /// A string was compiled. `file` is the project file that it claims to be from, `caller` the code that asked,
    /// and `constants` what its bytecode reads. Returns the node for calls into it.
    pub fn eval(&mut self, file: Option<&str>, caller: Option<Site>, constants: &[String], site: Option<Site>) -> Node {
        let template = file.filter(|name| !self.has_outline(name));
        let id = match template {
            Some(_) => 0,
            None => digest::short(format!("{caller:?} {constants:?}").as_bytes()),
        };
        if template.is_none() && !self.code.evals.contains(&id) {
            if self.code.evals.len() == MAX_DIFFERENT_EVALS {
                let node = self.graph.node(Kind::Tree, "evaluates too many different strings", 0);
                self.touch(node, site);
                return node;
            }
            self.code.evals.insert(id);
        }
        let node = self.graph.node(Kind::Eval, file.unwrap_or(""), id);
        // Nothing tells in which module a string is evaluated, but Bundler's files are in none.
        let module = if template.is_some_and(|name| name.ends_with(".gemspec") || name.contains("Gemfile")) {
            OBJECT
        } else {
            ""
        };
        constants.iter().for_each(|path| self.graph.link_to(node, Kind::Lookup, &format!("{module}{SEPARATOR}{path}")));
        if let Some(name) = template {
            let content = self.node(&Key::new(Kind::File, name, 0));
            self.graph.link(node, content);
        } else if let Some(caller) = caller {
            let outline = self.index.outline(caller.file).clone();
            for unit in outline.running_at(caller.line) {
                let author = links::unit_node(&mut self.graph, &self.index, (caller.file, unit));
                self.graph.link(node, author);
            }
        }
        self.touch(node, site);
        node
    }

    /// Past a limit, evaluated code is not traced, and every test depends on it instead.
    pub fn may_trace_eval(&mut self, node: Node) -> bool {
        self.code.traced_evals += 1;
        if self.code.traced_evals > MAX_TRACED_EVALS {
            self.graph.link(self.root, node);
        }
        self.code.traced_evals <= MAX_TRACED_EVALS
    }

    /// Past the same limit, the file tracer must watch all code instead.
    pub fn may_trace_eval_lines(&mut self) -> bool {
        self.code.line_traced_evals += 1;
        self.code.line_traced_evals <= MAX_TRACED_EVALS
    }
}
