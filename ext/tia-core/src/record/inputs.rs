//! Inputs beyond Ruby code: files, listings and environment variables.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Recorder, Site};
use crate::{
    config,
    map::key::{Key, Kind, Node, SEPARATOR},
    path,
    tree::{IGNORED, observe},
};

/// Each can alter any test with no test reading it.
const SETTINGS: &[&str] = &[
    config::FILE,
    "Gemfile",
    "gems.rb",
    "Rakefile",
    ".rspec",
    ".rspec-local",
    ".rspec_parallel",
    ".ruby-version",
    ".tool-versions",
];
const MAX_IGNORED_FILES: usize = 200;
const MAX_IGNORED_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Tables {
    outputs: FxHashSet<String>,
    /// Files outside the snapshot, which have no status to vouch for them and would be hashed at each read.
    unlisted: FxHashMap<String, Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Asks whether it is there, or for its status.
    Check,
    /// Lists a folder.
    List,
    /// The path is a glob.
    Glob,
    /// Replaces, makes or removes it.
    Write,
    /// Writes and keeps what was there.
    Update,
}

/// Who made an access.
#[derive(Debug, Default)]
pub struct Reader {
    /// The nearest method of the project.
    pub label: String,
    /// Its accesses are known not to matter.
    pub ignored: bool,
}

impl Recorder {
    pub(super) fn depend_on_settings(&mut self) {
        for name in SETTINGS.iter().map(|&name| name.to_owned()).chain(self.project.lockfiles()) {
            if !self.project.config.ignore.covers(&name) && !self.is_nested() {
                self.link(&Key::new(Kind::Boot, "", 0), &Key::new(Kind::File, name, 0));
            }
        }
    }

    /// The project's name for a path, if accesses to it are of interest.
    pub fn input_name(&self, path: &Path) -> Option<String> {
        self.project.locate(path).filter(|name| !self.project.config.ignore.covers(name))
    }

    pub(super) fn is_output(&self, name: &str) -> bool {
        let outputs = &self.inputs.outputs;
        let in_new_folder = |folder| outputs.contains(folder) && !self.tree.snapshot.has_folder(folder);
        outputs.contains(name) || path::folders(name).any(in_new_folder)
    }

    pub(super) fn add_output(&mut self, name: &str) {
        if !self.is_output(name) {
            self.inputs.outputs.insert(name.into());
            self.graph.layer.outputs.push(name.into());
            self.report_promptly();
        }
    }

    pub fn access(&mut self, access: Access, name: &str, reader: &Reader, site: Option<Site>) {
        match access {
            Access::Write => self.add_output(name),
            Access::Update => {
                if self.tree.snapshot.digest(name).is_some() {
                    self.read(name, reader, site);
                }
                self.add_output(name);
            }
            _ if (self.is_output(name) && !self.is_as_committed(name))
                || (self.rails.is_schema(name) && !self.is_in_test_itself()) => {}
            Access::Read if reader.ignored => drop(self.graph.node(Kind::Claim, &globset::escape(name), 0)),
            _ if reader.ignored => {}
            Access::Read => self.read(name, reader, site),
            Access::Check => self.check(name, site),
            Access::List if name.is_empty() => self.listing("*", site),
            Access::List => self.listing(&format!("{}/*", globset::escape(name)), site),
            Access::Glob => self.listing(name, site),
        }
    }

    /// A test may rewrite a tracked file and put it back.
    fn is_as_committed(&self, name: &str) -> bool {
        self.tree.snapshot.digest(name).is_some_and(|digest| self.tree.digest_now(&self.project, name) == Some(digest))
    }

    fn read(&mut self, name: &str, reader: &Reader, site: Option<Site>) {
        let content = match self.inputs.unlisted.get(name) {
            Some(&node) => node,
            None => self.node(&Key::new(Kind::File, name, 0)),
        };
        if self.tree.snapshot.digest(name).is_none() {
            self.inputs.unlisted.insert(name.into(), content);
        }
        let known = self.graph.layer.keys.len();
        let node = self.graph.node(Kind::Read, &format!("{name}{SEPARATOR}{}", reader.label), 0);
        self.graph.link(node, content);
        // The far end of a link is read too.
        let real = || self.project.relative(&self.project.absolute(name)?.canonicalize().ok()?);
        if let Some(real) = (node as usize >= known).then(real).flatten().filter(|real| real != name) {
            let target = self.node(&Key::new(Kind::File, real, 0));
            self.graph.link(node, target);
        }
        self.touch(node, site);
    }

    fn check(&mut self, name: &str, site: Option<Site>) {
        // Runners and loaders check each source file that they find.
        let finds_code = path::is_ruby(name) && self.tree.snapshot.digest(name).is_some() && self.is_booting(site);
        if !finds_code && !name.is_empty() && !self.tree.is_ignored_folder(name) {
            self.depend(&Key::new(Kind::Entry, name, 0), site);
        }
    }

    fn listing(&mut self, glob: &str, site: Option<Site>) {
        let kind = if self.is_booting(site) { Kind::CodeListing } else { Kind::Listing };
        self.depend(&Key::new(kind, glob, 0), site);
        // The snapshot has nothing from inside an ignored folder or behind a link.
        let fixed = path::folder(path::fixed_part(glob));
        let is_unlisted = |folder: &str| self.tree.is_ignored_folder(folder) || self.tree.snapshot.has_file(folder);
        if kind == Kind::Listing
            && path::folders(&format!("{fixed}/")).any(is_unlisted)
            && !self.inputs.unlisted.contains_key(glob)
        {
            let node = self.node(&Key::new(Kind::Folder, glob, 0));
            let listing = self.graph.node(kind, glob, 0);
            self.graph.link(listing, node);
            self.inputs.unlisted.insert(glob.into(), node);
        }
    }

    /// Something outside Ruby wrote these while the tests ran: a database, a log, a cache.
    pub(super) fn find_unseen_outputs(&mut self) {
        let moved = |&(_, kind, name, id): &(Node, Kind, &str, u64)| {
            let unlisted = matches!(kind, Kind::File | Kind::Entry) && self.tree.snapshot.digest(name).is_none();
            unlisted
                && !SETTINGS.contains(&name)
                && self.observer.answer(&self.project, &self.tree, kind, name) != Some(id)
        };
        let names: Vec<_> = self.graph.layer.numbered_keys().filter(moved).map(|key| key.2.to_owned()).collect();
        names.iter().for_each(|name| self.add_output(name));
    }

    /// Whether a read of the variable counts, when project code makes it and when a gem makes it for project code.
    pub fn variable_counts(&self, name: &str) -> (bool, bool) {
        observe::variable_counts(&self.project, name)
    }

    /// What an unknown program may read beyond the snapshot.
    pub(super) fn link_ignored_files(&mut self, from: Node) {
        let is_small = |name: &&String| {
            self.project
                .absolute(name)
                .and_then(|path| path.metadata().ok())
                .is_some_and(|data| data.len() < MAX_IGNORED_BYTES)
        };
        let ignored = self.tree.snapshot.0.iter().filter(|file| file.1 == IGNORED).map(|file| &file.0);
        for name in ignored.filter(is_small).take(MAX_IGNORED_FILES).cloned().collect::<Vec<_>>() {
            let content = self.node(&Key::new(Kind::File, name, 0));
            self.graph.link(from, content);
        }
    }

    /// An input that the user declared: a path, a folder or a glob.
    pub fn declare(&mut self, pattern: &str, site: Option<Site>) {
        if let Some(name) = self.project.locate(&self.project.root.join(path::decode(pattern))) {
            // As a file it is followed even if git ignores it.
            self.depend(&Key::new(Kind::File, name.as_str(), 0), site);
            self.depend(&Key::new(Kind::Files, if name.is_empty() { "**" } else { &name }, 0), site);
        }
    }
}
