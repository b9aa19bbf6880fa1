//! Decides which tests to run.
//!
//! For each layer, [`changes`] and [`edits`] find the keys that no longer hold, and [`taint`] follows the graph from
//! them to the records; [`judge`] leads both through the map. [`selection`] then weighs each test's records.
//! A [`plan`] writes the result down, [`split`] deals it to shards, [`spares`] levels the workers, and [`tally`] counts
//! what a run made of it.

pub(crate) mod changes;
mod edits;
pub(crate) mod effects;
pub mod explain;
mod judge;
mod members;
pub mod plan;
mod seeds;
pub mod selection;
pub mod spares;
pub mod split;
mod standing;
pub(crate) mod taint;
pub mod tally;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

pub use judge::Judged;
pub use selection::Selection;

use crate::{
    error::Result,
    parallel, path,
    project::Project,
    source::{catalog::Catalog, index::Index, outline::Outline},
    tree::{Tree, git, observe::Observer},
};

/// So many cost as much as the whole index.
const MAX_EXCERPTS: usize = 32;

/// Why a record no longer holds, in words.
pub type Cause = Arc<str>;

pub struct Selector<'a> {
    project: &'a Project,
    tree: &'a Tree,
    observer: &'a Observer,
    shared: Option<(&'a Catalog, &'a Index)>,
    catalog: OnceLock<Catalog>,
    index: OnceLock<Index>,
    excerpts: Mutex<FxHashMap<String, Arc<OnceLock<Index>>>>,
    /// Files to count as changed whatever the map says, each with the outline to compare with.
    forced: Vec<(String, Option<Arc<Outline>>)>,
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
            excerpts: Mutex::default(),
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

    /// Answers a question about the uses of one name. Until an edit needs the whole index, that of the
    /// few files which mention the name will do.
    fn ask<T>(&self, name: &str, question: impl FnOnce(&Index) -> T) -> T {
        if let Some(index) = self.shared.map(|shared| shared.1).or(self.index.get()) {
            return question(index);
        }
        let mut excerpts = self.excerpts.lock().unwrap_or_else(PoisonError::into_inner);
        let cell = (excerpts.len() < MAX_EXCERPTS).then(|| excerpts.entry(name.into()).or_default().clone());
        drop(excerpts);
        let Some(cell) = cell else { return question(self.index()) };
        question(cell.get_or_init(|| self.catalog().index_mentioning(self.project, self.tree, name)))
    }

    pub fn select(&self) -> Selection {
        let (layers, warnings) = self.judge_briefly();
        Selection::new(self.project, self.tree, &layers, warnings)
    }
}
