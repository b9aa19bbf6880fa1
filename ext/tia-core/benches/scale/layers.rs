//! The layer that a shard of the generated project would record, with classes loaded on demand.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use tia_core::map::{
    key::{Kind, Node},
    layer::{Layer, Outcome, Record},
    sets::Encoder,
    sighting::Sighting,
};

use super::project::{METHODS, Random, Shape, TESTS_PER_FILE, class_name, class_path, spec_path, subject, superclass};

/// In a class's outline, the module's header and the class's come first, then the constant, then the methods.
const HEADER: u64 = 1;
const CONSTANT: u64 = 2;
const FIRST_METHOD: u64 = 3;
/// A project with RSpec as its only gem has about 600.
const SIGHTINGS: usize = 1_000;

struct Builder {
    shape: Shape,
    layer: Layer,
    names: FxHashMap<String, u32>,
    nodes: FxHashMap<(Kind, u32, u64), Node>,
    methods: FxHashMap<(usize, usize), [Node; 2]>,
    encoder: Encoder,
}

/// One layer, without its head or snapshot. Spec files are dealt out in turn, so a shard has some of every domain.
pub fn record(shape: Shape, shard: usize, shards: usize) -> Layer {
    let (layer, names, nodes, methods, encoder) = Default::default();
    let mut builder = Builder { shape, layer, names, nodes, methods, encoder };
    let mut everywhere = vec![builder.node(Kind::Boot, "", 0).0];
    everywhere.extend(builder.walk((0, 0), shape.dependencies / 4, &[]));
    (shard..shape.specs()).step_by(shards).for_each(|spec| builder.spec(spec, &everywhere));
    let names = (0..SIGHTINGS).map(|name| Sighting::Name(&format!("name{name}")).code());
    builder.layer.sightings = names.chain([Sighting::Watched.code()]).collect();
    builder.layer.edges.sort_unstable();
    builder.layer.edges.dedup();
    builder.layer
}

impl Builder {
    fn name(&mut self, name: &str) -> u32 {
        self.names.get(name).copied().unwrap_or_else(|| {
            self.names.insert(name.into(), self.layer.names.len() as u32);
            self.layer.names.push(name.into());
            self.layer.names.len() as u32 - 1
        })
    }

    /// Also says whether the node is new.
    fn node(&mut self, kind: Kind, name: &str, id: u64) -> (Node, bool) {
        let (key, next) = ((kind, self.name(name), id), self.layer.keys.len() as Node);
        let node = *self.nodes.entry(key).or_insert(next);
        self.layer.keys.extend((node == next).then_some(key));
        (node, node == next)
    }

    fn link(&mut self, from: Node, kind: Kind, name: &str, id: u64) -> Node {
        let to = self.node(kind, name, id).0;
        self.layer.edges.push((from, to));
        to
    }

    /// A quarter of a test's keys are the whole suite's, half come from its file's set-up, and a quarter are its own.
    fn spec(&mut self, spec: usize, everywhere: &[Node]) {
        let (path, class, mut random) = (spec_path(spec), subject(spec), Random(spec as u64));
        let [top, loading] = [Kind::TopLevel, Kind::Loading].map(|kind| self.node(kind, &path, 0).0);
        let (group, load) = (self.link(top, Kind::Unit, &path, 0), self.link(loading, Kind::Load, &path, 0));
        self.link(load, Kind::Unit, &path, 0);
        self.refer(group, class);
        let block = self.link(group, Kind::Unit, &path, 1);
        let ids: Vec<_> = (1..=TESTS_PER_FILE).map(|test| format!("1:{test}")).collect();
        let listing =
            Record { file: self.name(&path), id: String::new(), outcome: Outcome::Passed, micros: 0, listed: ids };
        self.push(listing.clone(), String::new(), [everywhere[0], top, loading]);

        let shared = [everywhere, &self.walk((class, 0), self.shape.dependencies / 2, everywhere)].concat();
        // Tests of one method take different branches, so each gets its own part of what the method can reach.
        let reach: Vec<_> =
            (0..METHODS).map(|method| self.walk((class, method), self.shape.dependencies / 3, &shared)).collect();
        for (test, id) in listing.listed.iter().enumerate() {
            let example = self.node(Kind::Unit, &path, test as u64 + 2).0;
            self.layer.edges.push((example, block));
            let micros = 200 + random.popular(100_000) as u64;
            let own = reach[test * METHODS / TESTS_PER_FILE].iter().filter(|_| random.below(4) > 0);
            let record = Record { id: id.clone(), micros, listed: Vec::new(), ..listing };
            let title = format!("{} handles case {test}", class_name(class));
            self.push(record, title, shared.iter().chain(own).copied().chain([top, example]));
        }
    }

    fn push(&mut self, record: Record, title: String, set: impl IntoIterator<Item = Node>) {
        self.encoder.push(&mut self.layer.sets, set);
        self.layer.titles.push(title);
        self.layer.records.push(record);
    }

    /// So many keys that are not `known`, from following calls breadth first. A dead end leads to a nearby class.
    fn walk(&mut self, start: (usize, usize), count: usize, known: &[Node]) -> Vec<Node> {
        let (mut seen, mut visited): (FxHashSet<_>, _) = (known.iter().copied().collect(), FxHashSet::default());
        let (mut found, mut queue, mut random) = (Vec::new(), VecDeque::from([start]), Random(start.1 as u64));
        while found.len() < count {
            let near = |random: &mut Random| (start.0 + random.below(visited.len() + 1)) % self.shape.classes();
            let method = queue.pop_front().unwrap_or_else(|| (near(&mut random), random.below(METHODS)));
            if visited.insert(method) {
                found.extend(self.call(method).into_iter().filter(|&node| seen.insert(node)));
                queue.extend(self.shape.callees(method));
            }
        }
        found
    }

    /// The method's key and its receiver's.
    fn call(&mut self, (class, method): (usize, usize)) -> [Node; 2] {
        if let Some(&nodes) = self.methods.get(&(class, method)) {
            return nodes;
        }
        let unit = self.node(Kind::Unit, &class_path(class), FIRST_METHOD + method as u64).0;
        let (receiver, is_new) = self.node(Kind::Class, &class_name(class), 0);
        if is_new {
            self.link(receiver, Kind::Named, &class_name(class), 0);
            for ancestor in std::iter::successors(Some(class), |&class| superclass(class)) {
                let instance = self.link(receiver, Kind::Instance, &class_name(ancestor), 0);
                self.link(instance, Kind::State, &class_name(ancestor), 0);
                self.link(instance, Kind::Body, &class_name(ancestor), 0);
            }
            self.define(class);
        }
        let others = self.shape.callees((class, method)).into_iter().filter(|callee| callee.0 != class);
        others.for_each(|(other, _)| self.refer(unit, other));
        self.methods.insert((class, method), [unit, receiver]);
        [unit, receiver]
    }

    fn refer(&mut self, from: Node, class: usize) {
        let name = class_name(class);
        self.link(from, Kind::Constant, &name, 0);
        name.split("::").for_each(|segment| _ = self.link(from, Kind::Name, segment, 0));
        self.define(class);
    }

    /// The keys and edges that the recorder makes for a class.
    fn define(&mut self, class: usize) {
        let (name, path) = (class_name(class), class_path(class));
        let (load, true) = self.node(Kind::Load, &path, 0) else { return };
        let constant = self.node(Kind::Constant, &name, 0).0;
        let named = self.link(constant, Kind::Named, &name, 0);
        let [state, body, _] = [Kind::State, Kind::Body, Kind::Heirs].map(|kind| self.link(named, kind, &name, 0));
        let header = self.link(state, Kind::Header, &path, HEADER);
        self.link(body, Kind::Unit, &path, CONSTANT);
        self.layer.edges.push((body, load));
        for (kind, unit) in [(Kind::Header, 0), (Kind::Header, HEADER), (Kind::Unit, CONSTANT)] {
            self.link(load, kind, &path, unit);
        }
        self.link(0, Kind::TopLevel, &path, 0);
        if let Some(parent) = superclass(class) {
            self.link(state, Kind::State, &class_name(parent), 0);
            self.link(body, Kind::Body, &class_name(parent), 0);
            self.refer(header, parent);
        }
    }
}
