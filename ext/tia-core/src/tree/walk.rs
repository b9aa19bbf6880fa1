//! Finds the project's files: everything on disk, with git deciding what is ignored.

use std::{os::unix::ffi::OsStrExt, path::Path};

use git2::Repository;

use crate::{
    path,
    project::{Project, is_gem_home},
};

/// What counts as ignored where there is no repository to ask.
const SCRATCH: &[&str] = &["tmp", "log", "coverage", "node_modules", ".bundle"];

#[derive(Default)]
pub struct Found {
    /// Sorted; `true` marks an ignored file.
    pub files: Vec<(String, bool)>,
    pub ignored_folders: Vec<String>,
}

struct Walker<'a> {
    project: &'a Project,
    repository: Option<Repository>,
    /// Sorted, relative to the repository.
    tracked: Vec<Vec<u8>>,
    found: Found,
}

pub fn walk(project: &Project) -> Found {
    let repository = Repository::open(&project.boundary).ok();
    let index = repository.as_ref().and_then(|repository| repository.index().ok());
    let mut tracked: Vec<_> = index.iter().flat_map(|index| index.iter()).map(|entry| entry.path).collect();
    tracked.sort_unstable();
    // Without the index, an ignore rule could hide a tracked file.
    let repository = repository.filter(|_| index.is_some());
    let mut walker = Walker { project, repository, tracked, found: Found::default() };
    // A project that its repository ignores as a whole gets no help from that repository.
    if project.root != project.boundary && walker.is_ignored(&project.root, true) {
        walker.repository = None;
    }
    walker.enter(&project.root, "");
    walker.found.files.sort_unstable();
    walker.found.ignored_folders.sort_unstable();
    walker.found
}

impl Walker<'_> {
    fn enter(&mut self, folder: &Path, prefix: &str) {
        let mut entries = folder.read_dir().into_iter().flatten().flatten().peekable();
        if entries.peek().is_none() {
            self.found.files.push((format!("{prefix}{}", super::NOTHING), true));
        }
        for entry in entries {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            let name = format!("{prefix}{}", path::encode(entry.file_name().as_ref()));
            if entry.file_name() == ".git" || self.project.config.ignore.covers(&name) {
                continue;
            }
            if kind.is_file() || kind.is_symlink() {
                let ignored = self.is_ignored(&path, false);
                self.found.files.push((name, ignored));
            } else if !kind.is_dir() || self.project.is_library(&path) || is_gem_home(&path) {
                continue;
            } else if self.is_ignored(&path, true) {
                self.found.ignored_folders.push(name);
            } else {
                self.enter(&path, &format!("{name}/"));
            }
        }
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let (Some(repository), Ok(inner)) = (&self.repository, path.strip_prefix(&self.project.boundary)) else {
            return is_folder
                && path.parent() == Some(&self.project.root)
                && SCRATCH.iter().any(|name| path.ends_with(name));
        };
        let name = inner.as_os_str().as_bytes();
        if self.tracked.binary_search_by(|other| other.as_slice().cmp(name)).is_ok() {
            return false;
        }
        if is_folder {
            let prefix = [name, b"/"].concat();
            let next = self.tracked.partition_point(|other| *other < prefix);
            if self.tracked.get(next).is_some_and(|other| other.starts_with(&prefix)) {
                return false;
            }
        }
        repository.is_path_ignored(inner).unwrap_or(false)
    }
}
