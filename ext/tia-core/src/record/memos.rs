//! Work that one call does and later calls reuse.

use rustc_hash::FxHashMap;

use super::{
    Recorder, Site,
    code::{Receiver, UNKNOWN, grown_to},
    links,
    window::Purpose,
};
use crate::{
    map::key::{Kind, Node},
    source::{facts::Memo, index::Place, outline::Role},
};

#[derive(Default)]
pub(super) struct Tables {
    nodes: FxHashMap<(Place, Option<Node>), Node>,
    /// For each class, the entry of `nodes` that it last used, which spares a loop over many classes the hashing.
    last: Vec<(Place, Node)>,
}

impl Recorder {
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
        let node = match class.and_then(|class| self.memos.last.get(class as usize)) {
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
        let entry = self.memos.nodes.entry((place, class));
        let node = *entry.or_insert_with(|| links::memo_node(&mut self.graph, &self.index, place, class));
        if let Some(class) = class {
            let blank = ((UNKNOWN, UNKNOWN), UNKNOWN);
            *grown_to(&mut self.memos.last, class, blank) = (place, node);
        }
        node
    }

    /// Like [`Self::begin_memo`], for evaluated code, which is one memo as a whole.
    pub fn begin_eval_memo(&mut self, node: Node, receiver: Receiver, site: Option<Site>) -> Option<u64> {
        (!receiver.young).then(|| self.open(Purpose::Work { node, exclusive: false, receiver: None }, site))
    }
}
