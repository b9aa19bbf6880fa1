//! Outlines by the digest of their file. The map keeps them, since the old file is gone when it is needed.

use std::{
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{index::Index, outline::Outline};
use crate::{
    digest::{self, Digest},
    error::Result,
    map::store::Store,
    parallel, path,
    project::Project,
    tree::{IGNORED, Tree},
};

struct Entry {
    pack: usize,
    range: Range<usize>,
    decoded: OnceLock<Option<Arc<Outline>>>,
}

#[derive(Default)]
pub struct Catalog {
    packs: Vec<Vec<u8>>,
    stored: FxHashMap<Digest, Entry>,
    /// Made by this process; `true` until saved.
    parsed: Mutex<FxHashMap<Digest, (Arc<Outline>, bool)>>,
}

impl Catalog {
    pub fn open(store: &Store) -> Self {
        let mut catalog =
            Self { packs: store.packs().into_iter().map(|(_, bytes)| bytes).collect(), ..Self::default() };
        for (pack, bytes) in catalog.packs.iter().enumerate() {
            for (digest, range) in entries(bytes) {
                catalog.stored.insert(digest, Entry { pack, range, decoded: OnceLock::new() });
            }
        }
        catalog
    }

    pub fn get(&self, digest: &Digest) -> Option<Arc<Outline>> {
        let stored = self.stored.get(digest).and_then(|entry| {
            let decode = || postcard::from_bytes(&self.packs[entry.pack][entry.range.clone()]).ok();
            entry.decoded.get_or_init(|| decode().filter(Outline::is_sound).map(Arc::new)).clone()
        });
        stored.or_else(|| Some(self.parsed.lock().ok()?.get(digest)?.0.clone()))
    }

    /// The outline of a file on disk; `None` if it no longer has this digest.
    pub fn read(&self, project: &Project, name: &str, digest: &Digest) -> Option<Arc<Outline>> {
        self.get(digest).or_else(|| {
            let source =
                std::fs::read(project.absolute(name)?).ok().filter(|bytes| digest::of_bytes(bytes) == *digest)?;
            let outline = Arc::new(parallel::run(|| Outline::of(&source)));
            self.parsed.lock().ok()?.insert(*digest, (outline.clone(), true));
            Some(outline)
        })
    }

    pub fn index(&self, project: &Project, tree: &Tree) -> Index {
        let sources = tree.snapshot.0.par_iter().filter(|(name, digest)| path::is_ruby(name) && *digest != IGNORED);
        let outlines = sources.filter_map(|(name, digest)| Some((name.clone(), self.read(project, name, digest)?)));
        Index::new(parallel::run(|| outlines.collect()))
    }

    pub fn save(&mut self, store: &Store) -> Result<()> {
        let mut pack = Vec::new();
        let parsed = self.parsed.get_mut().into_iter().flatten();
        for (digest, (outline, unsaved)) in parsed.filter(|(_, entry)| entry.1) {
            append(&mut pack, digest, &crate::map::frame::encode(&**outline));
            *unsaved = false;
        }
        if pack.is_empty() { Ok(()) } else { store.write_pack(&pack) }
    }
}

pub fn append(pack: &mut Vec<u8>, digest: &Digest, outline: &[u8]) {
    pack.extend(digest);
    pack.extend((outline.len() as u32).to_le_bytes());
    pack.extend(outline);
}

/// Where each outline lies in a pack.
pub fn entries(pack: &[u8]) -> impl Iterator<Item = (Digest, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (digest, rest) = pack.get(at..)?.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let length = rest.get(..u32::from_le_bytes(*length) as usize)?.len();
        let start = pack.len() - rest.len();
        at = start + length;
        Some((*digest, start..at))
    })
}
