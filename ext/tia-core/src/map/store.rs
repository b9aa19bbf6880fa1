//! The map's folder. Each process writes files of its own, so recording waits for nobody.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

pub use super::stored::Stored;
use super::{
    forget::Forgotten,
    frame::{self, Fault},
    layer::{Layer, Section, Written},
    trees,
};
use crate::{
    error::{Result, at},
    parallel,
};

pub const LAYER: &str = "layer";
pub const JOURNAL: &str = "journal";
pub const SCRATCH: &str = "tmp";
/// Nothing past this much of a file is read.
pub const MAX_FILE_BYTES: u64 = 512 << 20;

#[derive(Clone, Debug)]
pub struct Store {
    pub folder: PathBuf,
}

/// The layers of a store, newest first, and the files that could not be used.
#[derive(Default)]
pub struct Contents {
    pub layers: Vec<Stored>,
    pub faults: Vec<(PathBuf, Fault)>,
}

/// Reads a file of a map. A link could lead anywhere, so it counts as absent.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let data = Some(path.symlink_metadata()?).filter(fs::Metadata::is_file).ok_or(io::ErrorKind::NotFound)?;
    let mut bytes = Vec::with_capacity(data.len().min(MAX_FILE_BYTES) as usize);
    File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether a file of this name, at the top of the folder, is part of the map. A report is only made from it.
pub fn is_shared(name: &str) -> bool {
    let is_plain = !name.contains(|character: char| character.is_control() || "/\\\"".contains(character));
    is_plain
        && !name.is_empty()
        && !name.starts_with('.')
        && !name.eq_ignore_ascii_case(SCRATCH)
        && !name.ends_with(".html")
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|&wanted| path.extension() == Some(wanted.as_ref()))
}

/// A map may have been unpacked from an archive, with links that would send our writes elsewhere.
pub(super) fn remove_link(path: &Path) -> Result<()> {
    if path.is_symlink() { fs::remove_file(path).map_err(at(path)) } else { Ok(()) }
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Every file of the map, sorted.
    pub fn all_files(&self) -> Vec<PathBuf> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        let shared = files.filter(|entry| entry.file_name().to_str().is_some_and(is_shared));
        let mut paths: Vec<_> = shared.map(|entry| entry.path()).collect();
        paths.sort_unstable();
        paths
    }

    pub fn files(&self, extensions: &[&str]) -> Vec<PathBuf> {
        self.all_files().into_iter().filter(|path| has_extension(path, extensions)).collect()
    }

    /// Reads the head and the given sections of every layer, except those of forgotten runs.
    pub fn layers(&self, sections: &[Section]) -> Contents {
        let forgotten = Forgotten::read(self);
        self.open_layers(|stored| match forgotten.contains(&stored.layer.head.run) {
            true => Ok(false),
            false => stored.read(sections).map(|()| true),
        })
    }

    /// Like [`Self::layers`], with what [`Stored::read_brief`] reads.
    pub fn briefs(&self) -> Contents {
        let forgotten = Forgotten::read(self);
        self.open_layers(|stored| match forgotten.contains(&stored.layer.head.run) {
            true => Ok(false),
            false => stored.read_brief().map(|()| true),
        })
    }

    /// `prepare` reads more of each layer, and says whether to keep it.
    pub(super) fn open_layers(
        &self,
        prepare: impl Fn(&mut Stored) -> std::result::Result<bool, Fault> + Sync,
    ) -> Contents {
        let trees = trees::Cache::default();
        let open = |path: PathBuf| {
            // A journal gives way to its sealed layer, which may happen between the listing and the read.
            let sealed = path.with_extension(LAYER);
            let (bytes, path) =
                [&sealed, &path, &sealed].into_iter().find_map(|path| Some((read(path).ok()?, path)))?;
            if *path != sealed && bytes.len() < frame::signature().len() {
                return None;
            }
            let opened = Stored::open(self, &trees, path.clone(), bytes).and_then(|mut stored| {
                let has_begun = stored.is_sealed() || stored.layer.head != Default::default();
                Ok((has_begun && prepare(&mut stored)?).then(|| stored.released()))
            });
            opened.map_err(|fault| (path.clone(), fault)).transpose()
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
        contents.faults.dedup();
        contents
    }

    /// A folder for files that mean nothing on another machine.
    pub fn scratch(&self) -> Result<PathBuf> {
        let (scratch, ignore) = (self.folder.join(SCRATCH), self.folder.join(".gitignore"));
        [&scratch, &ignore].into_iter().try_for_each(|path| remove_link(path))?;
        fs::create_dir_all(&scratch).map_err(at(&self.folder))?;
        // It is empty if the disk was full.
        if !ignore.metadata().is_ok_and(|data| data.len() > 0) {
            fs::write(&ignore, "*\n").map_err(at(&ignore))?;
        }
        Ok(scratch)
    }

    /// Writes a finished layer under the stem of `name`.
    pub fn write_layer(&self, name: impl AsRef<Path>, layer: &Layer) -> Result<()> {
        let delta = trees::share(self, &layer.snapshot)?;
        self.write(name.as_ref().with_extension(LAYER), &layer.seal_on(delta.as_ref()))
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
        store.write_layer(&self.path, layer)?;
        // Compaction may have been quicker, where the file system has no locks.
        let _ = fs::remove_file(&self.path);
        Ok(())
    }
}
