//! A selection written down: what `tia select` prints, `tia run --plan` follows and `tia verify` checks.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt, path::Path};

use git2::Repository;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::split::{self, Shard, Share, Weights};
use crate::{
    digest,
    error::{Error, Result, at},
    path,
    project::{Environment, Project},
    select::{Cause, Judged},
    tree::{Tree, git},
};

/// Raised when a field is removed or changes its meaning.
pub const VERSION: u32 = 1;
const RUN_ALL: &str = "[tia all]";

#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    pub version: u32,
    pub selected: usize,
    pub skipped: usize,
    pub selected_seconds: f64,
    pub skipped_seconds: f64,
    pub estimated_seconds: f64,
    pub machines: usize,
    pub shards: Vec<String>,
    pub total_files: usize,
    pub everything: Option<String>,
    pub warnings: Vec<String>,
    pub files: Vec<File>,
    pub tests: Vec<Test>,
    pub skips: Vec<Skips>,
    pub together: Vec<(String, String)>,
    pub basis: Basis,
    pub share: Share,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub reason: String,
    pub seconds: f64,
    pub estimated_seconds: f64,
    pub listed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Test {
    pub file: String,
    pub id: String,
    pub title: String,
    pub reason: String,
    pub seconds: f64,
}

/// The tests of one file that a pass vouches for.
#[derive(Serialize, Deserialize)]
pub struct Skips {
    pub file: String,
    pub seconds: f64,
    pub ids: Vec<String>,
}

/// What the plan was made from. Digests are text, which tools such as `jq` pass on unharmed.
#[derive(Default, Serialize, Deserialize)]
pub struct Basis {
    pub commit: String,
    pub code: String,
    tree: String,
    pub environment: String,
    /// The time of the map's newest layer.
    pub map: u64,
}

impl Basis {
    pub fn new(project: &Project, tree: &Tree, layers: &[Judged]) -> Self {
        Self {
            commit: git::head(project).map(|(id, _)| id).unwrap_or_default(),
            code: split::code_digest(&tree.snapshot),
            tree: Self::tree(project, tree),
            environment: environment_digest(project.environment()),
            map: layers.iter().map(|judged| judged.stored.layer.head.time).max().unwrap_or_default(),
        }
    }

    /// A digest of the Ruby files and the files in git. A job's own litter, such as the plan, differs between machines.
    pub fn tree(project: &Project, tree: &Tree) -> String {
        let index = Repository::open(&project.boundary).and_then(|repository| repository.index()).ok();
        let tracked = |name: &str| {
            let (Some(index), Some(path)) = (&index, project.absolute(name)) else { return true };
            path.strip_prefix(&project.boundary).is_ok_and(|path| index.get_path(path, 0).is_some())
        };
        split::digest_of(&tree.snapshot, |name| path::is_ruby(name) || tracked(name))
    }
}

pub fn environment_digest(environment: &Environment) -> String {
    format!("{:016x}", digest::short(&serde_json::to_vec(environment).unwrap_or_default()))
}

/// Makes no record count if the user asked for every test, by an option or in the commit message.
pub fn force(project: &Project, layers: &mut [Judged], all: bool) {
    let cause: Cause = match all {
        true => "every test was asked for".into(),
        false if commit_asks_for_all(project) => format!("the commit message says {RUN_ALL}").into(),
        false => return,
    };
    layers.iter_mut().for_each(|judged| judged.void = Some(cause.clone()));
}

/// A CI service tests a pull request on a merge commit of its own making, so the merged commit counts too.
fn commit_asks_for_all(project: &Project) -> bool {
    let merged = || {
        let repository = Repository::open(&project.boundary).ok()?;
        let commit = repository.head().ok()?.peel_to_commit().ok()?.parent(1).ok()?;
        Some(String::from_utf8_lossy(commit.message_bytes()).into_owned())
    };
    let mut messages = git::head(project).map(|(_, message)| message).into_iter().chain(merged());
    messages.any(|message| message.to_lowercase().contains(RUN_ALL))
}

impl Plan {
    pub fn read(file: &Path) -> Result<Self> {
        let text = path::encode(OsStr::from_bytes(&fs::read(file).map_err(at(file))?).as_ref());
        let problem = match serde_json::from_str::<Self>(text.trim_start_matches('\u{feff}')) {
            Ok(plan) if plan.version == VERSION => return Ok(plan),
            Ok(plan) => format!("its version is {}", plan.version),
            Err(error) => error.to_string(),
        };
        Err(Error::Message(format!("{} is not a plan from `tia select --format json`: {problem}", file.display())))
    }

    pub fn weights(&self) -> Weights {
        self.files.iter().map(|file| (file.path.clone(), (file.estimated_seconds * 1e6).round() as u64)).collect()
    }

    pub fn share_of(&self, shard: Option<Shard>) -> Share {
        shard.into_iter().fold(self.share.clone(), |share, shard| share.narrow(shard, &self.weights(), &self.together))
    }

    /// Returns the orders, and a warning if the plan is for other files than these.
    pub fn orders(self, project: &Project, tree: &Tree, layers: &[Judged]) -> (Orders, Option<String>) {
        let here = Basis::new(project, tree, layers);
        let stale = [
            ("from other files", self.basis.tree != here.tree),
            ("in another environment", self.basis.environment != here.environment),
        ];
        let stale = stale
            .iter()
            .find(|(_, differs)| *differs)
            .map(|(what, _)| format!("the plan was made {what}, so tests that the map cannot vouch for run as well"));
        // The planner's own map also sees what no digest here does, such as a variable that only this job sets.
        let has_map = layers.iter().any(|judged| judged.stored.layer.head.time == self.basis.map);
        let skips = self.skips.into_iter().map(|skips| {
            let mean = (skips.seconds * 1e6) as u64 / skips.ids.len().max(1) as u64;
            (skips.file, (skips.ids.into_iter().collect(), mean))
        });
        let files = self.files.into_iter().map(|file| file.path).collect();
        (Orders { files, skips: skips.collect(), vouches: stale.is_none() && !has_map }, stale)
    }
}

/// A plan, as one test process consults it.
pub struct Orders {
    files: FxHashSet<String>,
    /// For each file, the ids and their mean duration.
    skips: FxHashMap<String, (FxHashSet<String>, u64)>,
    /// Whether the plan stands in for the map, which this machine lacks.
    pub vouches: bool,
}

impl Orders {
    pub fn has_file(&self, file: &str) -> bool {
        self.files.contains(file)
    }

    /// The microseconds saved, if the plan skips the test.
    pub fn skips(&self, file: &str, id: &str) -> Option<u64> {
        self.skips.get(file).filter(|(ids, _)| ids.contains(id)).map(|(_, mean)| *mean)
    }

    pub fn skipped_ids(&self, file: &str) -> Option<Vec<String>> {
        self.skips.get(file).map(|(ids, _)| ids.iter().cloned().collect())
    }

    /// A planned test runs even if a newer map has a pass for it.
    pub fn demands(&self, file: &str, id: &str) -> bool {
        self.has_file(file) && self.skips(file, id).is_none()
    }
}
