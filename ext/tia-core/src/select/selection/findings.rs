//! What `tia flaky --runs` found out. The map keeps only a test's newest records, so this has files of its own.

use std::{collections::BTreeMap, fmt, fs, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    digest,
    error::Result,
    map::store::{self, Store},
    tree::Tree,
};

const EXTENSION: &str = "flaky";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name {
    pub file: String,
    pub id: String,
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}[{}]", self.file, self.id)
    }
}

/// A test as it was named at the time. RSpec's ids are positions, so an edit to the file may give the id to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pinned {
    #[serde(flatten)]
    pub name: Name,
    version: Option<String>,
}

impl Pinned {
    pub fn new(name: Name, tree: &Tree) -> Self {
        Self { version: version(&name.file, tree), name }
    }

    /// Whether the id surely still means the same test.
    pub fn is_exact(&self, tree: &Tree) -> bool {
        self.version == version(&self.name.file, tree)
    }
}

fn version(file: &str, tree: &Tree) -> Option<String> {
    tree.snapshot.digest(file).map(|digest| format!("{:016x}", digest::shorten(&digest)))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub test: Pinned,
    pub title: String,
    /// Milliseconds since 1970.
    pub time: u64,
    pub runs: usize,
    pub failures: usize,
    pub cause: String,
    pub evidence: Vec<String>,
    pub command: Option<String>,
    /// The tests that must run before it.
    pub needs: Vec<Pinned>,
    /// It no longer holds. It stays so that a merge cannot bring it back.
    pub withdrawn: bool,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// The newest for each test.
    newest: BTreeMap<Name, Finding>,
    files: Vec<PathBuf>,
    pub unreadable: Vec<PathBuf>,
}

impl Findings {
    /// Merged maps leave several files.
    pub fn load(store: &Store) -> Self {
        let mut findings = Self { files: store.files(&[EXTENSION]), ..Self::default() };
        for path in findings.files.clone() {
            match store::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Vec<Finding>>(&bytes).ok()) {
                Some(list) => list.into_iter().for_each(|finding| findings.add(finding)),
                None => findings.unreadable.push(path),
            }
        }
        findings
    }

    pub fn add(&mut self, finding: Finding) {
        if self.newest.get(&finding.test.name).is_none_or(|known| known.time <= finding.time) {
            self.newest.insert(finding.test.name.clone(), finding);
        }
    }

    pub fn standing(&self) -> impl Iterator<Item = &Finding> {
        self.newest.values().filter(|finding| !finding.withdrawn)
    }

    /// Replaces the files that were read with one.
    pub fn save(&self, store: &Store) -> Result<()> {
        let bytes = serde_json::to_vec_pretty(&self.newest.values().collect::<Vec<_>>())?;
        let time = self.newest.values().map(|finding| finding.time).max().unwrap_or_default();
        let name = format!("{time}-{:016x}.{EXTENSION}", digest::short(&bytes));
        if !self.newest.is_empty() {
            store.write(&name, &bytes)?;
        }
        // Another process may have replaced them already.
        self.files.iter().filter(|path| !path.ends_with(&name)).for_each(|path| drop(fs::remove_file(path)));
        Ok(())
    }
}
