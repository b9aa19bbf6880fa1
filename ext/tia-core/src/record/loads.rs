//! Loading a file: who inherits its top level, and who fails if the load does.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Recorder, Site, links};
use crate::{
    map::key::{Key, Kind},
    source::outline::{Role, Statement, TOP},
};

#[derive(Default)]
pub(super) struct Tables {
    /// For each loaded file, whether it was loaded on demand, so that only some runs would load it.
    lazy: FxHashMap<u32, bool>,
    /// Files that a test runs as scripts. What their top level writes is that test's doing, not the program's set-up.
    pub scripts: FxHashSet<u32>,
}

/// What the binding is to do with a compiled file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loaded {
    Elsewhere,
    /// Trace it under this number.
    Source(u32),
    /// It is the project's but has no outline: treat it as a string that was evaluated.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    /// Once for the process, as far as is known.
    Required,
    /// By a `load` in project code, which runs the file again each time.
    Repeated,
    /// Before tia, or with no event, so what its load did is unknown.
    Unseen,
}

impl Recorder {
    pub fn has_outline(&self, name: &str) -> bool {
        self.index.file(name).is_some()
    }

    fn real_name(&self, path: &Path) -> Option<String> {
        let real = if self.project.is_library(path) { return None } else { path.canonicalize().ok()? };
        self.project.relative(&real)
    }

    /// The project's name for a file that evaluated code claims to come from.
    pub fn project_file(&self, path: &Path) -> Option<String> {
        self.project.locate(path).filter(|_| path.is_file())
    }

    pub fn load(&mut self, path: &Path, manner: Manner, site: Option<Site>) -> Loaded {
        let (real, written) = (self.real_name(path), self.project_file(path));
        if let Some(link) = written.clone().filter(|written| Some(written) != real.as_ref()) {
            self.link(&self.graph.layer.key(self.root), &Key::new(Kind::File, link, 0));
        }
        let Some(name) = real.or(written).filter(|name| !self.project.config.ignore.covers(name)) else {
            return Loaded::Elsewhere;
        };
        if self.rails.is_schema(&name) {
            return Loaded::Elsewhere;
        }
        let private = manner == Manner::Repeated && self.is_testing();
        if self.is_output(&name) && self.is_testing() {
            return Loaded::Opaque;
        }
        let Some(file) = self.source(&name) else {
            let changed = self
                .tree
                .snapshot
                .digest(&name)
                .is_some_and(|old| self.tree.digest_now(&self.project, &name) != Some(old));
            let key = match changed {
                true => Key::new(Kind::Always, format!("{name} changed while the tests ran"), 0),
                false => Key::new(Kind::File, name.as_str(), 0),
            };
            self.inherit(&key, private, site);
            return Loaded::Opaque;
        };
        let is_test_file = self.project.config.is_test_file(&name);
        if !is_test_file || self.is_testing() {
            // A test that runs a test file needs all of it, new tests too.
            let kind = if manner == Manner::Unseen || (is_test_file && self.is_nested()) {
                Kind::Source
            } else {
                Kind::TopLevel
            };
            self.inherit(&Key::new(kind, name.as_str(), 0), private, site);
        }
        self.link_load(file, is_test_file, site);
        if private || self.is_nested() {
            self.loads.scripts.insert(file);
        } else {
            self.link_writes(file);
        }
        self.report_load(&name);
        Loaded::Source(file)
    }

    fn inherit(&mut self, key: &Key, private: bool, site: Option<Site>) {
        if private { self.depend(key, site) } else { self.link(&self.graph.layer.key(self.root), key) }
    }

    /// The file's number, if it is as the snapshot has it and parses.
    pub(super) fn source(&mut self, name: &str) -> Option<u32> {
        let digest =
            self.tree.snapshot.digest(name).filter(|&old| self.tree.digest_now(&self.project, name) == Some(old))?;
        let file = match self.index.file(name) {
            Some(file) => file,
            None => self.index.add(name.into(), self.catalog.read(&self.project, name, &digest)?),
        };
        self.index.outline(file).parsed.then_some(file)
    }

    /// A load that raises in boot stops every run. One on demand fails whichever test comes first.
    fn link_load(&mut self, file: u32, is_test_file: bool, site: Option<Site>) {
        let name = self.index.path(file).to_owned();
        let load = self.graph.node(Kind::Load, &name, 0);
        let lazy = match site {
            Some(site) => self.loads.lazy.get(&site.file) == Some(&true) || self.is_in_test_code(site),
            None => !self.window.frames().is_empty(),
        };
        self.loads.lazy.insert(file, lazy);
        match site {
            _ if self.is_nested() => self.graph.link(self.root, load),
            Some(site) => {
                let outer = self.graph.node(Kind::Load, self.index.path(site.file), 0);
                self.graph.link(outer, load);
            }
            None if lazy => self.touch(load, None),
            None => {}
        }
        if is_test_file || (site.is_none() && !lazy) {
            let loading = self.graph.node(Kind::Loading, if is_test_file { &name } else { "" }, 0);
            self.graph.link(loading, load);
        }
        let outline = self.index.outline(file).clone();
        let modules = outline.scopes.iter().skip(1).filter(|scope| !scope.wrapper).flat_map(|scope| &scope.modules);
        let constants = outline.units.iter().flat_map(|unit| &unit.facts.defines);
        let defined = modules.map(|name| (Kind::Body, name)).chain(constants.map(|name| (Kind::Constant, name)));
        for (kind, name) in defined.filter(|_| lazy) {
            let node = self.graph.node(kind, name, 0);
            self.graph.link(node, load);
        }
    }

    fn link_writes(&mut self, file: u32) {
        let outline = self.index.outline(file).clone();
        for (number, unit) in outline.numbered().filter(|(_, unit)| unit.is_load_time()) {
            for write in &unit.facts.writes {
                for target in self.index.targets(&outline, unit, write) {
                    self.link(&self.key_of(target), &Key::new(Kind::Writer, self.index.path(file), number.into()));
                }
            }
        }
    }

    /// Whether the load stands in this module's own body.
    pub fn is_loading(&self, module: &str, site: Option<Site>) -> bool {
        site.is_some_and(|site| {
            let outline = self.index.outline(site.file);
            let mut units = outline.loading_at(site.line).into_iter().map(|unit| &outline.units[unit as usize]);
            units.any(|unit| outline.scope_of(unit).modules.iter().any(|name| name == module))
        })
    }

    fn is_in_test_code(&self, site: Site) -> bool {
        self.project.config.is_test_file(self.index.path(site.file)) && !self.is_requiring(site)
    }

    fn is_requiring(&self, site: Site) -> bool {
        let outline = self.index.outline(site.file);
        let mut units = outline.loading_at(site.line).into_iter().map(|unit| &outline.units[unit as usize]);
        units.all(|unit| unit.scope == TOP && unit.facts.requires)
    }

    /// Whether events at this place are boot, as opposed to a test's or a module's.
    pub(super) fn is_booting(&self, site: Option<Site>) -> bool {
        let Some(site) = site else { return self.window.frames().is_empty() && !self.is_nested() };
        let outline = self.index.outline(site.file);
        let mut units = outline.loading_at(site.line).into_iter().map(|unit| &outline.units[unit as usize]);
        let plain =
            units.all(|unit| unit.scope == TOP && !matches!(unit.role, Role::Statement(Statement::Constant { .. })));
        plain && !self.is_in_test_code(site)
    }

    pub(super) fn find_owners(&mut self, site: Site) {
        if self.owners.contains_key(&site) {
            return;
        }
        let units = self.index.outline(site.file).loading_at(site.line);
        // Only the first test file to require a library sees it load.
        let for_all = units.is_empty()
            || (self.project.config.is_test_file(self.index.path(site.file)) && self.is_requiring(site));
        let owners = match for_all {
            true => vec![self.root],
            false => units
                .into_iter()
                .map(|unit| links::unit_node(&mut self.graph, &self.index, (site.file, unit)))
                .collect(),
        };
        self.owners.insert(site, owners);
    }
}
