//! The container of every map file: a signature, then checksummed frames.

use serde::Serialize;

const MAGIC: &[u8; 6] = b"ruby-t";
pub const VERSION: u16 = 1;
/// No frame may unpack to more than this.
pub const MAX_FRAME_BYTES: u64 = 1 << 30;
const COMPRESSED: u8 = 0x80;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("is damaged")]
    Damaged,
    #[error("was written by a newer ruby-tia")]
    Newer,
}

pub fn signature() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    postcard::to_stdvec(value).expect("map types have known lengths")
}

pub fn put(out: &mut Vec<u8>, tag: u8, payload: &[u8], compress: bool) {
    let packed = compress.then(|| zstd::bulk::compress(payload, 3).ok()).flatten();
    let (tag, payload) = packed.as_deref().map_or((tag, payload), |packed| (tag | COMPRESSED, packed));
    out.push(tag);
    out.extend((payload.len() as u32).to_le_bytes());
    out.extend(checksum(tag, payload).to_le_bytes());
    out.extend(payload);
}

fn checksum(tag: u8, payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(tag.into());
    hasher.update(payload);
    hasher.finalize()
}

pub struct Frame<'a> {
    marked_tag: u8,
    stored: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn tag(&self) -> u8 {
        self.marked_tag & !COMPRESSED
    }

    pub fn payload(&self) -> Result<std::borrow::Cow<'a, [u8]>, Fault> {
        if self.marked_tag & COMPRESSED == 0 {
            return Ok(self.stored.into());
        }
        let size = zstd::zstd_safe::get_frame_content_size(self.stored).ok().flatten();
        let size = size.filter(|&size| size <= MAX_FRAME_BYTES).ok_or(Fault::Damaged)?;
        zstd::bulk::decompress(self.stored, size as usize).map(Into::into).map_err(|_| Fault::Damaged)
    }
}

/// The frames up to the first one that is cut short or fails its checksum.
pub fn frames(bytes: &[u8]) -> Result<impl Iterator<Item = Frame<'_>>, Fault> {
    let (version, mut rest) =
        bytes.strip_prefix(MAGIC).and_then(|rest| rest.split_first_chunk()).ok_or(Fault::Damaged)?;
    match u16::from_le_bytes(*version) {
        VERSION => {}
        0 => return Err(Fault::Damaged),
        _ => return Err(Fault::Newer),
    }
    Ok(std::iter::from_fn(move || {
        let (&marked_tag, tail) = rest.split_first()?;
        let (length, tail) = tail.split_first_chunk()?;
        let (sum, tail) = tail.split_first_chunk()?;
        let (stored, tail) = tail.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        rest = tail;
        (checksum(marked_tag, stored) == u32::from_le_bytes(*sum)).then_some(Frame { marked_tag, stored })
    }))
}
