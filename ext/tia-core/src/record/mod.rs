//! Turns the events of one process into a layer.
//!
//! The binding reports what happens to [`code`], [`memos`], [`evals`], [`loads`], [`inputs`] and [`children`]; the
//! [`window`] says whose dependency it is; [`links`] adds what source alone shows; [`results`] writes the records.

pub mod children;
mod choices;
pub mod code;
mod evals;
mod graph;
pub mod inputs;
mod links;
pub mod loads;
mod memos;
mod programs;
mod rails;
mod reports;
pub mod results;
mod sightings;
mod window;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    map::key::{Key, Kind, Node},
    project::Project,
    source::{
        catalog::Catalog,
        index::Index,
        outline::{is_foreign, is_test_base},
    },
    tree::{Tree, observe::Observer},
};
use graph::Graph;
use window::{Purpose, Window};

/// The line at which the innermost load of a project file stands. Events there belong to its statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub file: u32,
    pub line: u32,
}

pub struct Recorder {
    pub project: Project,
    tree: Tree,
    observer: Observer,
    catalog: Catalog,
    index: Index,
    graph: Graph,
    window: Window,
    /// Takes what no test does: boot or, in a child that a test started, that child.
    root: Node,
    /// How many nodes have their static links.
    expanded: usize,
    foreign: FxHashSet<String>,
    owners: FxHashMap<Site, Vec<Node>>,
    code: code::Tables,
    memos: memos::Tables,
    evals: evals::Tables,
    loads: loads::Tables,
    inputs: inputs::Tables,
    rails: rails::Tables,
    sightings: sightings::Tables,
    family: children::Family,
    results: results::Results,
    choices: choices::Choices,
}

impl Recorder {
    pub fn new(project: Project) -> Self {
        let tree = Tree::scan(&project);
        let catalog = Catalog::open(&project.store);
        let index = catalog.index(&project, &tree);
        let mut graph = Graph::default();
        let root = graph.node(Kind::Boot, "", 0);
        let mut recorder = Self {
            family: children::Family::new(&project),
            project,
            tree,
            observer: Observer::default(),
            catalog,
            index,
            graph,
            window: Window::default(),
            root,
            expanded: 0,
            foreign: FxHashSet::default(),
            owners: FxHashMap::default(),
            code: code::Tables::default(),
            memos: memos::Tables::default(),
            evals: evals::Tables::default(),
            loads: loads::Tables::default(),
            inputs: inputs::Tables::default(),
            rails: rails::Tables::default(),
            sightings: sightings::Tables::default(),
            results: results::Results::default(),
            choices: choices::Choices::default(),
        };
        recorder.introduce();
        recorder.depend_on_settings();
        recorder
    }

    /// Makes whatever is running depend on the node.
    #[inline]
    pub fn touch(&mut self, node: Node, site: Option<Site>) {
        if site.is_some() || !self.window.has(node) {
            self.touch_anew(node, site);
        }
    }

    fn touch_anew(&mut self, node: Node, site: Option<Site>) {
        match site {
            None => self.window.add(node),
            Some(site) => self.touch_at(node, site),
        }
        self.report_promptly();
    }

    fn touch_at(&mut self, node: Node, site: Site) {
        for frame in self.window.frames().iter().rev().filter(|frame| frame.load == Some(site.file)) {
            if let Purpose::Work { node: work, exclusive, receiver } = frame.purpose {
                if receiver != Some(node) {
                    self.graph.link(work, node);
                }
                if exclusive {
                    return;
                }
            }
        }
        self.find_owners(site);
        self.owners[&site].iter().for_each(|&owner| self.graph.link(owner, node));
    }

    pub fn depend(&mut self, key: &Key, site: Option<Site>) {
        let node = self.node(key);
        self.touch(node, site);
    }

    /// Makes one key depend on another.
    pub fn link(&mut self, from: &Key, to: &Key) {
        let (from, to) = (self.node(from), self.node(to));
        self.graph.link(from, to);
        self.report_promptly();
    }

    /// A key that holds an answer gets the current one.
    fn node(&mut self, key: &Key) -> Node {
        let answer = self.observer.answer(&self.project, &self.tree, key.kind, &key.name);
        self.graph.node(key.kind, &key.name, answer.unwrap_or(key.id))
    }

    /// Starts work that others will inherit by depending on `key`. Returns a handle for [`Self::end_work`].
    pub fn begin_work(&mut self, key: &Key, exclusive: bool, site: Option<Site>) -> u64 {
        let node = self.graph.intern(key);
        self.open(Purpose::Work { node, exclusive, receiver: None }, site)
    }

    #[inline]
    fn open(&mut self, work: Purpose, site: Option<Site>) -> u64 {
        // All that a test's child does is that test's.
        if self.is_nested() {
            return 0;
        }
        self.window.open(work, site.map(|site| site.file))
    }

    pub fn end_work(&mut self, handle: u64) {
        let frame = self.window.frames().iter().rfind(|frame| frame.epoch == handle);
        if let Some(Purpose::Work { node, receiver, .. }) = frame.map(|frame| frame.purpose) {
            self.window
                .seen(handle)
                .filter(|&seen| Some(seen) != receiver)
                .for_each(|seen| self.graph.link(node, seen));
            self.window.close(handle);
        }
    }

    /// Whether the newest frame is a test, rather than work that outlives it.
    pub fn is_in_test_itself(&self) -> bool {
        self.window.frames().last().is_some_and(|frame| frame.purpose == Purpose::Test)
    }

    /// The test or work that an object made now belongs to. Once that ends, the object may have been kept.
    pub fn maker(&self) -> Option<u64> {
        self.window.frames().last().map(|frame| frame.epoch)
    }

    pub fn is_open(&self, maker: u64) -> bool {
        self.window.frames().iter().any(|frame| frame.epoch == maker)
    }

    #[inline]
    pub fn is_testing(&self) -> bool {
        self.results.running > 0 || self.is_nested()
    }

    /// The modules that hold others, in which a gem may define constants too.
    pub fn namespaces(&self) -> Vec<String> {
        let all = self.index.modules().flat_map(|name| name.rmatch_indices("::").map(|(end, _)| &name[..end]));
        all.collect::<std::collections::BTreeSet<_>>().into_iter().map(String::from).collect()
    }

    /// Takes the constants that Ruby or a gem defined. No test is seen to use such a module, so all depend on it.
    pub fn add_foreign(&mut self, names: Vec<String>) {
        for name in names.into_iter().filter(|name| self.foreign.insert(name.clone())) {
            self.graph.layer.foreign.push(name);
        }
        let is_foreign = |module: &&str| is_foreign(module, |name| self.foreign.contains(name));
        let mut reopened: Vec<_> = self.index.modules().filter(is_foreign).collect();
        reopened.sort_unstable();
        let part = |module| if is_test_base(module) { Kind::State } else { Kind::Instance };
        reopened.into_iter().for_each(|module| self.graph.link_to(self.root, part(module), module));
    }

    fn expand(&mut self) {
        while self.expanded < self.graph.layer.keys.len() {
            let from = self.expanded as Node;
            links::Linker { graph: &mut self.graph, index: &self.index, foreign: &self.foreign, from }.expand();
            self.expanded += 1;
        }
    }
}
