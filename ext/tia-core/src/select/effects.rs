//! What new load-time code would write to. It is in no record, so only its source can tell.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Selector;
use crate::source::{
    facts::{GIVEN, Write, name_hash},
    index::{HOOKS, Index, Place, Target},
    members::METHOD_HOOKS,
    outline::{Outline, Role, Statement, TOP, Timing, Unit},
    shared,
};

/// Calls are followed by name alone, which soon reaches everything.
const MAX_CALLS_DEEP: u8 = 3;

/// What Ruby calls as modules load.
const LOAD_HOOKS: [&[&str]; 3] = [HOOKS, &METHOD_HOOKS, &["inherited", "extended", "extend_object", "const_added"]];

struct Search<'a> {
    index: &'a Index,
    /// For code that has run, whether one of its blocks did.
    has_run: Option<&'a dyn Fn(&Unit) -> bool>,
    seen: FxHashSet<Place>,
    found: BTreeSet<Target>,
    /// Whether it met a write to [`GIVEN`].
    writes_given: bool,
    /// Whether it met a group, to which RSpec's configuration applies.
    describes: bool,
    /// Whether it met a `require` or the definition of a constant.
    loads_code: bool,
}

pub fn of(index: &Index, outline: &Outline, number: u32) -> BTreeSet<Target> {
    Search::new(index, None).load(outline, number)
}

/// The same for code that has run. A shared group that nothing used wrote nothing. What RSpec may have run for it
/// is left out, since a name or a tag may have meant something else.
pub fn of_old(index: &Index, outline: &Outline, number: u32, has_run: &dyn Fn(&Unit) -> bool) -> BTreeSet<Target> {
    Search::new(index, Some(has_run)).load(outline, number)
}

/// Whether loading a test file's groups writes, defines and requires nothing, through other files' code either.
/// What the configuration adds is the same for all files, and is left to [`are_configured`].
pub fn are_absent(index: &Index, outline: &Outline) -> bool {
    let mut search = Search::new(index, None);
    let groups = outline.numbered().filter(|(_, unit)| unit.role == Role::Statement(Statement::Group));
    groups.for_each(|(number, _)| search.start(outline, number));
    search.is_empty()
}

/// Whether RSpec's configuration may make any group write, define or require something as it loads.
pub fn are_configured(index: &Index) -> bool {
    let mut search = Search::new(index, None);
    search.configuration();
    !search.is_empty()
}

/// What a new method would write to, if a load may call it: as a hook, or in place of a macro.
pub fn of_new_method(selector: &Selector, outline: &Outline, number: u32) -> BTreeSet<Target> {
    let unit = &outline.units[number as usize];
    let Some(method) = unit.member().filter(|method| method.singleton || !outline.scope_of(unit).class) else {
        return BTreeSet::new();
    };
    let (index, name) = (selector.index(), name_hash(method.name.as_bytes()));
    let calls = |unit: &Unit| unit.facts.calls.contains(&name) || unit.facts.sends.iter().any(|send| send.1 == name);
    let is_macro = |outline: &Outline| outline.units.iter().any(|unit| calls(unit) && outline.runs_at_load(unit));
    match LOAD_HOOKS.concat().contains(&method.name.as_str()) || index.files().any(|(_, outline)| is_macro(outline)) {
        true => of(index, outline, number),
        false => BTreeSet::new(),
    }
}

/// What the hooks that hear of a module's new methods would write to.
pub fn of_method_hooks(selector: &Selector, module: &str) -> BTreeSet<Target> {
    let hooks = METHOD_HOOKS.map(|hook| name_hash(hook.as_bytes()));
    if selector.ask(METHOD_HOOKS[0], |index| hooks.iter().all(|&hook| index.methods(hook).is_empty())) {
        return BTreeSet::new();
    }
    let index = selector.index();
    let mut search = Search::new(index, None);
    hooks.into_iter().for_each(|hook| search.methods_of(index.singleton_methods(module, hook), 0, true));
    search.found
}

impl<'a> Search<'a> {
    fn new(index: &'a Index, has_run: Option<&'a dyn Fn(&Unit) -> bool>) -> Self {
        Self {
            index,
            has_run,
            seen: FxHashSet::default(),
            found: BTreeSet::new(),
            writes_given: false,
            describes: false,
            loads_code: false,
        }
    }

    fn load(mut self, outline: &Outline, number: u32) -> BTreeSet<Target> {
        self.start(outline, number);
        if self.describes {
            self.configuration();
        }
        let groups = &self.index.shared_groups;
        for giver in outline.units.iter().filter(|unit| self.writes_given && groups.gives(&unit.facts)) {
            for path in &giver.facts.reads {
                let targets = self.index.targets(outline, giver, &Write { target: path.clone(), certain: true });
                self.found.extend(targets.into_iter().filter(|target| !matches!(target, Target::Foreign(_))));
            }
        }
        self.found
    }

    fn start(&mut self, outline: &Outline, number: u32) {
        self.hooks(outline, &outline.units[number as usize]);
        self.unit(outline, number, 0, true);
    }

    fn is_empty(&self) -> bool {
        self.found.is_empty() && !self.writes_given && !self.loads_code
    }

    fn hooks(&mut self, outline: &Outline, unit: &Unit) {
        let index = self.index;
        for superclass in index.subclassed(outline, unit) {
            self.methods_of(index.singleton_methods(&superclass, name_hash(b"inherited")), 0, true);
        }
        let calls = |name: &str| unit.facts.calls.contains(&name_hash(name.as_bytes()));
        let in_group = unit.scope == TOP && unit.parent.is_some() && (calls("include") || calls("prepend"));
        if calls("extend") || in_group || unit.role == Role::Statement(Statement::Mixin) {
            unit.facts.reads.iter().for_each(|path| self.mixin(outline, unit, path));
        }
    }

    fn mixin(&mut self, outline: &Outline, unit: &Unit, path: &str) {
        let index = self.index;
        for module in index.resolve(outline, outline.scope_of(unit), path).found {
            self.methods_of(
                [index.hooks(&module), index.singleton_methods(&module, name_hash(b"extended"))].concat(),
                0,
                true,
            );
            // A concern's `included do`.
            for &(file, scope) in index.scopes(&module) {
                let is_hook = |unit: &Unit| unit.scope == scope && unit.facts.calls.contains(&name_hash(b"included"));
                index
                    .outline(file)
                    .numbered()
                    .filter(|(_, unit)| is_hook(unit))
                    .for_each(|(unit, _)| self.follow((file, unit), 0, true));
            }
        }
    }

    /// `sure` is false inside a block that may never run at load. A write to a gem's state then does not count,
    /// or every new callback would run every test.
    fn unit(&mut self, outline: &Outline, number: u32, depth: u8, sure: bool) {
        let (index, unit) = (self.index, &outline.units[number as usize]);
        let is_method = matches!(unit.role, Role::Method(_));
        self.loads_code |= unit.facts.requires || !unit.facts.defines.is_empty();
        if self.has_run.is_none() {
            self.group(outline, unit, depth, sure);
        }
        for write in &unit.facts.writes {
            let counts = |target: &Target| match target {
                Target::Foreign(_) => sure && (write.certain || depth <= 1),
                Target::Module(_) => write.certain || !is_method || depth <= 1,
                _ => true,
            };
            self.found.extend(index.targets(outline, unit, write).into_iter().filter(counts));
        }
        let has_run = self.has_run;
        let is_unused =
            |block: &Unit| depth == 0 && shared::is_group(&block.facts) && has_run.is_some_and(|it| !it(block));
        for (child, inner) in outline.children(number) {
            match inner.role {
                Role::Block(Timing::Now) => self.unit(outline, child, depth, sure),
                Role::Block(Timing::Unknown) if is_unused(inner) => {}
                Role::Block(Timing::Unknown) => self.unit(outline, child, depth, false),
                _ => {}
            }
        }
        for (path, name) in &unit.facts.sends {
            for module in index.resolve(outline, outline.scope_of(unit), path).found {
                self.methods_of(index.singleton_methods(&module, *name), depth, sure);
                if *name == name_hash(b"new") {
                    index.initializers(&module).into_iter().for_each(|place| self.follow(place, depth, sure));
                }
            }
        }
        for &place in unit.facts.calls.iter().flat_map(|&name| index.methods(name)) {
            if self.can_answer(outline, unit, place) {
                self.follow(place, depth, sure);
            }
        }
    }

    /// What RSpec runs for a group's block: shared groups, and the hooks of mixins.
    fn group(&mut self, outline: &Outline, unit: &Unit, depth: u8, sure: bool) {
        let index = self.index;
        self.writes_given |= unit.facts.writes.iter().any(|write| write.target == GIVEN);
        if depth == 0 && unit.scope == TOP && matches!(unit.role, Role::Block(_)) {
            self.hooks(outline, unit);
        }
        self.describes |= shared::describes(&unit.facts);
        self.blocks(index.shared_groups.used_by(&unit.facts), depth, sure);
    }

    /// What RSpec may run for any group.
    fn configuration(&mut self) {
        let index = self.index;
        self.blocks(index.shared_groups.offered(), 0, true);
        for (place, path) in index.shared_groups.mixins() {
            self.mixin(index.outline(place.0), index.unit(*place), path);
        }
    }

    fn blocks(&mut self, places: Vec<Place>, depth: u8, sure: bool) {
        for place in places {
            if self.seen.insert(place) {
                self.unit(self.index.outline(place.0), place.1, depth, sure);
            }
        }
    }

    /// Whether a call on `self` in `caller` can mean this method. A mixin may be anywhere; a class's methods are not.
    fn can_answer(&self, outline: &Outline, caller: &Unit, method: Place) -> bool {
        let owner = self.index.outline(method.0).scope_of(self.index.unit(method));
        let in_lineage = |module: &String| self.index.lineage(module).iter().any(|name| owner.modules.contains(name));
        let singleton = matches!(&self.index.unit(method).role, Role::Method(method) if method.singleton);
        (!singleton && !owner.class) || outline.scope_of(caller).modules.iter().any(in_lineage)
    }

    fn methods_of(&mut self, methods: Vec<(String, Place)>, depth: u8, sure: bool) {
        for (owner, place) in methods {
            let facts = &self.index.unit(place).facts;
            if facts.writes_self {
                self.found.insert(Target::Module(owner));
            }
            self.follow(place, depth, sure);
        }
    }

    fn follow(&mut self, place: Place, depth: u8, sure: bool) {
        if depth < MAX_CALLS_DEEP && self.seen.insert(place) {
            self.unit(self.index.outline(place.0), place.1, depth + 1, sure);
        }
    }
}
