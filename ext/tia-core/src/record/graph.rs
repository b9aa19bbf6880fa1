//! The layer under construction, with the tables that keep its keys and edges unique.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::map::{
    key::{Key, Kind, Node},
    layer::Layer,
};

const RECENT_EDGES: usize = 7;

/// A node's latest edges.
#[derive(Clone, Copy)]
struct Recent {
    to: [Node; RECENT_EDGES],
    from: Node,
}

#[derive(Default)]
pub struct Graph {
    pub layer: Layer,
    names: FxHashMap<String, u32>,
    nodes: FxHashMap<(Kind, u32, u64), Node>,
    edges: FxHashSet<(Node, Node)>,
    /// A memo repeats its links at every call, and `edges` is too large to stay in the processor's cache.
    recent: Vec<Recent>,
}

impl Graph {
    pub fn name(&mut self, name: &str) -> u32 {
        if let Some(&index) = self.names.get(name) {
            return index;
        }
        let index = self.layer.names.len() as u32;
        self.layer.names.push(name.into());
        self.names.insert(name.into(), index);
        index
    }

    pub fn node(&mut self, kind: Kind, name: &str, id: u64) -> Node {
        let key = (kind, self.name(name), id);
        *self.nodes.entry(key).or_insert_with(|| {
            self.layer.keys.push(key);
            self.recent.push(Recent { to: [Node::MAX; RECENT_EDGES], from: Node::MAX });
            self.layer.keys.len() as Node - 1
        })
    }

    pub fn intern(&mut self, key: &Key) -> Node {
        self.node(key.kind, &key.name, key.id)
    }

    #[inline]
    pub fn link(&mut self, from: Node, to: Node) {
        if !self.recent[from as usize].to.contains(&to) && self.recent[to as usize].from != from {
            self.insert(from, to);
        }
    }

    fn insert(&mut self, from: Node, to: Node) {
        let latest = &mut self.recent[from as usize].to;
        latest.copy_within(..RECENT_EDGES - 1, 1);
        latest[0] = to;
        self.recent[to as usize].from = from;
        if from != to && self.edges.insert((from, to)) {
            self.layer.edges.push((from, to));
        }
    }

    /// Makes `from` depend on the key of this kind and name.
    pub fn link_to(&mut self, from: Node, kind: Kind, name: &str) {
        let to = self.node(kind, name, 0);
        self.link(from, to);
    }
}
