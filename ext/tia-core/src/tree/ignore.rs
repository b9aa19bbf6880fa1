//! What one repository ignores.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use git2::Repository;

use super::git;

pub struct Rules {
    repository: Repository,
    folder: PathBuf,
    /// Sorted, relative to the folder. libgit2 applies ignore rules to these too, and git does not.
    tracked: Vec<Vec<u8>>,
}

impl Rules {
    /// `None` without the index, since a rule could then hide a tracked file.
    pub fn of(folder: &Path) -> Option<Self> {
        let repository = Repository::open(folder).ok()?;
        let mut tracked = git::tracked(&repository, folder).ok()?;
        tracked.sort_unstable();
        Some(Self { repository, folder: folder.into(), tracked })
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let Ok(inner) = path.strip_prefix(&self.folder) else { return false };
        let is_tracked = self.tracked.binary_search_by(|name| name[..].cmp(inner.as_os_str().as_bytes())).is_ok();
        let is_kept = is_tracked || (is_folder && self.tracks_inside(path));
        !is_kept && self.repository.is_path_ignored(inner).unwrap_or(false)
    }

    pub fn tracks_inside(&self, folder: &Path) -> bool {
        let Ok(inner) = folder.strip_prefix(&self.folder) else { return false };
        let prefix = [inner.as_os_str().as_bytes(), b"/"].concat();
        let next = self.tracked.partition_point(|name| *name < prefix);
        self.tracked.get(next).is_some_and(|name| name.starts_with(&prefix))
    }
}
