//! Finds the project's files: everything on disk, with git deciding what is ignored.

use std::path::Path;

use super::ignore::Rules;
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
    found: Found,
}

pub fn walk(project: &Project) -> Found {
    // A project that its repository ignores as a whole gets no help from that repository.
    let rules = Rules::of(&project.boundary)
        .filter(|rules| project.root == project.boundary || !rules.ignores(&project.root, true));
    let mut walker = Walker { project, found: Found::default() };
    walker.enter(&project.root, "", rules.as_ref());
    walker.found.files.sort_unstable();
    walker.found.ignored_folders.sort_unstable();
    walker.found
}

impl Walker<'_> {
    fn enter(&mut self, folder: &Path, prefix: &str, rules: Option<&Rules>) {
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
                self.found.files.push((name, rules.is_some_and(|rules| rules.ignores(&path, false))));
            } else if !kind.is_dir() || self.project.is_library(&path) || is_gem_home(&path) {
                continue;
            } else if rules.map_or(SCRATCH.contains(&name.as_str()), |rules| rules.ignores(&path, true)) {
                self.found.ignored_folders.push(name);
            } else if !rules.is_some_and(|rules| rules.tracks_inside(&path)) && path.join(".git").exists() {
                // A submodule has an index and rules of its own, and the outer ones end here.
                self.enter(&path, &format!("{name}/"), Rules::of(&path).as_ref());
            } else {
                self.enter(&path, &format!("{name}/"), rules);
            }
        }
    }
}
