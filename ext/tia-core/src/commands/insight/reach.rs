//! Which tests each of many possible changes would select, all in one sweep of a layer.
//!
//! The selector follows one change up the graph to the tests. This follows the tests down the same graph, a block
//! of them at a time as the bits of a mask, so the cost does not grow with the number of changes asked about.

use std::ops::AddAssign;

use serde::Serialize;

use super::components::{Components, Vertex};
use crate::{
    map::{key::Node, layer::Layer, sets::Decoder},
    select::taint::{Level, pass},
};

const WORDS: usize = 8;
const BLOCK: usize = WORDS * 64;
const LEVELS: [Level; 2] = [Level::Shape, Level::Full];

type Mask = [u64; WORDS];
const EMPTY: Mask = [0; WORDS];

/// A number of tests, and how long they take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Load {
    pub tests: u64,
    pub micros: u64,
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        *self = Self { tests: self.tests + other.tests, micros: self.micros.saturating_add(other.micros) };
    }
}

/// A possible change: the number of a set of nodes.
pub type Probe = usize;

/// What a probe reaches.
#[derive(Clone, Debug, Default)]
pub struct Reached {
    pub load: Load,
    /// The records, if they were asked for.
    pub records: Option<Vec<usize>>,
}

/// A layer's graph, with a vertex for each node at each level of taint, and then one for each probe.
pub struct Reach<'a> {
    layer: &'a Layer,
    edges: Vec<(Vertex, Vertex)>,
    reached: Vec<Reached>,
}

fn vertex(node: Node, level: Level) -> Vertex {
    node * LEVELS.len() as Vertex + level as Vertex
}

impl<'a> Reach<'a> {
    pub fn new(layer: &'a Layer) -> Self {
        let kind = |node: Node| layer.keys[node as usize].0;
        let edge = |(from, to): (Node, Node), level| {
            Some((vertex(from, pass(kind(from), Some(kind(to)), level)?), vertex(to, level)))
        };
        let edges = layer.edges.iter().flat_map(|&pair| LEVELS.map(|level| edge(pair, level))).flatten().collect();
        Self { layer, edges, reached: Vec::new() }
    }

    pub fn probe(&mut self, with_records: bool) -> Probe {
        self.reached.push(Reached { load: Load::default(), records: with_records.then(Vec::new) });
        self.reached.len() - 1
    }

    /// The probe changes this node.
    pub fn seed(&mut self, probe: Probe, node: Node) {
        let level = pass(self.layer.keys[node as usize].0, None, Level::Full);
        self.edges.extend(level.map(|level| (vertex(node, level), self.vertex_of(probe))));
    }

    /// The probe changes all that `part` does.
    pub fn include(&mut self, probe: Probe, part: Probe) {
        self.edges.push((self.vertex_of(part), self.vertex_of(probe)));
    }

    fn vertex_of(&self, probe: Probe) -> Vertex {
        (self.layer.keys.len() * LEVELS.len() + probe) as Vertex
    }

    /// `tests` are records in rising order, each with its duration. `None` if the layer's sets are damaged.
    pub fn sweep(mut self, tests: &[(usize, u64)]) -> Option<Vec<Reached>> {
        let (nodes, first_probe) = (self.layer.keys.len(), self.vertex_of(0) as usize);
        let components = Components::new(first_probe + self.reached.len(), self.edges);
        let (mut holders, mut masks) = (Masks::new(nodes), Masks::new(components.count));
        let (mut decoder, mut decoded) = (Decoder(&self.layer.sets), 0);
        for block in tests.chunks(BLOCK) {
            // A node that enters or leaves the set does so for this test and all later ones.
            for (column, &(record, _)) in block.iter().enumerate() {
                let onward = onward_from(column);
                for _ in std::mem::replace(&mut decoded, record + 1)..=record {
                    decoder.advance(nodes, |node| holders.combine(node, &onward, |a, b| a ^ b))?;
                }
            }
            for node in 0..nodes as Node {
                let Some(mask) = holders.take(node) else { continue };
                for level in LEVELS {
                    masks.combine(components.of[vertex(node, level) as usize], &mask, |a, b| a | b);
                }
                if mask[WORDS - 1] >> 63 == 1 {
                    holders.combine(node, &onward_from(0), |a, b| a | b);
                }
            }
            for component in (0..components.count).rev() {
                let Some(mask) = masks.get(component as Vertex) else { continue };
                components.edges.of(component).iter().for_each(|&next| masks.combine(next, &mask, |a, b| a | b));
            }
            let scale = Scale::new(block);
            for (reached, &component) in self.reached.iter_mut().zip(&components.of[first_probe..]) {
                let Some(mask) = masks.get(component) else { continue };
                reached.load += scale.weigh(&mask);
                if let Some(records) = &mut reached.records {
                    let held =
                        block.iter().enumerate().filter(|(column, _)| mask[column / 64] >> (column % 64) & 1 == 1);
                    records.extend(held.map(|(_, test)| test.0));
                }
            }
            masks.used.fill(false);
        }
        Some(self.reached)
    }
}

fn onward_from(column: usize) -> Mask {
    std::array::from_fn(|word| u64::MAX.checked_shl(column.saturating_sub(word * 64) as u32).unwrap_or(0))
}

/// Masks of which few are in use at a time, so that finding and clearing them must be cheap.
struct Masks {
    masks: Vec<Mask>,
    used: Vec<bool>,
}

impl Masks {
    fn new(count: usize) -> Self {
        Self { masks: vec![EMPTY; count], used: vec![false; count] }
    }

    fn get(&self, index: u32) -> Option<Mask> {
        self.used[index as usize].then(|| self.masks[index as usize])
    }

    fn take(&mut self, index: u32) -> Option<Mask> {
        std::mem::take(&mut self.used[index as usize]).then(|| self.masks[index as usize])
    }

    fn combine(&mut self, index: u32, other: &Mask, operation: impl Fn(u64, u64) -> u64) {
        let old = self.get(index).unwrap_or(EMPTY);
        self.masks[index as usize] = std::array::from_fn(|word| operation(old[word], other[word]));
        self.used[index as usize] = true;
    }
}

/// Adds up the durations of a block's tests, eight at a time.
struct Scale {
    sums: Vec<[u64; 256]>,
    /// The columns past the last test.
    spare: Mask,
}

impl Scale {
    fn new(block: &[(usize, u64)]) -> Self {
        let table = |tests: &[(usize, u64)]| {
            let mut sums = [0u64; 256];
            for byte in 1..256usize {
                let lowest = tests.get(byte.trailing_zeros() as usize).map_or(0, |test| test.1);
                sums[byte] = sums[byte & (byte - 1)].saturating_add(lowest);
            }
            sums
        };
        Self { sums: block.chunks(8).map(table).collect(), spare: onward_from(block.len()) }
    }

    fn weigh(&self, mask: &Mask) -> Load {
        let mut load = Load::default();
        for ((word, spare), sums) in mask.iter().zip(self.spare).zip(self.sums.chunks(8)) {
            let word = word & !spare;
            if word != 0 {
                let times = sums.iter().zip(word.to_le_bytes()).map(|(sums, byte)| sums[byte as usize]);
                load += Load { tests: word.count_ones().into(), micros: times.fold(0, u64::saturating_add) };
            }
        }
        load
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select};

    use super::*;
    use crate::{
        map::{key::Kind, sets::Encoder},
        select::taint::Taint,
    };

    const NODES: Node = 24;
    const KINDS: &[Kind] =
        &[Kind::Unit, Kind::Boot, Kind::Load, Kind::Body, Kind::Named, Kind::Heirs, Kind::Instance, Kind::Header];

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn agrees_with_the_selector(
            kinds in vec(select(KINDS), NODES as usize),
            edges in vec((0..NODES, 0..NODES), 0..50),
            sets in vec((vec(0..NODES, 0..4), 0..1000u64), 0..3 * BLOCK),
        ) {
            let mut layer = Layer { keys: kinds.iter().map(|&kind| (kind, 0, 0)).collect(), edges, ..Layer::default() };
            let mut encoder = Encoder::default();
            sets.iter().for_each(|set| encoder.push(&mut layer.sets, set.0.iter().copied()));
            let tests: Vec<_> = sets.iter().map(|set| set.1).enumerate().filter(|test| test.1 % 5 != 0).collect();
            let mut reach = Reach::new(&layer);
            for node in 0..NODES {
                let probe = reach.probe(true);
                reach.seed(probe, node);
            }
            for (node, reached) in (0..).zip(reach.sweep(&tests).unwrap()) {
                let taint = Taint::spread(&layer, vec![(node, "".into())]);
                let is_hit = |test: &&(usize, u64)| sets[test.0].0.iter().any(|&held| taint.cause(held).is_some());
                let (records, times): (Vec<_>, Vec<_>) = tests.iter().filter(is_hit).copied().unzip();
                prop_assert_eq!(reached.load, Load { tests: records.len() as u64, micros: times.iter().sum() });
                prop_assert_eq!(reached.records, Some(records));
            }
        }
    }
}
