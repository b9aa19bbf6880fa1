//! What the repository says about history.

use git2::{DiffOptions, Repository};

use crate::{
    error::{Error, Result},
    project::Project,
};

/// The id and the message of the commit that is checked out.
pub fn head(project: &Project) -> Option<(String, String)> {
    let repository = Repository::open(&project.boundary).ok()?;
    let commit = repository.head().ok()?.peel_to_commit().ok()?;
    Some((commit.id().to_string(), String::from_utf8_lossy(commit.message_bytes()).into_owned()))
}

/// The files that differ between the working tree and its merge base with `reference`, each with its content there.
pub fn changed_since(project: &Project, reference: &str) -> Result<Vec<(String, Option<Vec<u8>>)>> {
    let changed = || -> std::result::Result<_, git2::Error> {
        let repository = Repository::open(&project.boundary)?;
        let other = repository.revparse_single(reference)?.peel_to_commit()?.id();
        let base = repository.merge_base(repository.head()?.peel_to_commit()?.id(), other)?;
        let tree = repository.find_commit(base)?.tree()?;
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true);
        let diff = repository.diff_tree_to_workdir_with_index(Some(&tree), Some(&mut options))?;
        let files = diff.deltas().filter_map(|delta| {
            let name = project.relative(&project.boundary.join(delta.new_file().path()?))?;
            Some((name, repository.find_blob(delta.old_file().id()).ok().map(|blob| blob.content().to_vec())))
        });
        Ok(files.collect())
    };
    changed().map_err(|error| Error::Message(format!("cannot compare with {reference}: {}", error.message())))
}
