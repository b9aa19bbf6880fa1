//! What the repository says about its files and their history.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use git2::{DiffOptions, ObjectType, Repository, Tree};

use crate::{
    error::{Error, Result},
    project::Project,
};

type Answer<T> = std::result::Result<T, git2::Error>;

/// The id and the message of the commit that is checked out.
pub fn head(project: &Project) -> Option<(String, String)> {
    let repository = Repository::open(&project.boundary).ok()?;
    let commit = repository.head().ok()?.peel_to_commit().ok()?;
    Some((commit.id().to_string(), String::from_utf8_lossy(commit.message_bytes()).into_owned()))
}

/// The paths in the index of the repository that is checked out in `folder`.
pub(super) fn tracked(repository: &Repository, folder: &Path) -> Answer<Vec<Vec<u8>>> {
    match repository.index() {
        Ok(index) => Ok(index.iter().map(|entry| entry.path).collect()),
        Err(_) => ask_git(folder, &["ls-files", "-z"]),
    }
}

/// The files that differ between the working tree and its merge base with `reference`, each with its content there.
pub fn changed_since(project: &Project, reference: &str) -> Result<Vec<(String, Option<Vec<u8>>)>> {
    let changed = || {
        let repository = Repository::open(&project.boundary)?;
        let other = repository.revparse_single(reference)?.peel_to_commit()?.id();
        let base = repository.merge_base(repository.head()?.peel_to_commit()?.id(), other)?;
        changes(&repository, &project.boundary, Some(&repository.find_commit(base)?.tree()?))
    };
    let files =
        changed().map_err(|error| Error::Message(format!("cannot compare with {reference}: {}", error.message())))?;
    Ok(files.into_iter().filter_map(|(path, old)| Some((project.relative(&path)?, old))).collect())
}

/// A diff names a submodule as a whole, so this goes on inside it.
fn changes(repository: &Repository, folder: &Path, base: Option<&Tree>) -> Answer<Vec<(PathBuf, Option<Vec<u8>>)>> {
    let mut files = Vec::new();
    for name in differing(repository, folder, base)? {
        let name = Path::new(OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(&name)));
        let (path, old) = (folder.join(name), base.and_then(|tree| tree.get_path(name).ok()));
        if !path.is_symlink() && path.join(".git").exists() {
            let inner = Repository::open(&path)?;
            let commit = old.filter(|entry| entry.kind() == Some(ObjectType::Commit));
            let base = commit.map(|entry| inner.find_commit(entry.id())?.tree()).transpose()?;
            files.extend(changes(&inner, &path, base.as_ref())?);
        } else {
            let blob = old.and_then(|entry| repository.find_blob(entry.id()).ok());
            files.push((path, blob.map(|blob| blob.content().to_vec())));
        }
    }
    Ok(files)
}

fn differing(repository: &Repository, folder: &Path, base: Option<&Tree>) -> Answer<Vec<Vec<u8>>> {
    if let (Err(_), Some(base)) = (repository.index(), base) {
        let edited = ask_git(folder, &["diff", "--name-only", "--no-renames", "-z", &base.id().to_string(), "--"])?;
        return Ok([edited, ask_git(folder, &["ls-files", "--others", "--exclude-standard", "-z"])?].concat());
    }
    let mut options = DiffOptions::new();
    options.include_untracked(true).recurse_untracked_dirs(true);
    let diff = repository.diff_tree_to_workdir_with_index(base, Some(&mut options))?;
    Ok(diff.deltas().filter_map(|delta| Some(delta.new_file().path_bytes()?.to_vec())).collect())
}

/// The paths that git lists. Only for a split or a sparse index, which libgit2 refuses to read.
fn ask_git(folder: &Path, arguments: &[&str]) -> Answer<Vec<Vec<u8>>> {
    let mut git = Command::new("git");
    git.args(arguments).current_dir(folder);
    // A hook sets these, perhaps for another repository. libgit2 does not heed them either.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(name);
    }
    let output = git.output().ok().filter(|output| output.status.success());
    let listing = output.ok_or_else(|| git2::Error::from_str("the index cannot be read"))?.stdout;
    Ok(listing.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(Vec::from).collect())
}
