//! A layer as found on disk, decoded a section at a time.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    frame::{self, Fault},
    layer::{Layer, Section},
    store::{self, LAYER, Store},
    trees::{self, Delta},
};
use crate::tree::Snapshot;

/// A larger layer is not kept in memory between reads.
const MAX_HELD_BYTES: usize = 1 << 20;

enum Bytes {
    Held(Vec<u8>),
    /// The file's checksum, since compaction may put another in its place.
    OnDisk(u32),
}

impl Bytes {
    fn get(&self, path: &Path) -> Result<Cow<'_, [u8]>, Fault> {
        match self {
            Self::Held(bytes) => Ok(bytes.into()),
            Self::OnDisk(sum) => {
                let same = store::read(path).ok().filter(|bytes| crc32fast::hash(bytes) == *sum);
                same.map(Into::into).ok_or(Fault::Damaged)
            }
        }
    }
}

/// A layer with the sections read so far.
pub struct Stored {
    pub path: PathBuf,
    pub layer: Layer,
    bytes: Bytes,
    read: Vec<Section>,
    shared: Option<(Arc<Snapshot>, Delta)>,
    brief_names: Option<usize>,
    /// Once a read has failed, what the layer holds is not to be relied on.
    fault: Option<Fault>,
}

impl Stored {
    /// Reads the head, and finds the shared snapshot.
    pub(super) fn open(store: &Store, trees: &trees::Cache, path: PathBuf, bytes: Vec<u8>) -> Result<Self, Fault> {
        let early = frame::frames(&bytes)?.take(2).find(|frame| frame.tag() == Section::Delta as u8);
        let shared = match early.map(|frame| frame::decode::<Delta>(&frame.payload()?)).transpose()? {
            Some(delta) if !delta.is_sound() => return Err(Fault::Damaged),
            Some(delta) => Some((trees.get(store, delta.base)?, delta)),
            None => None,
        };
        let bytes = Bytes::Held(bytes);
        let mut stored =
            Self { path, layer: Layer::default(), bytes, read: Vec::new(), shared, brief_names: None, fault: None };
        stored.read(&[Section::Head])?;
        Ok(stored)
    }

    pub fn is_sealed(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == LAYER)
    }

    pub fn read(&mut self, sections: &[Section]) -> Result<(), Fault> {
        self.fault.map_or(Ok(()), Err)?;
        let new: Vec<_> = sections.iter().copied().filter(|section| !self.read.contains(section)).collect();
        if new.is_empty() {
            return Ok(());
        }
        if new.contains(&Section::Keys) {
            self.layer.keys.clear();
        }
        if let Some((base, delta)) = self.shared.as_ref().filter(|_| new.contains(&Section::Snapshot)) {
            delta.apply(base, &mut self.layer.snapshot);
        }
        let sealed = self.is_sealed();
        self.read.extend(&new);
        let result = self.bytes.get(&self.path).and_then(|bytes| self.layer.read(&bytes, sealed, &new));
        result.inspect_err(|&fault| self.fault = Some(fault))
    }

    pub(super) fn bytes(&self) -> Result<Cow<'_, [u8]>, Fault> {
        self.bytes.get(&self.path)
    }

    /// Lets go of a large file. A journal is kept, as it may grow.
    pub(super) fn released(mut self) -> Self {
        match &self.bytes {
            Bytes::Held(bytes) if self.is_sealed() && bytes.len() > MAX_HELD_BYTES => {
                self.bytes = Bytes::OnDisk(crc32fast::hash(bytes))
            }
            _ => {}
        }
        self
    }

    /// Reads the records and outputs, and of the keys only those that ask about something other than Ruby source.
    /// Until all keys are read, their numbers are not those that the edges and sets use.
    pub fn read_brief(&mut self) -> Result<(), Fault> {
        if !self.is_sealed() || self.read.contains(&Section::Names) {
            return self.read(&[Section::Names, Section::Keys, Section::Outputs, Section::Records]);
        }
        self.read(&[Section::BriefNames, Section::BriefKeys, Section::Outputs, Section::Records])?;
        self.brief_names = Some(self.layer.names.len());
        Ok(())
    }

    /// Frees all but the head, the records, their files' names and their titles. The rest can be read again.
    pub fn shed(&mut self) {
        let layer = &mut self.layer;
        (layer.snapshot, layer.keys, layer.edges, layer.foreign, layer.sightings, layer.sets) = Default::default();
        let mut gone =
            vec![Section::Snapshot, Section::Keys, Section::Edges, Section::Foreign, Section::Sightings, Section::Sets];
        if let Some(count) = self.brief_names {
            layer.names.truncate(count);
            layer.names.shrink_to_fit();
            gone.extend([Section::Names, Section::BriefKeys]);
        }
        self.read.retain(|section| !gone.contains(section));
    }

    /// Lets `work` see the snapshot without keeping it. `spare` saves making its strings anew for each layer.
    pub fn with_snapshot<T>(
        &mut self,
        spare: &mut Snapshot,
        work: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let Some((base, delta)) = self.shared.as_ref().filter(|_| !self.read.contains(&Section::Snapshot)) else {
            self.read(&[Section::Snapshot])?;
            return work(self);
        };
        delta.apply(base, spare);
        self.layer.snapshot = std::mem::take(spare);
        let result = work(self);
        *spare = std::mem::take(&mut self.layer.snapshot);
        result
    }

    /// `false` where that cannot be told at once.
    pub fn has_snapshot_of(&self, other: &Self) -> bool {
        self.delta().is_some() && self.delta() == other.delta()
    }

    pub(super) fn delta(&self) -> Option<&Delta> {
        self.shared.as_ref().map(|shared| &shared.1)
    }
}
