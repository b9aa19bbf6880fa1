//! Files of outlines, by the digest of their source. They are compressed in chunks, as most selections need only a few.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use super::{
    frame::{self, Fault, Frame},
    store::{self, Store},
};
use crate::{
    digest::{self, Digest},
    error::Result,
};

pub const PACK: &str = "pack";
const INDEX: u8 = 1;
const CHUNK: u8 = 2;
const CHUNK_BYTES: usize = 128 << 10;

/// Where an outline lies in its pack.
#[derive(Clone, Debug)]
pub struct Slot {
    chunk: usize,
    range: Range<usize>,
}

pub struct Pack {
    pub path: PathBuf,
    /// For each chunk, the digest and length of each outline.
    index: Vec<Vec<(Digest, u32)>>,
    chunks: Vec<(Frame<'static>, OnceLock<Option<Vec<u8>>>)>,
}

impl Pack {
    pub fn open(path: &Path) -> std::result::Result<Self, Fault> {
        let bytes = store::read(path).map_err(|_| Fault::Damaged)?;
        let mut frames = frame::frames(&bytes)?;
        let first = frames.next().filter(|frame| frame.tag() == INDEX).ok_or(Fault::Damaged)?;
        let index: Vec<_> = frame::decode(&first.payload()?)?;
        let chunks: Vec<_> = frames.map(|frame| (frame.into_owned(), OnceLock::new())).collect();
        if chunks.len() == index.len() { Ok(Self { path: path.into(), index, chunks }) } else { Err(Fault::Damaged) }
    }

    /// The packs of a store that can be read.
    pub fn all(store: &Store) -> Vec<Self> {
        store.files(&[PACK]).iter().filter_map(|path| Self::open(path).ok()).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = (Digest, Slot)> {
        self.index.iter().enumerate().flat_map(|(chunk, entries)| {
            let mut end = 0;
            entries.iter().map(move |&(digest, length)| {
                let start = end;
                end += length as usize;
                (digest, Slot { chunk, range: start..end })
            })
        })
    }

    pub fn get(&self, slot: &Slot) -> Option<&[u8]> {
        let (frame, unpacked) = &self.chunks[slot.chunk];
        unpacked.get_or_init(|| frame.payload().ok().map(Into::into)).as_ref()?.get(slot.range.clone())
    }

    /// The outlines that `wanted` accepts.
    pub fn outlines(&self, mut wanted: impl FnMut(&Digest) -> bool) -> Vec<(Digest, &[u8])> {
        let entries = self.entries().filter(|(digest, _)| wanted(digest));
        entries.filter_map(|(digest, slot)| Some((digest, self.get(&slot)?))).collect()
    }
}

/// Returns the path of the new pack, which depends only on what it holds; `None` if there is nothing to write.
pub fn write(store: &Store, outlines: &[(Digest, impl AsRef<[u8]>)]) -> Result<Option<PathBuf>> {
    if outlines.is_empty() {
        return Ok(None);
    }
    let (mut index, mut chunks) = (Vec::new(), Vec::new());
    let (mut entries, mut chunk) = (Vec::new(), Vec::new());
    for (number, (digest, outline)) in outlines.iter().enumerate() {
        entries.push((digest, outline.as_ref().len() as u32));
        chunk.extend_from_slice(outline.as_ref());
        if chunk.len() >= CHUNK_BYTES || number + 1 == outlines.len() {
            frame::put(&mut chunks, CHUNK, &std::mem::take(&mut chunk), true);
            index.push(std::mem::take(&mut entries));
        }
    }
    let mut bytes = frame::signature();
    frame::put(&mut bytes, INDEX, &frame::encode(&index), false);
    bytes.append(&mut chunks);
    let name = format!("{:016x}.{PACK}", digest::short(&bytes));
    store.write(&name, &bytes)?;
    Ok(Some(store.folder.join(name)))
}
