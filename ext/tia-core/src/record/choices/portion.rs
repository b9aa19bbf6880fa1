//! Which test files are this process's to run: its share, give or take the spares.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::select::{
    spares::{Claimant, Spares},
    split::Share,
};

pub struct Portion {
    share: Share,
    spares: Spares,
    /// The spares that are claimed only as their turn comes.
    deferred: FxHashSet<String>,
    /// So that all tests of a file get one answer.
    claims: FxHashMap<String, bool>,
}

impl Portion {
    pub fn new(share: Share, spares: Spares) -> Self {
        Self { share, spares, deferred: FxHashSet::default(), claims: FxHashMap::default() }
    }

    /// Whether the deal gave it to this worker.
    pub fn owns(&self, file: &str) -> bool {
        self.share.owns(file)
    }

    pub fn is_spare(&self, file: &str) -> bool {
        self.spares.turn(file).is_some()
    }

    pub fn is_deferred(&self, file: &str) -> bool {
        self.deferred.contains(file)
    }

    /// Whether the runner should keep the file's tests. A spare that it does not defer is claimed for its owner, so
    /// that every process of every worker goes by one answer, whichever of them defer.
    pub fn admit(&mut self, file: &str) -> bool {
        match self.is_spare(file) {
            true => self.is_deferred(file) || self.claim(file, Claimant::Owner),
            false => self.owns(file),
        }
    }

    /// The runner offers to run the file last, and to claim it then. Returns its turn, if that is wanted.
    pub fn defer(&mut self, file: &str) -> Option<usize> {
        let turn = self.spares.turn(file).filter(|_| !self.claims.contains_key(file))?;
        self.deferred.insert(file.into());
        Some(turn)
    }

    /// Whether this worker has the spare. Where no claim can be made, the deal stands.
    pub fn claim(&mut self, file: &str, claimant: Claimant) -> bool {
        let claim = || self.spares.claim(file, claimant).unwrap_or_else(|| self.share.owns(file));
        *self.claims.entry(file.into()).or_insert_with(claim)
    }
}
