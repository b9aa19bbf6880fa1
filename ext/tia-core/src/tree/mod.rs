//! The working tree as it is now.

pub mod git;
mod ignore;
pub mod observe;
mod stat;
mod walk;

use std::fs;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    digest::{self, Digest},
    parallel, path,
    project::Project,
};
use stat::Stat;

/// Stands for the content of a file that git ignores, which counts only when it is read.
pub const IGNORED: Digest = [0; 16];

/// An empty folder is listed as holding an ignored file of this name.
pub const NOTHING: &str = ".";

/// The project's files with their digests, sorted by path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Snapshot(pub Vec<(String, Digest)>);

/// A file that differs between two snapshots.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    pub path: String,
    pub old: Option<Digest>,
    pub new: Option<Digest>,
}

impl Snapshot {
    fn position(&self, path: &str) -> std::result::Result<usize, usize> {
        self.0.binary_search_by(|(name, _)| name.as_str().cmp(path))
    }

    /// The digest of a file that git does not ignore.
    pub fn digest(&self, path: &str) -> Option<Digest> {
        self.position(path).ok().map(|index| self.0[index].1).filter(|digest| *digest != IGNORED)
    }

    /// Ignored files and links count too.
    pub fn has_file(&self, path: &str) -> bool {
        self.position(path).is_ok()
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        let prefix = format!("{folder}/");
        let (Ok(index) | Err(index)) = self.position(&prefix);
        self.0.get(index).is_some_and(|(name, _)| name.starts_with(&prefix))
    }

    pub fn changes_to(&self, now: &Self) -> Vec<Change> {
        let (mut old, mut new) = (self.0.iter().peekable(), now.0.iter().peekable());
        let mut changes = Vec::new();
        while let Some(path) = [old.peek(), new.peek()].into_iter().flatten().map(|&entry| &entry.0).min() {
            let before = old.next_if(|entry| entry.0 == *path).map(|entry| entry.1);
            let after = new.next_if(|entry| entry.0 == *path).map(|entry| entry.1);
            if before != after {
                changes.push(Change { path: path.clone(), old: before, new: after });
            }
        }
        changes
    }
}

pub struct Tree {
    pub snapshot: Snapshot,
    stats: Vec<Stat>,
    /// Sorted. Their contents are not in the snapshot.
    ignored_folders: Vec<String>,
}

impl Tree {
    pub fn scan(project: &Project) -> Self {
        let found = walk::walk(project);
        let cache = stat::Cache::load(project);
        let measure = |(name, ignored): &(String, bool)| {
            let path = project.root.join(path::decode(name));
            if *ignored {
                return (Stat::default(), IGNORED, false);
            }
            let stat = Stat::of(&path);
            match cache.get(name, &stat) {
                Some(digest) => (stat, digest, false),
                None => (stat, content(&path), stat.is_settled()),
            }
        };
        let measured: Vec<_> = parallel::run(|| found.files.par_iter().map(measure).collect());
        let files = found.files.into_iter().zip(&measured).map(|((name, _), entry)| (name, entry.1));
        let tree = Self {
            snapshot: Snapshot(files.collect()),
            stats: measured.iter().map(|entry| entry.0).collect(),
            ignored_folders: found.ignored_folders,
        };
        if measured.iter().any(|entry| entry.2) {
            stat::Cache::save(project, &tree.snapshot, &tree.stats);
        }
        tree
    }

    /// The file's digest at this moment, which may be later than the scan.
    pub fn digest_now(&self, project: &Project, name: &str) -> Option<Digest> {
        let path = project.absolute(name)?;
        let scanned = self.snapshot.position(name).ok().filter(|&index| self.stats[index] == Stat::of(&path));
        match scanned.map(|index| self.snapshot.0[index].1).filter(|digest| *digest != IGNORED) {
            Some(digest) => Some(digest),
            None => path.is_file().then(|| content(&path)),
        }
    }

    pub fn is_ignored_folder(&self, name: &str) -> bool {
        self.ignored_folders.binary_search_by(|other| other.as_str().cmp(name)).is_ok()
    }
}

/// A link to a folder, or to nothing, counts by where it points.
fn content(path: &std::path::Path) -> Digest {
    let digest = if path.is_file() {
        digest::of_file(path)
    } else {
        fs::read_link(path).map(|target| digest::of_bytes(target.as_os_str().as_encoded_bytes()))
    };
    digest.unwrap_or_else(|error| digest::of_bytes(error.to_string().as_bytes()))
}
