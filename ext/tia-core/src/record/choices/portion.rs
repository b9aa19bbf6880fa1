//! Which test files are this process's to run: its share, give or take the spares.

use rustc_hash::FxHashMap;

use crate::select::{spares::Spares, split::Share};

pub struct Portion {
    share: Share,
    spares: Spares,
    /// For each spare that was asked about, whether it waits for a claim. The first answer stands: a runner that has
    /// left out another worker's tests must not claim them afterwards.
    deferred: FxHashMap<String, bool>,
    /// So that all groups of a file get one answer.
    claims: FxHashMap<String, bool>,
}

impl Portion {
    pub fn new(share: Share, spares: Spares) -> Self {
        Self { share, spares, deferred: FxHashMap::default(), claims: FxHashMap::default() }
    }

    /// Whether the deal gave it to this process.
    pub fn owns(&self, file: &str) -> bool {
        self.share.owns(file)
    }

    pub fn is_spare(&self, file: &str) -> bool {
        self.spares.turn(file).is_some()
    }

    pub fn is_deferred(&self, file: &str) -> bool {
        self.deferred.get(file) == Some(&true)
    }

    pub fn may_run(&mut self, file: &str) -> bool {
        (self.is_spare(file) && *self.deferred.entry(file.into()).or_insert(false)) || self.owns(file)
    }

    /// The runner offers to run the file last, and to claim it then. Returns its turn, if that is wanted.
    pub fn defer(&mut self, file: &str) -> Option<usize> {
        self.spares.turn(file).filter(|_| *self.deferred.entry(file.into()).or_insert(true))
    }

    /// Where no claim can be made, the deal stands.
    pub fn claim(&mut self, file: &str) -> bool {
        let claim = || self.spares.claim(file).unwrap_or_else(|| self.share.owns(file));
        *self.claims.entry(file.into()).or_insert_with(claim)
    }
}
