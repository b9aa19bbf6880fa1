//! Decides which tests to run.
//!
//! For each layer, [`changes`] and [`edits`] find the keys that no longer hold, and [`taint`] follows the graph from
//! them to the records. [`selection`] then weighs each test's records.

mod changes;
mod edits;
mod effects;
pub mod explain;
mod seeds;
pub mod selection;
mod taint;
pub mod tally;

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

pub use selection::Selection;

use crate::{
    error::Result,
    map::{
        frame::Fault,
        key::{Kind, Node},
        layer::Section,
        sets,
        store::Stored,
    },
    parallel, path,
    project::Project,
    source::{catalog::Catalog, index::Index, outline::Outline},
    tree::{Change, Tree, git, observe::Observer},
};
use changes::Knowledge;
use taint::Taint;

/// Why a record no longer holds, in words.
pub type Cause = Arc<str>;

pub struct Selector<'a> {
    project: &'a Project,
    tree: &'a Tree,
    observer: &'a Observer,
    shared: Option<(&'a Catalog, &'a Index)>,
    catalog: OnceLock<Catalog>,
    index: OnceLock<Index>,
    /// Files to count as changed whatever the map says, each with the outline to compare with.
    forced: Vec<(String, Option<Arc<Outline>>)>,
}

/// A layer, held against the working tree.
pub struct Judged {
    pub stored: Stored,
    /// Why none of its records count.
    pub void: Option<Cause>,
    taint: Taint,
    /// For each record, a node in its set that is tainted.
    hits: Vec<Option<Node>>,
}

impl Judged {
    /// Why the record no longer holds, if it does not.
    pub fn cause(&self, record: usize) -> Option<&Cause> {
        self.void.as_ref().or_else(|| self.taint.cause((*self.hits.get(record)?)?))
    }

    /// Tests go untitled if this fails.
    pub fn read_titles(&mut self) {
        let _ = self.stored.read(&[Section::Titles]);
    }

    fn cause_of(&self, kind: Kind) -> Option<&Cause> {
        let mut keys = self.stored.layer.numbered_keys();
        self.taint.cause(keys.find(|key| key.1 == kind && key.2.is_empty())?.0)
    }
}

impl<'a> Selector<'a> {
    pub fn new(project: &'a Project, tree: &'a Tree, observer: &'a Observer) -> Self {
        Self {
            project,
            tree,
            observer,
            shared: None,
            catalog: OnceLock::new(),
            index: OnceLock::new(),
            forced: Vec::new(),
        }
    }

    /// Saves reading what a recorder already has.
    pub fn reuse(&mut self, catalog: &'a Catalog, index: &'a Index) {
        self.shared = Some((catalog, index));
    }

    /// Also counts what differs from the merge base with `reference`.
    pub fn since(&mut self, reference: Option<&str>) -> Result<()> {
        let Some(reference) = reference else { return Ok(()) };
        for (name, source) in git::changed_since(self.project, reference)? {
            let old = source.filter(|_| path::is_ruby(&name)).map(|source| parallel::run(|| Outline::of(&source)));
            if !self.project.config.ignore.covers(&name) {
                self.forced.push((name, old.map(Arc::new)));
            }
        }
        Ok(())
    }

    pub fn tree(&self) -> &'a Tree {
        self.tree
    }

    fn catalog(&self) -> &Catalog {
        self.shared.map_or_else(|| self.catalog.get_or_init(|| Catalog::open(&self.project.store)), |shared| shared.0)
    }

    /// Made only when an edit needs it. It uses a pool of its own: a worker that waited on this one could be handed
    /// another layer that also needs the index, and would then wait for itself.
    fn index(&self) -> &Index {
        let build = || {
            let catalog = self.catalog();
            let built = std::thread::scope(|scope| scope.spawn(|| catalog.index(self.project, self.tree)).join());
            built.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        self.shared.map_or_else(|| self.index.get_or_init(build), |shared| shared.1)
    }

    pub fn select(&self) -> Selection {
        let (layers, warnings) = self.judge();
        Selection::new(self.project, self.tree, &layers, warnings)
    }

    /// Every usable layer, newest first, and a warning for each that is not.
    pub fn judge(&self) -> (Vec<Judged>, Vec<String>) {
        let wanted = [Section::Snapshot, Section::Names, Section::Keys, Section::Outputs, Section::Records];
        self.project.environment();
        let (results, mut faults) = parallel::run(|| {
            let contents = self.project.store.layers(&wanted);
            let diff = |stored: &Stored| stored.layer.snapshot.changes_to(&self.tree.snapshot);
            let changes: Vec<_> = contents.layers.par_iter().map(diff).collect();
            let knowledge = Knowledge::new(&contents.layers, &changes, &self.forced);
            let layers = contents.layers.into_par_iter().zip(changes);
            (
                layers.map(|(stored, changes)| self.judge_layer(stored, &changes, &knowledge)).collect::<Vec<_>>(),
                contents.faults,
            )
        });
        let layers = results.into_iter().filter_map(|result| result.map_err(|fault| faults.push(fault)).ok()).collect();
        let warn = |(path, fault): &(std::path::PathBuf, Fault)| {
            let name = path.strip_prefix(&self.project.root).unwrap_or(path).display();
            format!("{name} {fault}, so the tests that it vouched for will run")
        };
        (layers, faults.iter().map(warn).collect())
    }

    fn judge_layer(
        &self,
        mut stored: Stored,
        changes: &[Change],
        knowledge: &Knowledge,
    ) -> std::result::Result<Judged, (std::path::PathBuf, Fault)> {
        let void = self.mismatch(&stored);
        let mut weigh = || {
            if !changes.is_empty() || !self.forced.is_empty() {
                stored.read(&[Section::Edges, Section::Foreign])?;
            }
            let seeds = changes::seeds(self, &stored.layer, changes, knowledge);
            if seeds.is_empty() {
                return Ok((Taint::default(), Vec::new()));
            }
            stored.read(&[Section::Edges, Section::Sets])?;
            let layer = &stored.layer;
            let (taint, mut hits) = (Taint::spread(layer, seeds), Vec::new());
            let sizes = (layer.records.len(), layer.keys.len());
            sets::each(
                &layer.sets,
                sizes,
                |node| taint.cause(node).is_some(),
                |_, set| hits.push(set.first().copied()),
            )
            .ok_or(Fault::Damaged)?;
            Ok((taint, hits))
        };
        match if void.is_some() { Ok(Default::default()) } else { weigh() } {
            Ok((taint, hits)) => Ok(Judged { stored, void, taint, hits }),
            Err(fault) => Err((stored.path, fault)),
        }
    }

    /// Records count only in the environment that made them.
    fn mismatch(&self, stored: &Stored) -> Option<Cause> {
        let (then, now) = (&stored.layer.head.environment, self.project.environment());
        let part = now.keys().chain(then.keys()).find(|&part| then.get(part) != now.get(part))?;
        Some(format!("the environment changed: {part}").into())
    }
}
