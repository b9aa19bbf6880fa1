//! Follows the methods that the VM defines and fails to find, for the layer's sightings.
//!
//! Ruby makes an entry for each method that it defines, and one with no owner the first time that a name is looked
//! for in vain: by a call, by `respond_to?`, or by an implicit conversion. The allocation hook hears of both.

use magnus::Ruby;
use rustc_hash::{FxHashMap, FxHashSet};
use tia_core::{
    map::sighting::Sighting,
    record::Recorder,
    source::members::{ACCESSORS, METHOD_HOOKS},
};

use crate::{
    entries::{self, Entry, Name},
    session::{self, Session},
    vm::{self, Object, Sort},
};

/// Modules are known by address, so that none is kept alive.
#[derive(Default)]
pub struct Methods {
    watching: bool,
    /// The modules that are, or are above, one of the project's in some ancestry.
    related: FxHashSet<usize>,
    /// The methods of the others, which may yet become so.
    waiting: FxHashMap<usize, Vec<Name>>,
    /// The modules that have one of the hooks, each with whether that one hears of singleton methods.
    hooked: FxHashSet<(usize, bool)>,
    /// The definitions of Ruby's own hooks, which do nothing.
    idle: Vec<usize>,
}

/// What a module can override to hear of its new methods.
fn hooks() -> impl Iterator<Item = &'static str> {
    METHOD_HOOKS.into_iter().chain(ACCESSORS.map(|accessor| accessor.0))
}

/// An error is being raised, perhaps because the method on top of the stack refuses its arguments.
pub fn raised(recorder: &mut Recorder) {
    let name = vm::top_frame().and_then(|frame| str::from_utf8(frame.base_label()).ok());
    name.into_iter().for_each(|name| recorder.sight(Sighting::Parameters(name)));
}

/// A new method of the module would be in its copy too.
pub fn copied(module: Object, recorder: &mut Recorder) {
    let Some(module) = module.module_name() else { return };
    [false, true].into_iter().for_each(|singleton| recorder.sight(Sighting::Hooked { module, singleton }));
}

/// The allocation hook must be on.
pub fn start(ruby: &Ruby) {
    let legible = entries::is_legible(ruby);
    let idle: Vec<_> = hooks().filter_map(|hook| Some((entries::idle_owner(ruby, hook)?, hook))).collect();
    session::on_event(|Session { classes, recorder, .. }| {
        let methods = &mut classes.methods;
        if !legible {
            return methods.give_up(recorder);
        }
        methods.watching = true;
        for entry in entries::live() {
            if let Entry::Method { owner, name, definition } = entry
                && name.text().is_some_and(|name| idle.contains(&(owner, name)))
            {
                methods.idle.push(definition);
            }
            methods.take(entry, recorder);
        }
        recorder.sight(Sighting::Watched);
    });
}

impl Methods {
    pub fn born(&mut self, entry: Option<Object>, recorder: &mut Recorder) {
        let previous = entries::exchange(entry);
        if let Some(entry) = self.watching.then(|| entries::read(previous)).flatten() {
            self.take(entry, recorder);
        }
    }

    /// Before a record is written.
    pub fn catch_up(&mut self, recorder: &mut Recorder) {
        if vm::is_compacted() {
            self.give_up(recorder);
        }
        self.born(None, recorder);
    }

    pub fn give_up(&mut self, recorder: &mut Recorder) {
        *self = Self::default();
        recorder.sight(Sighting::Blind);
    }

    fn take(&mut self, entry: Entry, recorder: &mut Recorder) {
        match entry {
            Entry::Symbol(name) => recorder.sight_symbol(name),
            Entry::Miss(name) => name.text().into_iter().for_each(|name| recorder.sight(Sighting::Name(name))),
            Entry::Method { owner, name, definition } => self.define(owner, name, definition, recorder),
        }
    }

    fn define(&mut self, owner: Object, name: Name, definition: usize, recorder: &mut Recorder) {
        let Some(text) = name.text() else { return };
        let is_related = self.related.contains(&owner.address());
        let is_hook = hooks().any(|hook| hook == text) && !self.idle.contains(&definition);
        // It is too late to tell which modules the hook hears of.
        if is_hook && self.hooked.insert((owner.address(), text.starts_with("singleton_"))) && is_related {
            recorder.sight(Sighting::Blind);
        }
        match is_related {
            true => sight_definition(owner, text, recorder),
            false => self.waiting.entry(owner.address()).or_default().push(name),
        }
    }

    pub fn module_born(&mut self, module: Object) {
        let address = module.address();
        self.related.remove(&address);
        self.waiting.remove(&address);
        for singleton in [false, true] {
            self.hooked.remove(&(address, singleton));
        }
    }

    /// `receiver` has something to do with the project.
    pub fn relate_receiver(&mut self, receiver: Object, recorder: &mut Recorder) {
        let is_module = receiver.sort() == Sort::Module;
        receiver.class().into_iter().for_each(|class| self.relate(class, is_module, recorder));
        if is_module {
            receiver.owners().for_each(|module| self.check_hooks(module, recorder));
        }
    }

    /// Sights the methods that a new one in any of the project's ancestors of `class` could hide.
    pub fn relate(&mut self, class: Object, mut counts: bool, recorder: &mut Recorder) {
        for owner in class.owners() {
            counts = counts || self.is_related(owner) || owner.module_name().is_some_and(|name| recorder.defines(name));
            if !counts {
                continue;
            }
            self.check_hooks(owner, recorder);
            if self.related.insert(owner.address()) {
                let names = self.waiting.remove(&owner.address()).into_iter().flatten().filter_map(Name::text);
                names.for_each(|name| sight_definition(owner, name, recorder));
            }
        }
    }

    pub fn is_related(&self, module: Object) -> bool {
        self.related.contains(&module.address())
    }

    fn check_hooks(&self, module: Object, recorder: &mut Recorder) {
        let Some(name) = module.module_name().filter(|name| recorder.defines(name)) else { return };
        for owner in module.class().into_iter().flat_map(Object::owners) {
            for singleton in [false, true].into_iter().filter(|&half| self.hooked.contains(&(owner.address(), half))) {
                recorder.sight(Sighting::Hooked { module: name, singleton });
            }
        }
    }
}

fn sight_definition(owner: Object, name: &str, recorder: &mut Recorder) {
    let attached = owner.attached();
    recorder.sight_definition(attached.unwrap_or(owner).module_name(), name, attached.is_some());
}
