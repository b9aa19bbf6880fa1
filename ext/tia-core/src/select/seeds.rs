//! The nodes of one layer that no longer hold, each with its cause.

use std::cell::{Cell, OnceCell};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Cause;
use crate::map::{
    key::{Kind, Node},
    layer::Layer,
};

const MAX_SCANS: u8 = 24;

pub struct Seeds<'a> {
    pub layer: &'a Layer,
    nodes: OnceCell<FxHashMap<(Kind, &'a str, u64), Node>>,
    scans: Cell<u8>,
    pub found: Vec<(Node, Cause)>,
}

impl<'a> Seeds<'a> {
    pub fn new(layer: &'a Layer) -> Self {
        Self { layer, nodes: OnceCell::new(), scans: Cell::new(0), found: Vec::new() }
    }

    pub fn node(&self, kind: Kind, name: &str, id: u64) -> Option<Node> {
        // An edit asks for a few keys, and scanning for them is quicker than indexing all.
        if self.scans.replace(self.scans.get().saturating_add(1)) < MAX_SCANS {
            let is_wanted = |key: &(Kind, u32, u64)| key.0 == kind && key.2 == id && self.layer.name(key.1) == name;
            return self.layer.keys.iter().position(is_wanted).map(|node| node as Node);
        }
        let all = || self.layer.numbered_keys().map(|(node, kind, name, id)| ((kind, name, id), node)).collect();
        self.nodes.get_or_init(all).get(&(kind, name, id)).copied()
    }

    /// Does nothing if the layer has no such key.
    pub fn add(&mut self, kind: Kind, name: &str, id: u64, cause: &Cause) {
        self.add_nodes(self.node(kind, name, id), cause);
    }

    pub fn add_nodes(&mut self, nodes: impl IntoIterator<Item = Node>, cause: &Cause) {
        self.found.extend(nodes.into_iter().map(|node| (node, cause.clone())));
    }

    pub fn everything(&mut self, cause: &Cause) {
        self.add(Kind::Boot, "", 0, cause);
    }

    /// Whether the suite cannot start without loading the file.
    pub fn has_booted(&self, path: &str) -> bool {
        let (layer, suite) = (self.layer, self.node(Kind::Loading, "", 0));
        let is_load = |node: Node| matches!(layer.keys[node as usize].0, Kind::Load | Kind::Loading);
        let loads: Vec<_> = layer.edges.iter().filter(|edge| is_load(edge.0) && is_load(edge.1)).collect();
        let mut loaders: FxHashSet<_> = self.node(Kind::Load, path, 0).into_iter().collect();
        while let Some(edge) = loads.iter().find(|edge| loaders.contains(&edge.1) && !loaders.contains(&edge.0)) {
            loaders.insert(edge.0);
        }
        suite.is_some_and(|suite| loaders.contains(&suite))
    }

    pub fn has_loaded(&self, path: &str) -> bool {
        self.node(Kind::Load, path, 0).is_some()
    }
}
