//! Follows changes up the graph.
//!
//! A change to what shapes a module's instances matters less than any other: work done once that only names the
//! module is not affected by it. So taint has two levels, and some kinds of node weaken, stop or restore it.

use std::collections::VecDeque;

use super::Cause;
use crate::map::{
    key::{Kind, Node},
    layer::Layer,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Matters only to code that uses the module at test time.
    Shape,
    Full,
}

/// The level that a node takes from a dependency.
pub fn pass(kind: Kind, dependency: Option<Kind>, level: Level) -> Option<Level> {
    match (kind, dependency, level) {
        (Kind::Load, Some(Kind::Load), _) => Some(Level::Shape),
        (Kind::Boot | Kind::Header | Kind::Writer | Kind::Memo | Kind::Load, _, Level::Shape) => None,
        // That another module was named does not make its shape a part of this one's.
        (Kind::State | Kind::Body, Some(Kind::Unit), Level::Shape) => None,
        (Kind::Body | Kind::Load, ..) | (Kind::Named, Some(Kind::Heirs), _) => Some(Level::Shape),
        (Kind::Instance, ..) => Some(Level::Full),
        _ => Some(level),
    }
}

#[derive(Clone, Copy)]
struct Mark {
    cause: u32,
    /// The dependency that it came through; `None` at a seed.
    via: Option<(Node, Level)>,
}

#[derive(Default)]
pub struct Taint {
    /// For each node, by level.
    marks: Vec<[Option<Mark>; 2]>,
    causes: Vec<Cause>,
}

impl Taint {
    pub fn spread(layer: &Layer, seeds: Vec<(Node, Cause)>) -> Self {
        let kind = |node: Node| layer.keys[node as usize].0;
        let dependents = Dependents::new(layer);
        let mut taint = Self { marks: vec![[None; 2]; layer.keys.len()], causes: Vec::new() };
        let mut queue = VecDeque::new();
        for (node, cause) in seeds {
            let mark = Mark { cause: taint.causes.len() as u32, via: None };
            queue.extend(taint.mark(node, pass(kind(node), None, Level::Full), mark));
            taint.causes.push(cause);
        }
        while let Some((node, level, cause)) = queue.pop_front() {
            for &dependent in dependents.of(node) {
                let mark = Mark { cause, via: Some((node, level)) };
                queue.extend(taint.mark(dependent, pass(kind(dependent), Some(kind(node)), level), mark));
            }
        }
        taint
    }

    fn mark(&mut self, node: Node, level: Option<Level>, mark: Mark) -> Option<(Node, Level, u32)> {
        let (level, marks) = (level?, &mut self.marks[node as usize]);
        if marks[level as usize].is_some() || marks[Level::Full as usize].is_some() {
            return None;
        }
        marks[level as usize] = Some(mark);
        Some((node, level, mark.cause))
    }

    fn strongest(&self, node: Node) -> Option<Mark> {
        self.marks.get(node as usize).and_then(|[shape, full]| full.or(*shape))
    }

    pub fn cause(&self, node: Node) -> Option<&Cause> {
        self.strongest(node).map(|mark| &self.causes[mark.cause as usize])
    }

    /// The nodes from this one down to the change.
    pub fn chain(&self, node: Node) -> Vec<Node> {
        let next = |mark: &Mark| mark.via.and_then(|(node, level)| self.marks[node as usize][level as usize]);
        let marks = std::iter::successors(self.strongest(node), next);
        [node].into_iter().chain(marks.filter_map(|mark| mark.via).map(|(node, _)| node)).collect()
    }
}

/// The edges, reversed and grouped by a counting sort.
struct Dependents {
    starts: Vec<u32>,
    nodes: Vec<Node>,
}

impl Dependents {
    fn new(layer: &Layer) -> Self {
        let mut starts = vec![0; layer.keys.len() + 1];
        layer.edges.iter().for_each(|&(_, to)| starts[to as usize] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut nodes = vec![0; layer.edges.len()];
        for &(from, to) in &layer.edges {
            starts[to as usize] -= 1;
            nodes[starts[to as usize] as usize] = from;
        }
        Self { starts, nodes }
    }

    fn of(&self, node: Node) -> &[Node] {
        &self.nodes[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }
}
