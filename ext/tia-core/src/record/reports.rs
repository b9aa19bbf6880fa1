//! The file through which child processes tell their parent what they depend on.

use std::{
    fs::{self, File, OpenOptions},
    io::{Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use crate::{
    digest::Digest,
    map::{frame, key::Key},
};

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// A child with this pid is recording.
    Hello(u32),
    /// A child has started one more that should say hello.
    Expect,
    /// The child's unit numbers for this file are those of this content.
    Loaded(String, Digest),
    Link(Key, Key),
    Wrote(String),
    Sighted(Vec<u32>),
}

/// One write to a file opened for appending, so that children do not interleave.
pub fn send(path: &Path, reports: &[Report]) {
    let bytes: Vec<u8> = reports.iter().flat_map(frame::encode).collect();
    // The parent then misses a hello, or has already ended.
    let _ = OpenOptions::new().append(true).open(path).and_then(|mut file| file.write_all(&bytes));
}

fn marker(path: &Path) -> PathBuf {
    path.with_extension("testing")
}

/// Whether the process that reads this file was in a test when it last started a child.
pub fn is_testing(path: &Path) -> bool {
    marker(path).exists()
}

pub struct Inbox {
    pub path: PathBuf,
    read: u64,
    opened: bool,
}

impl Inbox {
    pub fn new(scratch: &Path) -> Self {
        let nanos = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos());
        Self { path: scratch.join(format!("{}-{nanos}.reports", std::process::id())), read: 0, opened: false }
    }

    /// Called before each child starts. A process that starts none leaves no file.
    pub fn open(&mut self, testing: bool) {
        self.opened = true;
        let _ = OpenOptions::new().append(true).create(true).open(&self.path);
        let _ = if testing { File::create(marker(&self.path)).map(drop) } else { fs::remove_file(marker(&self.path)) };
    }

    pub fn receive(&mut self) -> Vec<Report> {
        let mut bytes = Vec::new();
        if self.opened {
            let read =
                |mut file: File| file.seek(SeekFrom::Start(self.read)).and_then(|_| file.read_to_end(&mut bytes));
            let _ = File::open(&self.path).and_then(read);
        }
        let (mut rest, mut reports) = (&bytes[..], Vec::new());
        while let Ok((report, tail)) = postcard::take_from_bytes(rest) {
            reports.push(report);
            rest = tail;
        }
        self.read += (bytes.len() - rest.len()) as u64;
        reports
    }

    pub fn remove(&mut self) {
        if std::mem::take(&mut self.opened) {
            let _ = (fs::remove_file(&self.path), fs::remove_file(marker(&self.path)));
        }
    }
}
