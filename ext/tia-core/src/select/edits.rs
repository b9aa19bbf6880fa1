//! What an edit to a Ruby file changes: units, the modules they belong to, and the names they define.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cause, Selector, changes::first_match, effects, members::Members, seeds::Seeds};
use crate::{
    map::{
        key::{Kind, Node},
        sighting::list_name,
    },
    path,
    source::{
        index::{Index, Placement, Target},
        outline::{self, Outline, Role, Statement, Timing, Unit},
    },
};

pub struct Edit<'a> {
    pub path: &'a str,
    pub old: Option<Arc<Outline>>,
    pub new: Option<Arc<Outline>>,
    /// The outline that the layer's unit numbers refer to. It is `old`, except for `--since`.
    pub recorded: Option<Arc<Outline>>,
}

struct Comparison<'a, 'b> {
    selector: &'a Selector<'a>,
    seeds: &'a mut Seeds<'b>,
    all: &'a [Edit<'a>],
    path: &'a str,
    old: &'a Outline,
    new: &'a Outline,
    numbers: FxHashMap<u64, u32>,
    is_test_file: bool,
    /// The layer's process loaded the file, or would now.
    in_play: bool,
}

pub fn apply(selector: &Selector, seeds: &mut Seeds, edits: &[Edit]) {
    let empty = Outline::default();
    for edit in edits {
        let (path, is_new) = (edit.path, seeds.layer.snapshot.digest(edit.path).is_none());
        let loaded = seeds.has_loaded(path);
        if loaded && edit.recorded.is_none() {
            seeds.everything(&format!("{path} changed, and the map has lost its old outline").into());
        }
        let is_test_file = selector.project.config.is_test_file(path);
        let in_play = loaded || (is_new && (is_test_file || would_be_loaded(seeds, path, edits)));
        let (old, new) = (edit.old.as_deref().unwrap_or(&empty), edit.new.as_deref().unwrap_or(&empty));
        if old.parsed != new.parsed || !new.parsed {
            let cause = format!("{path} {}", if is_new { "was added" } else { "was removed or does not parse" }).into();
            [Kind::Load, Kind::Loading, Kind::Source].into_iter().for_each(|kind| seeds.add(kind, path, 0, &cause));
            if in_play && !is_test_file && !new.parsed {
                seeds.add(Kind::Loading, "", 0, &cause);
            }
        }
        let numbers = edit
            .recorded
            .iter()
            .flat_map(|outline| outline.numbered())
            .map(|(number, unit)| (unit.id, number))
            .collect();
        Comparison { selector, seeds, all: edits, path, old, new, numbers, is_test_file, in_play }.compare();
    }
}

/// A new file is loaded if it lies where code is looked for, or if an edited file requires it.
fn would_be_loaded(seeds: &Seeds, path: &str, edits: &[Edit]) -> bool {
    let found = seeds.layer.numbered_keys().any(|(_, kind, name, _)| match kind {
        Kind::Load => path.ends_with(".rb") && path::folders(path).any(|folder| folder == path::folder(name)),
        Kind::CodeListing | Kind::Listing => first_match(name, &[path], false).is_some(),
        _ => false,
    });
    found
        || edits.iter().any(|edit| {
            edit.new.iter().flat_map(|new| new.requires()).any(|require| names_file(edit.path, require, path))
        })
}

/// Whether a require in `from` can mean the project file `path`.
fn names_file(from: &str, (relative, target): (bool, &str), path: &str) -> bool {
    let (target, stem) = (target.trim_end_matches(".rb"), path.trim_end_matches(".rb"));
    match relative {
        true => path::normalize(&path::decode(path::folder(from)).join(target)) == path::decode(stem),
        false => stem.strip_suffix(target).is_some_and(|rest| rest.is_empty() || rest.ends_with('/')),
    }
}

fn by_id(outline: &Outline) -> FxHashMap<u64, (u32, &Unit)> {
    outline.numbered().map(|(number, unit)| (unit.id, (number, unit))).collect()
}

fn defined_by<'a>(outline: &'a Outline, unit: &'a Unit) -> &'a [String] {
    if unit.role == Role::Header && !outline.scope_of(unit).singleton {
        &outline.scope_of(unit).modules
    } else {
        &unit.facts.defines
    }
}

impl<'a, 'b> Comparison<'a, 'b> {
    fn index(&self) -> &'a Index {
        self.selector.index()
    }

    /// Also notes that the file's code differs at all.
    fn cause(&mut self, outline: &Outline, unit: &Unit, event: &str) -> Cause {
        let cause = format!("{} {event} ({}:{})", outline.label(unit), self.path, unit.line).into();
        [Kind::Source, Kind::Loading].into_iter().for_each(|kind| self.seeds.add(kind, self.path, 0, &cause));
        cause
    }

    fn members(&self) -> Members<'_, 'b> {
        Members { selector: self.selector, seeds: self.seeds, path: self.path, old: self.old, new: self.new }
    }

    fn compare(&mut self) {
        let (old, new) = (self.old, self.new);
        let (before, after) = (by_id(old), by_id(new));
        let statements =
            |outline: &Outline| -> FxHashSet<u64> { outline.units.iter().map(|unit| unit.digest).chain([0]).collect() };
        let kept = &statements(old) & &statements(new);
        for (number, unit) in new.numbered() {
            let Some(&(old_number, was)) = before.get(&unit.id) else {
                self.added(new, number);
                continue;
            };
            if was.digest != unit.digest {
                self.changed((old, old_number), (new, number));
            }
            if let (Some(was), Some(is)) = (was.member(), unit.member()) {
                let moved = was.follows != is.follows && kept.contains(&was.follows) && kept.contains(&is.follows);
                if moved || (was.signature != is.signature && !self.members().has_quiet_parameters(old_number)) {
                    let cause = self.cause(new, unit, "changed its parameters, visibility or place");
                    self.place(new, unit, &cause);
                }
            }
        }
        for (number, _) in old.numbered().filter(|(_, unit)| !after.contains_key(&unit.id)) {
            self.removed(old, number);
        }
        self.reordered(old, new, |id| before.contains_key(&id) && after.contains_key(&id));
    }

    /// The order of statements matters; that of methods, plain classes and literal constants does not.
    fn reordered(&mut self, old: &Outline, new: &Outline, is_kept: impl Fn(u64) -> bool) {
        let ordered = |outline: &Outline, unit: &Unit| match &unit.role {
            Role::Header => outline.scope_of(unit).superclass.is_some(),
            Role::Statement(Statement::Test | Statement::Elsewhere) => false,
            Role::Statement(Statement::Constant { literal: true }) => {
                outline.units.iter().filter(|other| other.facts.defines == unit.facts.defines).count() > 1
            }
            _ => unit.is_load_time(),
        };
        let is_candidate = |unit: &&Unit| unit.is_load_time() && is_kept(unit.id);
        let (was, is) = (old.units.iter().filter(is_candidate), new.units.iter().filter(is_candidate));
        if was.clone().map(|unit| unit.id).eq(is.clone().map(|unit| unit.id)) {
            return;
        }
        let cause = format!("statements moved in {}", self.path).into();
        self.seeds.add(Kind::Load, self.path, 0, &cause);
        let pairs = was.filter(|unit| ordered(old, unit)).zip(is.filter(|unit| ordered(new, unit)));
        for (_, unit) in pairs.filter(|(was, is)| was.id != is.id) {
            let cause = self.cause(new, unit, "moved");
            self.unit(unit, &cause);
        }
    }

    fn node(&self, unit: &Unit) -> Option<Node> {
        let kind = if unit.role == Role::Header { Kind::Header } else { Kind::Unit };
        self.seeds.node(kind, self.path, (*self.numbers.get(&unit.id)?).into())
    }

    fn unit(&mut self, unit: &Unit, cause: &Cause) {
        self.seeds.add_nodes(self.node(unit), cause);
    }

    fn changed(&mut self, (old, old_number): (&Outline, u32), (new, number): (&Outline, u32)) {
        let (was, unit) = (&old.units[old_number as usize], &new.units[number as usize]);
        let cause = self.cause(new, unit, "changed");
        self.unit(unit, &cause);
        if unit.role == Role::Header {
            self.heirs(old, was, &cause);
            self.arrives(new, number, &cause);
            return new.scope_of(unit).modules.iter().for_each(|module| self.module(Kind::State, module, &cause));
        }
        if was.facts.defines != unit.facts.defines {
            was.facts.defines.iter().chain(&unit.facts.defines).for_each(|name| self.name(name, true, &cause));
        }
        // Blocks are paired by position, so one that is added makes the later ones seem to change.
        let is_deferred = unit.role == Role::Block(Timing::Later) && was.role != unit.role;
        let is_same = |other: &Unit| (&other.role, other.digest) == (&unit.role, unit.digest);
        let has_shifted =
            || matches!(unit.role, Role::Block(_)) && self.has_new_blocks(unit.parent) && old.units.iter().any(is_same);
        let runs_at_load = || match self.node(unit) {
            Some(node) => self.ran_at_load(node, old, old_number),
            // A run that skips all of a file's tests may leave it unloaded.
            None => self.is_test_file && !self.seeds.has_loaded(self.path) && new.runs_at_load(unit),
        };
        if !is_deferred && !has_shifted() && runs_at_load() {
            let has_run = |block: &Unit| self.node(block).is_some();
            let known = effects::of_old(self.index(), old, old_number, &has_run);
            effects::of(self.index(), new, number).difference(&known).for_each(|target| self.write(target, &cause));
        }
    }

    /// Whether the unit, or one around it, holds another number of blocks than it did.
    fn has_new_blocks(&self, unit: Option<u32>) -> bool {
        let mut around = std::iter::successors(unit, |&unit| self.new.units[unit as usize].parent);
        around.any(|number| {
            let was = self.old.numbered().find(|(_, was)| was.id == self.new.units[number as usize].id);
            was.is_none_or(|(was, _)| self.old.children(was).count() != self.new.children(number).count())
        })
    }

    fn ran_at_load(&self, node: Node, outline: &Outline, number: u32) -> bool {
        let layer = self.seeds.layer;
        layer.edges.iter().filter(|edge| edge.1 == node).any(|&(from, _)| match layer.keys[from as usize] {
            // A block depends on the unit around it, whenever it runs.
            (Kind::Unit, name, id) if layer.name(name) == self.path => {
                outline.units.get(id as usize).is_none_or(|unit| unit.parent != Some(number))
            }
            // A script that only tests or their children run is no part of this process's loading.
            (Kind::Unit, name, _) => {
                let top = self.seeds.node(Kind::TopLevel, layer.name(name), 0);
                let is_booted =
                    |edge: &(Node, Node)| Some(edge.1) == top && layer.keys[edge.0 as usize].0 == Kind::Boot;
                self.selector.project.config.is_test_file(layer.name(name)) || layer.edges.iter().any(is_booted)
            }
            (kind, ..) => matches!(kind, Kind::Boot | Kind::Header | Kind::Line | Kind::Source),
        })
    }

    fn added(&mut self, new: &Outline, number: u32) {
        let unit = &new.units[number as usize];
        let cause = self.cause(new, unit, "was added");
        // Under `--since` the layer may know it already.
        self.unit(unit, &cause);
        if unit.parent.is_some() && !unit.is_load_time() && unit.facts.defines.is_empty() {
            return;
        }
        let names = defined_by(new, unit);
        let reopens = unit.role == Role::Header && names.iter().all(|name| self.existed(name));
        for name in names.iter().filter(|_| !reopens) {
            self.name(name, !self.existed(name), &cause);
        }
        if let Role::Statement(Statement::Require { relative, target }) = &unit.role {
            return self.require((*relative, target), &cause);
        }
        let has_place = unit.role != Role::Header || new.scope_of(unit).superclass.is_some();
        match self.members().quiet_arrival(number) {
            Some(lists) => self.seeds.add_nodes(lists, &cause),
            None if has_place => {
                self.place(new, unit, &cause);
                effects::of_new_method(self.selector, new, number).iter().for_each(|target| self.write(target, &cause));
            }
            None => {}
        }
        if unit.is_load_time() {
            self.arrives(new, number, &cause);
        }
    }

    /// Load-time code that has never run may raise, and may write to anything that it names.
    fn arrives(&mut self, new: &Outline, number: u32, cause: &Cause) {
        let unit = &new.units[number as usize];
        // A macro that only defines methods from literals raises in every process or in none, so one load is enough to tell.
        if !new.members_of(number).is_empty() && unit.facts.reads.is_empty() && self.seeds.has_booted(self.path) {
            self.seeds.add(Kind::Loading, "", 0, cause);
        } else if unit.may_raise_at_load() {
            self.seeds.add(Kind::Load, self.path, 0, cause);
            if self.in_play && !self.is_test_file && !self.seeds.has_loaded(self.path) {
                self.seeds.add(Kind::Loading, "", 0, cause);
            }
        }
        self.heirs(new, unit, cause);
        effects::of(self.index(), new, number).iter().for_each(|target| self.write(target, cause));
    }

    fn removed(&mut self, old: &Outline, number: u32) {
        let unit = &old.units[number as usize];
        let cause = self.cause(old, unit, "was removed");
        if let Some(calls) = self.members().quiet_departure(number) {
            return self.seeds.add_nodes(calls, &cause);
        }
        let mut is_gone = unit.role != Role::Header || old.scope_of(unit).superclass.is_some();
        for name in defined_by(old, unit).iter().filter(|name| !self.selector.index().defines(name)) {
            self.name(name, true, &cause);
            is_gone = true;
        }
        if !is_gone {
            return;
        }
        self.unit(unit, &cause);
        if unit.is_load_time() {
            self.heirs(old, unit, &cause);
            old.scope_of(unit).modules.iter().for_each(|module| self.lists(old, unit, module, &cause));
        }
        match &unit.role {
            Role::Method(_) if unit.parent.is_none() => self.place(old, unit, &cause),
            Role::Statement(Statement::Require { relative, target }) if self.is_test_file => {
                self.require((*relative, target), &cause)
            }
            _ => {}
        }
    }

    /// A require came or went. It changes nothing if its file is judged on its own or is loaded anyway.
    fn require(&mut self, require: (bool, &str), cause: &Cause) {
        let is_loaded = |path: &str| self.is_test_file || self.seeds.has_loaded(path);
        let is_new = |path: &str| self.seeds.layer.snapshot.digest(path).is_none();
        let harmless = self.index().files().filter(|(path, _)| *path != self.path).any(|(path, outline)| {
            let also_requires = !require.0 && !is_new(path) && outline.requires().any(|other| other == require);
            (names_file(self.path, require, path) && (is_loaded(path) || is_new(path)))
                || (also_requires && is_loaded(path))
        });
        self.seeds.add(Kind::Load, self.path, 0, cause);
        if self.is_test_file {
            self.seeds.add(Kind::TopLevel, self.path, 0, cause);
        }
        if !harmless {
            self.everything(cause);
        }
    }

    fn everything(&mut self, cause: &Cause) {
        if self.in_play {
            self.seeds.everything(cause);
        }
    }

    /// Changes the part of the program that the unit belongs to.
    fn place(&mut self, outline: &Outline, unit: &Unit, cause: &Cause) {
        let kind = match Placement::of(outline, unit, || self.index()) {
            Placement::TopLevel if self.is_test_file || self.seeds.has_loaded(self.path) => {
                return self.seeds.add(Kind::TopLevel, self.path, 0, cause);
            }
            Placement::TopLevel => return self.everything(cause),
            Placement::Body if self.is_lone_test(outline, unit) => return,
            Placement::Body => Kind::Body,
            Placement::State => Kind::State,
            Placement::Alone => return,
        };
        for module in &outline.scope_of(unit).modules {
            self.module(kind, module, cause);
            self.lists(outline, unit, module, cause);
            if unit.member().is_some() {
                effects::of_method_hooks(self.selector, module).iter().for_each(|target| self.write(target, cause));
            }
        }
    }

    /// A list of the module's methods may have been handed to code that never uses the module.
    fn lists(&mut self, outline: &Outline, unit: &Unit, module: &str, cause: &Cause) {
        let in_singleton = outline.scope_of(unit).singleton;
        let singleton = match &unit.role {
            Role::Method(method) => method.singleton,
            Role::Statement(Statement::Instance | Statement::Mixin | Statement::Other) => in_singleton,
            _ => return,
        };
        for private in [false, true] {
            self.seeds.add(Kind::Work, &list_name(module, singleton, private), 0, cause);
        }
    }

    /// A test method that nothing inherits and that replaces no recorded test is no concern of its neighbours.
    fn is_lone_test(&self, outline: &Outline, unit: &Unit) -> bool {
        let (scope, layer) = (outline.scope_of(unit), self.seeds.layer);
        let Some(method) = unit.member().filter(|method| self.is_test_file && method.name.starts_with("test_")) else {
            return false;
        };
        let replaces = || {
            let mut ids =
                layer.records.iter().filter(|record| layer.name(record.file) == self.path).map(|record| &record.id);
            !self.numbers.contains_key(&unit.id)
                && ids.any(|id| id.rsplit_once('#').is_some_and(|(_, name)| name == method.name))
        };
        let has_heirs = |class: &String| {
            let name = outline::split(class).1;
            self.selector.ask(name, |index| index.has_superclass_named(name)) && self.index().has_heirs(class)
        };
        scope.class && !scope.modules.iter().any(has_heirs) && !replaces()
    }

    fn module(&mut self, kind: Kind, module: &str, cause: &Cause) {
        self.seeds.add(kind, module, 0, cause);
        let is_seen = kind == Kind::Body && outline::is_test_base(module) && self.seeds.node(kind, module, 0).is_some();
        if !is_seen && outline::is_foreign(module, |name| self.seeds.layer.foreign.iter().any(|other| other == name)) {
            self.everything(cause);
        }
    }

    fn write(&mut self, target: &Target, cause: &Cause) {
        match target {
            Target::Module(name) => self.module(Kind::State, name, cause),
            Target::Constant(name) => self.seeds.add(Kind::Constant, name, 0, cause),
            Target::Global(name) => self.seeds.add(Kind::Global, name, 0, cause),
            Target::Foreign(_) => self.everything(cause),
        }
    }

    fn heirs(&mut self, outline: &Outline, unit: &Unit, cause: &Cause) {
        let (index, scope) = (self.index(), outline.scope_of(unit));
        let written = scope
            .superclass
            .iter()
            .filter(|_| unit.role == Role::Header)
            .map(|path| path.trim_start_matches("::").to_owned());
        let ancestors = index.subclassed(outline, unit).into_iter().flat_map(|class| index.lineage(&class));
        ancestors.chain(written).for_each(|class| self.seeds.add(Kind::Heirs, &class, 0, cause));
        // With no name, it stands for the ancestry of every class.
        if unit.role == Role::Header || unit.facts.uses_self || !unit.facts.sends.is_empty() {
            self.seeds.add(Kind::Heirs, "", 0, cause);
        }
    }

    /// A constant gained or lost a definition. If it `came_or_went` altogether, it may shadow another.
    fn name(&mut self, name: &str, came_or_went: bool, cause: &Cause) {
        self.seeds.add(Kind::Constant, name, 0, cause);
        if came_or_went {
            let (module, last) = outline::split(name);
            self.seeds.add(Kind::State, name, 0, cause);
            self.seeds.add(Kind::Name, last, 0, cause);
            self.seeds.add(Kind::Constants, module, 0, cause);
        }
    }

    /// Whether the old tree defined the name.
    fn existed(&self, name: &str) -> bool {
        let index = self.index();
        let is_unedited = |place: &(u32, u32)| self.all.iter().all(|edit| edit.path != index.path(place.0));
        let had = |old: &Outline| old.units.iter().any(|unit| defined_by(old, unit).iter().any(|other| other == name));
        index.scopes(name).iter().chain(index.assignments(name)).any(is_unedited)
            || self.all.iter().filter_map(|edit| edit.old.as_deref()).any(had)
    }
}
