//! The container of every map file: a signature, then checksummed frames.

use std::borrow::Cow;

use serde::{Serialize, de::DeserializeOwned};

const MAGIC: &[u8; 6] = b"ruby-t";
pub const VERSION: u8 = 1;
/// No frame may unpack to more than this.
pub const MAX_FRAME_BYTES: usize = 256 << 20;
/// Nor to more than this many times its stored size, so a small file cannot ask for much memory.
pub const MAX_RATIO: usize = 64;
const COMPRESSED: u8 = 0x80;
/// A map is written once, then copied and read many times.
const LEVEL: i32 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("is damaged")]
    Damaged,
    #[error("was written by a newer ruby-tia")]
    Newer,
}

/// The version is followed by its complement, so that a flipped bit is not taken for a newer format.
pub fn signature() -> Vec<u8> {
    [&MAGIC[..], &[VERSION, !VERSION]].concat()
}

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    postcard::to_stdvec(value).expect("map types have known lengths")
}

pub fn decode<T: DeserializeOwned>(payload: &[u8]) -> Result<T, Fault> {
    postcard::from_bytes(payload).map_err(|_| Fault::Damaged)
}

pub fn put(out: &mut Vec<u8>, tag: u8, payload: &[u8], compress: bool) {
    let packed = compress.then(|| pack(payload)).flatten();
    let (tag, payload) = packed.as_deref().map_or((tag, payload), |packed| (tag | COMPRESSED, packed));
    out.push(tag);
    out.extend((payload.len() as u32).to_le_bytes());
    out.extend(checksum(tag, payload).to_le_bytes());
    out.extend(payload);
}

/// What compresses better than readers allow is padded.
fn pack(payload: &[u8]) -> Option<Vec<u8>> {
    let mut packed = zstd::bulk::compress(payload, LEVEL).ok().filter(|packed| packed.len() < payload.len())?;
    packed.resize(packed.len().max(payload.len().div_ceil(MAX_RATIO)), 0);
    Some(packed)
}

fn checksum(tag: u8, payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(tag.into());
    hasher.update(payload);
    hasher.finalize()
}

pub struct Frame<'a> {
    marked_tag: u8,
    stored: Cow<'a, [u8]>,
}

impl Frame<'_> {
    pub fn tag(&self) -> u8 {
        self.marked_tag & !COMPRESSED
    }

    pub fn payload(&self) -> Result<Cow<'_, [u8]>, Fault> {
        if self.marked_tag & COMPRESSED == 0 {
            return Ok(Cow::Borrowed(&self.stored));
        }
        let limit = MAX_FRAME_BYTES.min(self.stored.len().saturating_mul(MAX_RATIO));
        let size = zstd::zstd_safe::get_frame_content_size(&self.stored).ok().flatten();
        let size = size.filter(|&size| size <= limit as u64).ok_or(Fault::Damaged)?;
        let unpadded = zstd::zstd_safe::find_frame_compressed_size(&self.stored).ok();
        let packed = unpadded.and_then(|length| self.stored.get(..length)).ok_or(Fault::Damaged)?;
        zstd::bulk::decompress(packed, size as usize).map(Into::into).map_err(|_| Fault::Damaged)
    }

    pub fn into_owned(self) -> Frame<'static> {
        Frame { marked_tag: self.marked_tag, stored: self.stored.into_owned().into() }
    }
}

/// The frames up to the first one that is cut short or fails its checksum.
pub fn frames(bytes: &[u8]) -> Result<impl Iterator<Item = Frame<'_>>, Fault> {
    let (&[version, check], mut rest) =
        bytes.strip_prefix(MAGIC).and_then(|rest| rest.split_first_chunk()).ok_or(Fault::Damaged)?;
    if version != !check || version < VERSION {
        return Err(Fault::Damaged);
    }
    if version > VERSION {
        return Err(Fault::Newer);
    }
    Ok(std::iter::from_fn(move || {
        let (&marked_tag, tail) = rest.split_first()?;
        let (length, tail) = tail.split_first_chunk()?;
        let (sum, tail) = tail.split_first_chunk()?;
        let (stored, tail) = tail.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        rest = tail;
        let is_whole = checksum(marked_tag, stored) == u32::from_le_bytes(*sum);
        is_whole.then_some(Frame { marked_tag, stored: stored.into() })
    }))
}
