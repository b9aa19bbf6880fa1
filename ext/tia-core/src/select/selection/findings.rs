//! What `tia flaky --runs` found out. The map keeps only a test's newest records, so this is a file of its own.

use std::{fmt, fs, io::ErrorKind};

use serde::{Deserialize, Serialize};

use crate::{
    digest,
    error::{Error, Result, at},
    map::store::Store,
    tree::Tree,
};

const FILE: &str = "flaky.json";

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
}

pub fn load(store: &Store) -> Result<Vec<Finding>> {
    let path = store.folder.join(FILE);
    match fs::read(&path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Vec::new()),
        read => serde_json::from_slice(&read.map_err(at(&path))?)
            .map_err(|_| Error::Message(format!("{} is damaged", path.display()))),
    }
}

pub fn save(store: &Store, findings: &[Finding]) -> Result<()> {
    store.write(FILE, &serde_json::to_vec_pretty(findings)?)
}
