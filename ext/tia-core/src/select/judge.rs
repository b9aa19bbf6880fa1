//! Holds each layer of the map against the working tree.

use std::{hash::BuildHasher, path::PathBuf, sync::Mutex};

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{
    Cause, Selector,
    changes::{self, Knowledge},
    standing,
    taint::Taint,
};
use crate::{
    map::{
        frame::Fault,
        key::{Kind, Node},
        layer::{Layer, Outcome, Record, Section},
        sets,
        store::Stored,
    },
    parallel,
    tree::{Change, Snapshot},
};

/// A layer, held against the working tree.
pub struct Judged {
    pub stored: Stored,
    /// Why none of its records count.
    pub void: Option<Cause>,
    /// For each record, why it no longer holds. Empty if all do.
    causes: Vec<Option<Cause>>,
    /// The same for the keys that stand for the whole process.
    roots: Vec<(Kind, Cause)>,
    pub(super) taint: Taint,
    /// For each record, a node in its set that is tainted.
    pub(super) hits: Vec<Option<Node>>,
}

impl Judged {
    fn new(stored: Stored, void: Option<Cause>) -> Self {
        Self { stored, void, causes: Vec::new(), roots: Vec::new(), taint: Taint::default(), hits: Vec::new() }
    }

    /// Why the record no longer holds, if it does not.
    pub fn cause(&self, record: usize) -> Option<&Cause> {
        self.void.as_ref().or_else(|| self.causes.get(record)?.as_ref())
    }

    /// Tests go untitled if this fails.
    pub fn read_titles(&mut self) {
        let _ = self.stored.read(&[Section::Titles]);
    }

    pub(super) fn cause_of(&self, kind: Kind) -> Option<&Cause> {
        self.roots.iter().find(|root| root.0 == kind).map(|root| &root.1)
    }

    fn spread(&mut self, seeds: Vec<(Node, Cause)>) -> Result<(), Fault> {
        self.stored.read(&[Section::Edges, Section::Sets])?;
        let layer = &self.stored.layer;
        let taint = Taint::spread(layer, seeds);
        let tainted: Vec<_> = (0..layer.keys.len() as Node).map(|node| taint.cause(node).is_some()).collect();
        let sizes = (layer.records.len(), layer.keys.len());
        sets::each(&layer.sets, sizes, |node| tainted[node as usize], |_, set| self.hits.push(set.first().copied()))
            .ok_or(Fault::Damaged)?;
        self.causes = self.hits.iter().map(|&hit| taint.cause(hit?).cloned()).collect();
        let roots = (0..).zip(&layer.keys).filter(|(node, key)| tainted[*node] && layer.name(key.1).is_empty());
        self.roots = roots.filter_map(|(node, key)| Some((key.0, taint.cause(node as Node)?.clone()))).collect();
        self.taint = taint;
        Ok(())
    }

    fn discount_passes(&mut self, cause: &Cause) {
        let records = &self.stored.layer.records;
        self.causes.resize(records.len(), None);
        for (own, _) in self.causes.iter_mut().zip(records).filter(|(_, record)| record.outcome == Outcome::Passed) {
            own.get_or_insert_with(|| cause.clone());
        }
        self.roots.push((Kind::Boot, cause.clone()));
    }
}

/// Tests, by a hash of their names. A collision can only make a test run.
#[derive(Default)]
struct Tests(FxHashSet<u64>);

impl Tests {
    fn hash(layer: &Layer, record: &Record) -> u64 {
        FxBuildHasher.hash_one((layer.name(record.file), &record.id))
    }

    fn add(&mut self, layer: &Layer, wanted: impl Fn(usize, &Record) -> bool) {
        let records = layer.records.iter().enumerate().filter(|(index, record)| wanted(*index, record));
        self.0.extend(records.map(|(_, record)| Self::hash(layer, record)));
    }

    fn has_any(&self, layer: &Layer) -> bool {
        !self.0.is_empty() && layer.records.iter().any(|record| self.0.contains(&Self::hash(layer, record)))
    }

    fn has_all(&self, layer: &Layer) -> bool {
        !self.0.is_empty() && layer.records.iter().all(|record| self.0.contains(&Self::hash(layer, record)))
    }
}

/// What the layers of one selection share.
struct Court<'a> {
    selector: &'a Selector<'a>,
    knowledge: Knowledge,
    spares: Spares,
    /// `None` where every layer is judged and kept whole.
    economy: Option<Economy>,
}

struct Economy {
    /// The tests with a pass that holds, in the layers so far.
    settled: Tests,
    /// The tests with a failure anywhere. All their records are compared, to tell whether they are flaky.
    contested: Tests,
}

/// Snapshots whose memory is used for one layer after another.
#[derive(Default)]
struct Spares(Mutex<Vec<Snapshot>>);

impl Spares {
    fn lend<T>(&self, work: impl FnOnce(&mut Snapshot) -> T) -> T {
        let mut spare = self.0.lock().ok().and_then(|mut spares| spares.pop()).unwrap_or_default();
        let result = work(&mut spare);
        if let Ok(mut spares) = self.0.lock() {
            spares.push(spare);
        }
        result
    }
}

impl Selector<'_> {
    /// Every usable layer, newest first, with its snapshot and keys; and a warning about those that are not usable.
    pub fn judge(&self) -> (Vec<Judged>, Vec<String>) {
        self.judge_all(false)
    }

    /// Gives the same selection as [`Self::judge`] for less time and memory. The layers keep only their records, and
    /// those whose tests are all settled by newer ones are not examined.
    pub fn judge_briefly(&self) -> (Vec<Judged>, Vec<String>) {
        self.judge_all(true)
    }

    fn judge_all(&self, briefly: bool) -> (Vec<Judged>, Vec<String>) {
        self.project.environment();
        let (layers, faults) = parallel::run(|| {
            let contents = self.project.store.briefs();
            let (mut layers, mut faults, spares) = (contents.layers, contents.faults, Spares::default());
            let (changes, trees) = self.changes(&mut layers, &spares);
            let knowledge = Knowledge::new(&layers, &changes, &self.forced);
            let mut court =
                Court { selector: self, knowledge, spares, economy: briefly.then(|| Economy::new(&layers)) };

            let (mut judged, mut waiting) = (Vec::new(), layers.into_iter().zip(trees).peekable());
            while waiting.peek().is_some() {
                // Layers of one tree are seldom of use to each other, so they are judged together.
                let mut wave: Vec<_> = waiting.by_ref().take(rayon::current_num_threads()).collect();
                let last = wave.last().map(|entry| entry.1);
                wave.extend(std::iter::from_fn(|| waiting.next_if(|entry| Some(entry.1) == last)));
                let results = wave.into_par_iter().map(|(stored, tree)| court.judge(stored, &changes[tree]));
                for result in results.collect::<Vec<_>>() {
                    let Ok(layer) = result.map_err(|fault| faults.push(fault)) else { continue };
                    court.economy.iter_mut().filter(|_| waiting.peek().is_some()).for_each(|own| own.settle(&layer));
                    judged.push(layer);
                }
            }
            (judged, faults)
        });
        (layers, [Fault::Damaged, Fault::Newer].into_iter().filter_map(|fault| self.warning(&faults, fault)).collect())
    }

    /// What has changed since each tree that the layers saw, and for each layer the number of its tree.
    fn changes(&self, layers: &mut [Stored], spares: &Spares) -> (Vec<Vec<Change>>, Vec<usize>) {
        let groups: Vec<_> = layers.chunk_by_mut(Stored::has_snapshot_of).collect();
        let trees = groups.iter().enumerate().flat_map(|(tree, group)| vec![tree; group.len()]).collect();
        let compare = |stored: &mut Stored| Ok(stored.layer.snapshot.changes_to(&self.tree.snapshot));
        // A snapshot that cannot be read fails again when its layer is judged.
        let changes = |group: &mut [Stored]| spares.lend(|spare| group[0].with_snapshot(spare, compare));
        (groups.into_par_iter().map(|group| changes(group).unwrap_or_default()).collect(), trees)
    }

    fn warning(&self, faults: &[(PathBuf, Fault)], fault: Fault) -> Option<String> {
        let mut paths = faults.iter().filter(|entry| entry.1 == fault).map(|entry| &entry.0);
        let path = paths.next()?;
        let name = path.strip_prefix(&self.project.root).unwrap_or(path).display();
        Some(match paths.count() {
            0 => format!("{name} {fault}, so the tests that it vouched for will run"),
            others => format!("{name}, like {others} more, {fault}, so the tests that they vouched for will run"),
        })
    }
}

impl Economy {
    fn new(layers: &[Stored]) -> Self {
        let mut contested = Tests::default();
        layers.iter().for_each(|stored| contested.add(&stored.layer, |_, record| record.outcome == Outcome::Failed));
        Self { settled: Tests::default(), contested }
    }

    fn settle(&mut self, judged: &Judged) {
        let holds = |index, record: &Record| record.outcome == Outcome::Passed && judged.cause(index).is_none();
        self.settled.add(&judged.stored.layer, holds);
    }
}

impl Court<'_> {
    fn judge(&self, stored: Stored, changes: &[Change]) -> Result<Judged, (PathBuf, Fault)> {
        let void = standing::mismatch(self.selector.project, &stored.layer.head);
        let mut judged = Judged::new(stored, void);
        match self.examine(&mut judged, changes) {
            Ok(()) => Ok(judged),
            Err(fault) => Err((judged.stored.path, fault)),
        }
    }

    fn examine(&self, judged: &mut Judged, changes: &[Change]) -> Result<(), Fault> {
        let Some(economy) = &self.economy else {
            judged.stored.read(&[Section::Snapshot, Section::Names, Section::Keys])?;
            return self.weigh(judged, changes);
        };
        let is_contested = economy.contested.has_any(&judged.stored.layer);
        if !is_contested && economy.settled.has_all(&judged.stored.layer) {
            judged.discount_passes(&"a later pass speaks for it".into());
        } else {
            self.weigh(judged, changes)?;
        }
        (judged.taint, judged.hits) = Default::default();
        judged.stored.shed();
        if is_contested {
            judged.stored.read_brief().and_then(|()| judged.stored.read(&[Section::Snapshot]))
        } else {
            Ok(())
        }
    }

    fn weigh(&self, judged: &mut Judged, changes: &[Change]) -> Result<(), Fault> {
        if judged.void.is_some() {
            return Ok(());
        }
        let seeds =
            self.spares.lend(|spare| judged.stored.with_snapshot(spare, |stored| self.seeds(stored, changes)))?;
        if !seeds.is_empty() {
            judged.spread(seeds)?;
        }
        let expiry = standing::expiry(self.selector.project, &judged.stored.layer.head);
        expiry.iter().for_each(|cause| judged.discount_passes(cause));
        Ok(())
    }

    fn seeds(&self, stored: &mut Stored, changes: &[Change]) -> Result<Vec<(Node, Cause)>, Fault> {
        let seeds = |stored: &Stored| changes::seeds(self.selector, &stored.layer, changes, &self.knowledge);
        // With no file changed, the brief tells whether the graph is needed.
        if changes.is_empty() && self.selector.forced.is_empty() && seeds(stored).is_empty() {
            return Ok(Vec::new());
        }
        stored.read(&[Section::Names, Section::Keys, Section::Edges, Section::Foreign, Section::Sightings])?;
        Ok(seeds(stored))
    }
}
