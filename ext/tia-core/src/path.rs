//! Paths as the map stores them: text, relative to the project's root.

use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Component, Path, PathBuf},
};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Bytes that are not UTF-8 are kept, reversibly, as private-use characters.
const RAW_BYTE: u32 = 0x10_FF00;

pub fn encode(path: &Path) -> String {
    let mut text = String::with_capacity(path.as_os_str().len());
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(RAW_BYTE + u32::from(byte))));
    }
    text
}

pub fn decode(text: &str) -> PathBuf {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character).checked_sub(RAW_BYTE) {
            Some(byte) => bytes.push(byte as u8),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    OsString::from_vec(bytes).into()
}

/// Resolves `.` and `..` without asking the file system.
pub fn normalize(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}

/// The folder that holds `path`; empty for the root.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The folders above `path`, innermost first, without the root.
pub fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(end, _)| &path[..end])
}

/// A glob up to its first special character.
pub fn fixed_part(glob: &str) -> &str {
    &glob[..glob.find(['*', '?', '[', '{', '\\']).unwrap_or(glob.len())]
}

/// Whether a file is taken for Ruby source before anything has loaded it.
pub fn is_ruby(path: &str) -> bool {
    path.ends_with(".rb") || path.ends_with(".rake")
}

/// Globs over project paths. A glob that names a folder covers everything in it.
#[derive(Clone, Debug, Default)]
pub struct Globs(GlobSet);

impl Globs {
    pub fn new<S: AsRef<str>>(patterns: &[S]) -> Result<Self, globset::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = pattern.as_ref().trim_start_matches("./").trim_matches('/');
            set.add(GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build()?);
        }
        Ok(Self(set.build()?))
    }

    pub fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
    }

    pub fn covers(&self, path: &str) -> bool {
        !self.0.is_empty() && (self.matches(path) || folders(path).any(|folder| self.matches(folder)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_bytes_that_are_not_utf8() {
        let path = PathBuf::from(OsString::from_vec(b"caf\xe9/\xc3\xa9.rb".to_vec()));
        assert_eq!(decode(&encode(&path)), path);
    }

    #[test]
    fn a_folder_covers_its_files() {
        let globs = Globs::new(&["docs/", "*.md"]).unwrap();
        assert!(globs.covers("docs/a/b.txt") && globs.covers("README.md"));
        assert!(!globs.covers("lib/a.md"));
    }
}
