//! The union of maps. Files are named uniquely or by their content, so it is mostly a copy of the missing ones.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    compact,
    forget::{Forgotten, MARKER},
    frame::Fault,
    layer::Section,
    pack::{self, PACK, Pack},
    store::{self, JOURNAL, LAYER, Store, Stored},
    trees::{self, TREE},
};
use crate::{
    digest::Digest,
    error::{Result, at},
};

/// The files whose format is known here. Any other is carried as it is.
const KNOWN: &[&str] = &[LAYER, JOURNAL, PACK, TREE];

#[derive(Debug, Default)]
pub struct Merged {
    /// How many layers were new to the map.
    pub layers: usize,
    /// The files that were left out.
    pub faults: Vec<(PathBuf, Fault)>,
}

/// Whether the folder holds a map, and so whether its other files are meant to be shared.
pub fn is_map(store: &Store) -> bool {
    store.all_files().iter().any(|path| store::has_extension(path, KNOWN) || store::has_extension(path, &[MARKER]))
}

/// Adds the sources to the map, and compacts it. The sources are only read.
pub fn merge(into: &Store, sources: &[Store]) -> Result<Merged> {
    compact::after(into, || {
        // Markers first: if this is killed, no revoked record may have arrived without its own.
        sources.iter().try_for_each(|source| copy_others(into, source))?;
        let mut union = Union::new(into);
        sources.iter().try_for_each(|source| union.add(source))?;
        Ok(union.merged)
    })
}

/// Of two files with one name, the longer is the later. The order of merging must not matter, even for equals.
fn copy_others(into: &Store, source: &Store) -> Result<()> {
    for path in source.all_files().iter().filter(|path| !store::has_extension(path, KNOWN)) {
        let new = match store::read(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            read => read.map_err(at(path))?,
        };
        let target = into.folder.join(name(path));
        if !store::read(&target).is_ok_and(|old| (old.len(), &old) >= (new.len(), &new)) {
            into.write(target, &new)?;
        }
    }
    Ok(())
}

fn name(path: &Path) -> &Path {
    path.file_name().map_or(path, Path::new)
}

struct Union<'a> {
    into: &'a Store,
    forgotten: Forgotten,
    /// How many records each layer has, by its name when sealed.
    records: FxHashMap<PathBuf, usize>,
    /// The files that a newer release wrote.
    reserved: FxHashSet<PathBuf>,
    packs: FxHashSet<PathBuf>,
    outlines: FxHashSet<Digest>,
    trees: FxHashSet<u64>,
    merged: Merged,
}

impl<'a> Union<'a> {
    fn new(into: &'a Store) -> Self {
        let (packs, contents) = (Pack::all(into), into.briefs());
        let sealed = |path: &Path| name(path).with_extension(LAYER);
        let newer = contents.faults.iter().filter(|(_, fault)| *fault == Fault::Newer);
        Self {
            into,
            forgotten: Forgotten::read(into),
            records: contents.layers.iter().map(|stored| (sealed(&stored.path), stored.layer.records.len())).collect(),
            reserved: newer.map(|(path, _)| sealed(path)).collect(),
            packs: packs.iter().map(|pack| name(&pack.path).into()).collect(),
            outlines: packs.iter().flat_map(Pack::entries).map(|(digest, _)| digest).collect(),
            trees: FxHashSet::default(),
            merged: Merged::default(),
        }
    }

    /// A layer is written after all that it refers to.
    fn add(&mut self, source: &Store) -> Result<()> {
        let contents = source.briefs();
        self.merged.faults.extend(contents.faults);
        source.files(&[PACK]).iter().try_for_each(|path| self.add_pack(path))?;
        contents.layers.into_iter().try_for_each(|stored| self.add_layer(source, stored))
    }

    fn add_pack(&mut self, path: &Path) -> Result<()> {
        if self.packs.contains(name(path)) {
            return Ok(());
        }
        match Pack::open(path) {
            Ok(pack) => {
                self.packs.insert(name(path).into());
                pack::write(self.into, &pack.outlines(|&digest| self.outlines.insert(digest)))?;
            }
            Err(fault) => self.merged.faults.push((path.into(), fault)),
        }
        Ok(())
    }

    /// Two copies of a layer differ if one was compacted, or was taken while it was a journal. The fuller one wins.
    fn add_layer(&mut self, source: &Store, mut stored: Stored) -> Result<()> {
        let (name, count) = (name(&stored.path).with_extension(LAYER), stored.layer.records.len());
        let known = self.records.get(&name).copied();
        let is_revoked = self.forgotten.contains(&stored.layer.head.run);
        if is_revoked || self.reserved.contains(&name) || count <= known.unwrap_or(0) {
            return Ok(());
        }
        if !stored.is_sealed() {
            // It may end with sets and titles whose record was never written.
            if let Err(fault) = stored.read(&Section::ALL).and_then(|()| stored.layer.retain(&vec![true; count])) {
                self.merged.faults.push((stored.path, fault));
                return Ok(());
            }
            self.into.write_layer(&name, &stored.layer)?;
        } else {
            let Ok(bytes) = stored.bytes() else {
                self.merged.faults.push((stored.path.clone(), Fault::Damaged));
                return Ok(());
            };
            stored.delta().map(|delta| self.add_tree(source, delta.base)).transpose()?;
            self.into.write(&name, &bytes)?;
        }
        self.records.insert(name, count);
        self.merged.layers += usize::from(known.is_none());
        Ok(())
    }

    fn add_tree(&mut self, source: &Store, base: u64) -> Result<()> {
        if !self.trees.insert(base) || trees::bytes(self.into, base).is_some() {
            return Ok(());
        }
        trees::bytes(source, base).map_or(Ok(()), |bytes| self.into.write(trees::name(base), &bytes))
    }
}
