//! Remembers digests by file status, so that unchanged files are not read again.

use std::{
    os::unix::fs::MetadataExt,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use super::{IGNORED, Snapshot};
use crate::{digest::Digest, project::Project};

const FILE: &str = "tmp/stat";
/// The coarsest clock among common file systems.
const TICK_SECONDS: i64 = 2;

/// Includes the change time, which no tool can set back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stat {
    pub fn of(path: &Path) -> Self {
        path.metadata().or_else(|_| path.symlink_metadata()).map_or_else(
            |_| Self::default(),
            |data| Self {
                size: data.size(),
                inode: data.ino(),
                modified: (data.mtime(), data.mtime_nsec()),
                changed: (data.ctime(), data.ctime_nsec()),
            },
        )
    }

    /// A file changed just now could change again within the same tick.
    pub fn is_settled(&self) -> bool {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs() as i64);
        self.changed.0 + TICK_SECONDS < now
    }
}

pub struct Cache(Vec<(String, Stat, Digest)>);

impl Cache {
    pub fn load(project: &Project) -> Self {
        let bytes = std::fs::read(project.store.folder.join(FILE)).unwrap_or_default();
        Self(postcard::from_bytes(&bytes).unwrap_or_default())
    }

    pub fn get(&self, name: &str, stat: &Stat) -> Option<Digest> {
        let (_, known, digest) = &self.0[self.0.binary_search_by(|entry| entry.0.as_str().cmp(name)).ok()?];
        (known == stat).then_some(*digest)
    }

    pub fn save(project: &Project, snapshot: &Snapshot, stats: &[Stat]) {
        let entries = snapshot.0.iter().zip(stats).map(|((name, digest), stat)| (name, stat, digest));
        let settled: Vec<_> = entries.filter(|(_, stat, digest)| **digest != IGNORED && stat.is_settled()).collect();
        // Only speed is lost if this fails.
        let _ = postcard::to_stdvec(&settled).map(|bytes| project.store.write(FILE, &bytes));
    }
}
