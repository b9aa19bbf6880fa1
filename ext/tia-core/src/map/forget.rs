//! Revoked runs. Each leaves a marker that travels with the map, so that a merge cannot bring its records back.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::{
    compact,
    layer::{Layer, Outcome},
    store::Store,
};
use crate::{
    digest,
    error::{Error, Result},
};

pub const MARKER: &str = "forgotten";
const MIN_COMMIT_DIGITS: usize = 7;

/// A marker's name says all, so no damage to it can undo the revocation.
fn marker(run: &str) -> String {
    format!("{:016x}.{MARKER}", digest::short(run.as_bytes()))
}

pub struct Forgotten(FxHashSet<String>);

impl Forgotten {
    pub fn read(store: &Store) -> Self {
        Self(store.files(&[MARKER]).iter().filter_map(|path| Some(path.file_name()?.to_str()?.into())).collect())
    }

    pub fn contains(&self, run: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&marker(run))
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Run {
    pub id: String,
    pub commit: String,
    pub job: String,
    /// Milliseconds since 1970.
    pub time: u64,
    pub passed: usize,
    pub failed: usize,
}

impl Run {
    fn add(&mut self, layer: &Layer) {
        let head = layer.head.clone();
        (self.id, self.commit, self.job, self.time) = (head.run, head.commit, head.job, head.time);
        let tests = layer.records.iter().filter(|record| !record.id.is_empty());
        self.passed += tests.clone().filter(|record| record.outcome == Outcome::Passed).count();
        self.failed += tests.filter(|record| record.outcome == Outcome::Failed).count();
    }

    fn is_called(&self, name: &str) -> bool {
        let by_commit = name.len() >= MIN_COMMIT_DIGITS && self.commit.starts_with(name);
        !name.is_empty() && (self.id == name || self.job == name || by_commit)
    }
}

/// The runs that the map has records of, newest first.
pub fn runs(store: &Store) -> Vec<Run> {
    let mut runs = BTreeMap::<_, Run>::new();
    for stored in store.briefs().layers {
        runs.entry(stored.layer.head.run.clone()).or_default().add(&stored.layer);
    }
    let mut runs: Vec<_> = runs.into_values().collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.time));
    runs
}

/// Revokes the runs with these ids, CI jobs or commits, and returns them. A name that matches nothing revokes none.
pub fn forget(store: &Store, names: &[String]) -> Result<Vec<Run>> {
    let (mut runs, forgotten) = (runs(store), Forgotten::read(store));
    let is_known = |name: &&String| forgotten.contains(name) || runs.iter().any(|run| run.is_called(name));
    if let Some(name) = names.iter().find(|name| !is_known(name)) {
        return Err(Error::Message(format!("the map has no run, CI job or commit {name:?}; see `tia forget --list`")));
    }
    runs.retain(|run| names.iter().any(|name| run.is_called(name)));
    let mark = |run: &Run| store.write(marker(&run.id), format!("{}\n", run.id).as_bytes());
    compact::after(store, || runs.iter().try_for_each(mark))?;
    Ok(runs)
}
