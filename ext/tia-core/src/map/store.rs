//! The map's folder. Each process writes files of its own, so recording waits for nobody.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::{
    frame::{self, Fault},
    layer::{Layer, Section, Written},
};
use crate::{
    digest,
    error::{Result, at},
    parallel,
};

pub const LAYER: &str = "layer";
pub const JOURNAL: &str = "journal";
const PACK: &str = "pack";
const PACK_TAG: u8 = 1;

#[derive(Clone, Debug)]
pub struct Store {
    pub folder: PathBuf,
}

/// A layer as found on disk, with the sections read so far.
pub struct Stored {
    pub path: PathBuf,
    pub layer: Layer,
    bytes: Vec<u8>,
    read: Vec<Section>,
}

impl Stored {
    pub fn is_sealed(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == LAYER)
    }

    pub fn read(&mut self, sections: &[Section]) -> std::result::Result<(), Fault> {
        let new: Vec<_> = sections.iter().copied().filter(|section| !self.read.contains(section)).collect();
        self.read.extend(&new);
        let sealed = self.is_sealed();
        if new.is_empty() { Ok(()) } else { self.layer.read(&self.bytes, sealed, &new) }
    }
}

/// The layers of a store, newest first, and the files that could not be used.
#[derive(Default)]
pub struct Contents {
    pub layers: Vec<Stored>,
    pub faults: Vec<(PathBuf, Fault)>,
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    fn files(&self, extensions: &[&str]) -> Vec<PathBuf> {
        let all = self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        all.filter(|path| path.is_file() && extensions.iter().any(|&wanted| path.extension() == Some(wanted.as_ref())))
            .collect()
    }

    /// Reads the head and the given sections of every layer.
    pub fn layers(&self, sections: &[Section]) -> Contents {
        let open = |path: PathBuf| {
            // A journal gives way to its sealed layer, which may happen between the listing and the read.
            let sealed = path.with_extension(LAYER);
            let (bytes, path) =
                [&sealed, &path, &sealed].into_iter().find_map(|path| Some((fs::read(path).ok()?, path.clone())))?;
            let mut stored = Stored { path, layer: Layer::default(), bytes, read: Vec::new() };
            match stored.read(&[&[Section::Head], sections].concat()) {
                Ok(()) => Some(Ok(stored)),
                Err(Fault::Damaged) if !stored.is_sealed() && stored.bytes.len() < frame::signature().len() => None,
                Err(fault) => Some(Err((stored.path, fault))),
            }
        };
        let opened: Vec<_> = parallel::run(|| self.files(&[LAYER, JOURNAL]).into_par_iter().filter_map(open).collect());
        let mut contents = Contents::default();
        for result in opened {
            match result {
                Ok(stored) => contents.layers.push(stored),
                Err(fault) => contents.faults.push(fault),
            }
        }
        contents.layers.sort_by(|a, b| (b.layer.head.time, &b.path).cmp(&(a.layer.head.time, &a.path)));
        contents.layers.dedup_by(|a, b| a.path == b.path);
        contents.faults.sort_by(|a, b| a.0.cmp(&b.0));
        contents
    }

    /// The packs of outlines that can be read.
    pub fn packs(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let unpack = |path: PathBuf| {
            let bytes = fs::read(&path).ok()?;
            let payload = frame::frames(&bytes).ok()?.next()?.payload().ok()?.into_owned();
            Some((path, payload))
        };
        self.files(&[PACK]).into_iter().filter_map(unpack).collect()
    }

    pub fn pack_count(&self) -> usize {
        self.files(&[PACK]).len()
    }

    pub fn pack_name(pack: &[u8]) -> String {
        format!("{:016x}.{PACK}", digest::short(pack))
    }

    pub fn write_pack(&self, pack: &[u8]) -> Result<()> {
        let mut bytes = frame::signature();
        frame::put(&mut bytes, PACK_TAG, pack, true);
        self.write(&Self::pack_name(pack), &bytes)
    }

    /// A folder for files that mean nothing on another machine.
    pub fn scratch(&self) -> Result<PathBuf> {
        let (scratch, ignore) = (self.folder.join("tmp"), self.folder.join(".gitignore"));
        fs::create_dir_all(&scratch).map_err(at(&self.folder))?;
        if !ignore.exists() {
            fs::write(&ignore, "*\n").map_err(at(&ignore))?;
        }
        Ok(scratch)
    }

    /// Readers see the whole file or none of it.
    pub fn write(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let (scratch, path) = (self.scratch()?, self.folder.join(name));
        let write = || {
            let mut file =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(scratch)?;
            file.write_all(bytes)?;
            file.persist(&path).map(drop).map_err(|error| error.error)
        };
        write().map_err(at(&path))
    }

    /// Starts a journal under a name that no other process, on any machine, will choose.
    pub fn journal(&self, layer: &Layer) -> Result<Journal> {
        let create = |scratch: PathBuf| {
            let mut builder = tempfile::Builder::new();
            let prefix = format!("{}-", layer.head.time);
            let file = builder
                .prefix(&prefix)
                .rand_bytes(10)
                .permissions(fs::Permissions::from_mode(0o666))
                .tempfile_in(scratch)?;
            // The lock tells compaction that the writer is alive. A file system without locks only costs that.
            let _ = file.as_file().try_lock();
            let path = self.folder.join(file.path().file_name().unwrap_or_default()).with_extension(JOURNAL);
            let mut file = file.persist(&path).map_err(|error| error.error)?;
            file.write_all(&frame::signature())?;
            Ok(Journal { file, path, written: Written::default() })
        };
        create(self.scratch()?).map_err(at(&self.folder))
    }
}

/// A layer that is still growing. Whatever kills the process, the records appended so far survive.
pub struct Journal {
    file: File,
    path: PathBuf,
    written: Written,
}

impl Journal {
    pub fn append(&mut self, layer: &Layer) -> Result<()> {
        let mut bytes = Vec::new();
        layer.write(&mut bytes, &mut self.written, false);
        self.file.write_all(&bytes).map_err(at(&self.path))
    }

    pub fn seal(self, store: &Store, layer: &Layer) -> Result<()> {
        store.write(self.path.with_extension(LAYER), &layer.seal())?;
        fs::remove_file(&self.path).map_err(at(&self.path))
    }
}
