//! Snapshots that layers share. In a large project a snapshot outweighs the rest of most layers, and the snapshots of
//! one map differ in few files.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    frame::{self, Fault},
    store::{self, Store},
};
use crate::{
    digest::{self, Digest},
    error::Result,
    tree::Snapshot,
};

pub const TREE: &str = "tree";
const TAG: u8 = 1;
/// A smaller snapshot stays in its layer.
const MIN_FILES: usize = 256;
/// A snapshot that differs from every shared one in more than one file of this many is shared in its turn.
const FILES_PER_CHANGE: usize = 16;

/// A snapshot, as the changes to a shared one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Delta {
    /// The digest of the shared snapshot's file, which is also its name.
    pub base: u64,
    /// Sorted; `None` for a file that is gone.
    changes: Vec<(String, Option<Digest>)>,
}

impl Delta {
    pub fn is_sound(&self) -> bool {
        self.changes.is_sorted_by(|a, b| a.0 < b.0)
    }

    /// Overwrites `out`, reusing its strings.
    pub fn apply(&self, base: &Snapshot, out: &mut Snapshot) {
        let mut length = 0;
        let mut push = |name: &String, digest: Digest| {
            match out.0.get_mut(length) {
                Some(entry) => {
                    entry.0.clone_from(name);
                    entry.1 = digest;
                }
                None => out.0.push((name.clone(), digest)),
            }
            length += 1;
        };
        let mut rest = &base.0[..];
        for (name, digest) in &self.changes {
            let (before, after) = rest.split_at(rest.partition_point(|file| file.0 < *name));
            before.iter().for_each(|file| push(&file.0, file.1));
            digest.iter().for_each(|&digest| push(name, digest));
            rest = if after.first().is_some_and(|file| file.0 == *name) { &after[1..] } else { after };
        }
        rest.iter().for_each(|file| push(&file.0, file.1));
        out.0.truncate(length);
    }
}

pub fn name(base: u64) -> String {
    format!("{base:016x}.{TREE}")
}

/// The shared snapshots in a store.
pub fn list(store: &Store) -> Vec<(u64, PathBuf)> {
    let numbered = |path: PathBuf| Some((u64::from_str_radix(path.file_stem()?.to_str()?, 16).ok()?, path));
    store.files(&[TREE]).into_iter().filter_map(numbered).collect()
}

/// The file of a shared snapshot, if it is there and whole.
pub fn bytes(store: &Store, base: u64) -> Option<Vec<u8>> {
    store::read(&store.folder.join(name(base))).ok().filter(|bytes| digest::short(bytes) == base)
}

fn load(store: &Store, base: u64) -> std::result::Result<Snapshot, Fault> {
    let bytes = bytes(store, base).ok_or(Fault::Damaged)?;
    let snapshot: Snapshot = frame::decode(&frame::frames(&bytes)?.next().ok_or(Fault::Damaged)?.payload()?)?;
    if snapshot.0.is_sorted_by(|a, b| a.0 < b.0) { Ok(snapshot) } else { Err(Fault::Damaged) }
}

/// Describes the snapshot by the nearest shared one, after sharing it if none is near. `None` for a small one.
pub fn share(store: &Store, snapshot: &Snapshot) -> Result<Option<Delta>> {
    if snapshot.0.len() < MIN_FILES {
        return Ok(None);
    }
    let delta = |(base, _)| {
        let changes = load(store, base).ok()?.changes_to(snapshot);
        Some(Delta { base, changes: changes.into_iter().map(|change| (change.path, change.new)).collect() })
    };
    let nearest = list(store).into_iter().filter_map(delta).min_by_key(|delta| delta.changes.len());
    if let Some(near) = nearest.filter(|delta| delta.changes.len() * FILES_PER_CHANGE <= snapshot.0.len()) {
        return Ok(Some(near));
    }
    let mut bytes = frame::signature();
    frame::put(&mut bytes, TAG, &frame::encode(snapshot), true);
    let base = digest::short(&bytes);
    store.write(name(base), &bytes)?;
    Ok(Some(Delta { base, changes: Vec::new() }))
}

/// Loads each shared snapshot once.
#[derive(Default)]
pub struct Cache(Mutex<FxHashMap<u64, std::result::Result<Arc<Snapshot>, Fault>>>);

impl Cache {
    pub fn get(&self, store: &Store, base: u64) -> std::result::Result<Arc<Snapshot>, Fault> {
        let mut loaded = self.0.lock().map_err(|_| Fault::Damaged)?;
        loaded.entry(base).or_insert_with(|| load(store, base).map(Arc::new)).clone()
    }
}
