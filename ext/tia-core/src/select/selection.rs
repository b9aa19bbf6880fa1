//! Weighs each test's records. A test is skipped only if its latest run passed, some pass still holds, no
//! failure does, and it is not flaky.

pub mod findings;
mod flaky;
mod history;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub use flaky::Flaky;

use super::{Cause, Judged};
use crate::{
    map::key::Kind,
    project::Project,
    tree::{IGNORED, Tree},
};
use findings::Finding;
use history::{History, Scales};

/// A record: the number of its layer, and its own number there.
pub type RecordAt = (usize, usize);

#[derive(Clone, Debug)]
pub struct TestState {
    /// Why it must run; `None` if it is skipped.
    pub reason: Option<Cause>,
    pub micros: u64,
    /// The pass that it is skipped on, or else the record that explains the reason.
    pub record: RecordAt,
    /// It has both passed and failed on equal inputs, and is not yet trusted again.
    pub flaky: bool,
    /// Only records of this environment.
    history: History,
}

#[derive(Debug, Default)]
pub struct FileState {
    pub tests: FxHashMap<String, TestState>,
    /// The ids of its tests when it was last loaded.
    pub listed: Vec<String>,
    /// Why that list cannot be trusted.
    pub unlisted: Option<Cause>,
    pub listing: Option<RecordAt>,
}

#[derive(Debug, Default)]
pub struct Selection {
    /// The test files that exist.
    pub files: BTreeMap<String, FileState>,
    pub warnings: Vec<String>,
    everything: Option<Cause>,
    /// Why the suite may no longer load, although no test is affected.
    pub doubt: Option<Cause>,
    /// Pairs of files that must run in one process, because a test of one needs a test of the other.
    pub together: Vec<(String, String)>,
    findings: Vec<Finding>,
}

impl Selection {
    pub fn new(project: &Project, tree: &Tree, layers: &[Judged], warnings: Vec<String>) -> Self {
        let mut files = FxHashMap::<&str, FileState>::default();
        // Layers of another environment only supply durations and a reason.
        let (valid, void): (Vec<_>, Vec<_>) = layers.iter().enumerate().partition(|(_, judged)| judged.void.is_none());
        for &(number, judged) in valid.iter().chain(&void) {
            let layer = &judged.stored.layer;
            for (index, record) in layer.records.iter().enumerate().rev() {
                let file = files.entry(layer.name(record.file)).or_default();
                if record.id.is_empty() {
                    file.list(judged, (number, index));
                } else if let Some(test) = file.tests.get_mut(&record.id) {
                    test.add(judged, (number, index));
                } else {
                    file.tests.insert(record.id.clone(), TestState::new(judged, (number, index)));
                }
            }
        }
        let mut scales = Scales::new(layers);
        files.values_mut().flat_map(|file| file.tests.values_mut()).for_each(|test| scales.weigh(test));
        for (name, _) in
            tree.snapshot.0.iter().filter(|(name, digest)| *digest != IGNORED && project.config.is_test_file(name))
        {
            files.entry(name).or_default();
        }
        let exists = |name: &str| {
            tree.snapshot.digest(name).is_some() || project.absolute(name).is_some_and(|path| path.is_file())
        };
        let unknown: Cause = "its tests are not recorded yet".into();
        files.values_mut().filter(|file| file.listing.is_none()).for_each(|file| file.unlisted = Some(unknown.clone()));
        let newest = valid.first().or(void.first()).map(|entry| entry.1);
        let everything = match newest {
            None => Some("there is no map yet".into()),
            Some(judged) => judged.void.as_ref().or(judged.cause_of(Kind::Boot)).cloned(),
        };
        let mut selection = Self {
            files: files
                .into_iter()
                .filter(|(name, _)| exists(name))
                .map(|(name, file)| (name.to_owned(), file))
                .collect(),
            doubt: newest.and_then(|judged| judged.cause_of(Kind::Loading)).cloned(),
            everything,
            warnings,
            ..Self::default()
        };
        selection.heed_findings(project, tree, layers);
        selection
    }

    pub fn test(&self, file: &str, id: &str) -> Option<&TestState> {
        self.files.get(file)?.tests.get(id)
    }

    /// The ids of a file's tests, if they are known.
    pub fn listed(&self, file: &str) -> Option<&[String]> {
        self.files.get(file).filter(|file| file.unlisted.is_none()).map(|file| &file.listed[..])
    }

    /// The ids of a file's tests, if they are known and all are skipped.
    pub fn settled(&self, file: &str) -> Option<&[String]> {
        self.listed(file).filter(|_| self.files[file].reason().is_none())
    }

    /// The one cause that runs every test, if there is one.
    pub fn everything(&self) -> Option<Cause> {
        let all_run = || self.files.values().flat_map(|file| file.tests.values()).all(|test| test.reason.is_some());
        self.everything.clone().filter(|_| all_run())
    }
}

impl FileState {
    fn list(&mut self, judged: &Judged, at: RecordAt) {
        let cause = judged.cause(at.1);
        if self.listing.is_none() || (self.unlisted.is_some() && cause.is_none()) {
            (self.listing, self.unlisted) = (Some(at), cause.cloned());
            self.listed.clone_from(&judged.stored.layer.records[at.1].listed);
        }
    }

    /// Its tests as last listed, each with its state if it has ever run.
    pub fn known(&self) -> Vec<(&str, Option<&TestState>)> {
        if self.listing.is_some() {
            return self.listed.iter().map(|id| (id.as_str(), self.tests.get(id))).collect();
        }
        let mut tests: Vec<_> = self.tests.iter().map(|(id, test)| (id.as_str(), Some(test))).collect();
        tests.sort_unstable_by_key(|test| test.0);
        tests
    }

    /// Why the file must be run; `None` if it need not be.
    pub fn reason(&self) -> Option<Cause> {
        let of_test = |id: &String| self.tests.get(id).map_or_else(|| Some(NEW.into()), |test| test.reason.clone());
        self.unlisted.clone().or_else(|| self.listed.iter().find_map(of_test))
    }
}

pub const NEW: &str = "it has never run";

impl TestState {
    fn new(judged: &Judged, at: RecordAt) -> Self {
        let micros = judged.stored.layer.records[at.1].micros;
        let mut test = Self { reason: None, micros, record: at, flaky: false, history: History::default() };
        test.add(judged, at);
        test
    }

    /// Takes in an older record.
    fn add(&mut self, judged: &Judged, at: RecordAt) {
        if judged.void.is_none() {
            self.history.push(at);
        }
    }
}
