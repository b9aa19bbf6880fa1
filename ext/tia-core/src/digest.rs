//! SHA-256, cut to the length that each use needs.

use std::{fs::File, io, path::Path};

use sha2::{Digest as _, Sha256};

/// The digest of a whole file.
pub type Digest = [u8; 16];

fn cut<const N: usize>(full: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| full[index])
}

pub fn of_bytes(bytes: &[u8]) -> Digest {
    cut(&Sha256::digest(bytes))
}

pub fn of_file(path: &Path) -> io::Result<Digest> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(cut(&hasher.finalize()))
}

pub fn shorten(digest: &Digest) -> u64 {
    u64::from_le_bytes(cut(digest))
}

/// A 64-bit digest, for things that are only ever compared with their own next version.
pub fn short(bytes: &[u8]) -> u64 {
    shorten(&of_bytes(bytes))
}
