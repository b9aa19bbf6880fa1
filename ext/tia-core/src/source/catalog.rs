//! Outlines by the digest of their file. The map keeps them, since the old file is gone when it is needed.

use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{index::Index, outline::Outline};
use crate::{
    digest::{self, Digest},
    error::Result,
    map::{
        pack::{self, Pack, Slot},
        store::Store,
    },
    parallel, path,
    project::Project,
    tree::{IGNORED, Tree},
};

struct Entry {
    pack: usize,
    slot: Slot,
    decoded: OnceLock<Option<Arc<Outline>>>,
}

#[derive(Default)]
pub struct Catalog {
    packs: Vec<Pack>,
    stored: FxHashMap<Digest, Entry>,
    parsed: Mutex<Parsed>,
}

/// The outlines that this process made.
#[derive(Default)]
struct Parsed {
    outlines: FxHashMap<Digest, Arc<Outline>>,
    unsaved: Vec<(String, Digest)>,
}

fn is_source(name: &str, digest: &Digest) -> bool {
    path::is_ruby(name) && *digest != IGNORED
}

impl Catalog {
    pub fn open(store: &Store) -> Self {
        let (packs, mut stored) = (Pack::all(store), FxHashMap::default());
        for (pack, entries) in packs.iter().map(Pack::entries).enumerate() {
            stored.extend(entries.map(|(digest, slot)| (digest, Entry { pack, slot, decoded: OnceLock::new() })));
        }
        Self { packs, stored, parsed: Mutex::default() }
    }

    pub fn get(&self, digest: &Digest) -> Option<Arc<Outline>> {
        let stored = self.stored.get(digest).and_then(|entry| {
            let decode = || Outline::decode(self.packs[entry.pack].get(&entry.slot)?).map(Arc::new);
            entry.decoded.get_or_init(decode).clone()
        });
        stored.or_else(|| self.parsed.lock().ok()?.outlines.get(digest).cloned())
    }

    /// The outline of a file on disk; `None` if it no longer has this digest.
    pub fn read(&self, project: &Project, name: &str, digest: &Digest) -> Option<Arc<Outline>> {
        self.get(digest).or_else(|| {
            let source =
                std::fs::read(project.absolute(name)?).ok().filter(|bytes| digest::of_bytes(bytes) == *digest)?;
            let outline = Arc::new(parallel::run(|| Outline::of(&source)));
            let mut parsed = self.parsed.lock().ok()?;
            parsed.outlines.insert(*digest, outline.clone());
            parsed.unsaved.push((name.into(), *digest));
            Some(outline)
        })
    }

    pub fn index(&self, project: &Project, tree: &Tree) -> Index {
        let sources = tree.snapshot.0.par_iter().filter(|(name, digest)| is_source(name, digest));
        let outlines = sources.filter_map(|(name, digest)| Some((name.clone(), self.read(project, name, digest)?)));
        Index::new(parallel::run(|| outlines.collect()))
    }

    /// An index of the files whose outlines hold this text, which are found without decoding the others.
    pub fn index_mentioning(&self, project: &Project, tree: &Tree, text: &str) -> Index {
        let finder = memchr::memmem::Finder::new(text);
        let may_mention = |digest: &Digest| {
            let bytes = self.stored.get(digest).and_then(|entry| self.packs[entry.pack].get(&entry.slot));
            bytes.is_none_or(|bytes| finder.find(bytes).is_some())
        };
        let sources = tree.snapshot.0.iter().filter(|(name, digest)| is_source(name, digest) && may_mention(digest));
        Index::new(
            sources.filter_map(|(name, digest)| Some((name.clone(), self.read(project, name, digest)?))).collect(),
        )
    }

    pub fn save(&mut self, store: &Store) -> Result<()> {
        let Ok(Parsed { outlines, unsaved }) = self.parsed.get_mut() else { return Ok(()) };
        // In order, so that shards write the very same pack, and neighbours compress together.
        unsaved.sort_unstable();
        let encoded: Vec<_> = unsaved.drain(..).map(|(_, digest)| (digest, outlines[&digest].encode())).collect();
        pack::write(store, &encoded).map(drop)
    }
}
