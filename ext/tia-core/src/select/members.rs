//! Edits to one method of a module that no recorded code could notice, except by calling that very method.
//!
//! Any other edit to the set of a module's methods counts for all that use the module. The proof is the layer's
//! [sightings](crate::map::sighting).

use rustc_hash::FxHashSet;

use super::{Selector, seeds::Seeds};
use crate::{
    digest,
    map::{
        key::{Kind, Node},
        sighting::Sighting,
    },
    source::{
        facts::name_hash,
        index::{Index, Place},
        members::{Maker, Member, Visibility},
        outline::{Outline, Role, TOP, Unit},
    },
};

/// A member, with the outline that it is in.
#[derive(Clone, Copy)]
struct Method<'a>(&'a Outline, &'a Member);

impl<'a> Method<'a> {
    fn of(outline: &'a Outline, unit: u32) -> impl Iterator<Item = Self> {
        outline.members_of(unit).iter().map(move |member| Self(outline, member))
    }

    fn unit(self) -> &'a Unit {
        &self.0.units[self.1.unit as usize]
    }

    fn name(self) -> &'a str {
        self.0.name_of(self.1)
    }

    fn modules(self) -> &'a [String] {
        &self.0.scope_of(self.unit()).modules
    }

    fn is_singleton(self) -> bool {
        self.unit().member().is_some_and(|method| method.singleton)
    }

    fn is_namesake(self, other: Self) -> bool {
        (self.name(), self.modules(), self.is_singleton()) == (other.name(), other.modules(), other.is_singleton())
    }

    /// Its one definition in another version of the file, if that is made in the same way.
    fn counterpart(self, outline: &'a Outline) -> Option<Self> {
        let only = |outline: &'a Outline| {
            let mut all = outline.members.iter().map(|member| Self(outline, member)).filter(|it| it.is_namesake(self));
            all.next().filter(|_| all.next().is_none())
        };
        let is_alike = |other: &Self| match (&self.1.maker, &other.1.maker) {
            _ if self.1.visibility != other.1.visibility => false,
            (Maker::Def { .. }, Maker::Def { .. }) => true,
            (ours, theirs) => ours == theirs,
        };
        only(self.0).and(only(outline)).filter(is_alike)
    }
}

pub struct Members<'a, 'b> {
    pub selector: &'a Selector<'a>,
    pub seeds: &'a Seeds<'b>,
    pub path: &'a str,
    pub old: &'a Outline,
    pub new: &'a Outline,
}

impl Members<'_, '_> {
    /// Whether a new unit only defines methods that nothing can reach, or restates those of a unit that has gone.
    pub fn is_quiet_arrival(&self, unit: u32) -> bool {
        let is_quiet = |method: Method| match method.counterpart(self.old) {
            Some(old) => !matches!(old.1.maker, Maker::Def { .. }) && self.is_in_one_place(method),
            None => self.is_unreachable(method),
        };
        self.is_watched(self.new, unit) && Method::of(self.new, unit).all(is_quiet)
    }

    /// If an old unit only defined methods that others now define in its stead, returns the nodes for calls to those
    /// that may differ.
    pub fn quiet_departure(&self, unit: u32) -> Option<Vec<Node>> {
        let calls = |method: Method| {
            method.counterpart(self.new).filter(|&new| self.is_in_one_place(new))?;
            match &method.1.maker {
                Maker::Accessor(_) => Some(None),
                Maker::Matcher(name) if !self.has(Sighting::Parameters(name)) => {
                    self.seeds.node(Kind::Eval, self.path, digest::short(name.as_bytes())).map(Some)
                }
                _ => None,
            }
        };
        let calls: Option<Vec<_>> = Method::of(self.old, unit).map(calls).collect();
        calls.filter(|_| self.is_watched(self.old, unit)).map(|calls| calls.into_iter().flatten().collect())
    }

    /// Whether an old `def` has only changed parameters that none but its callers could tell from the new.
    pub fn has_quiet_parameters(&self, unit: u32) -> bool {
        let is_quiet = |method: Method| {
            method.1.maker == Maker::Def { runs_defaults: false }
                && method.counterpart(self.new).is_some()
                && !self.has(Sighting::Parameters(method.name()))
                // Ruby itself looks at the arity of a hook such as `respond_to?`.
                && !["respond_to?", "method_missing"].contains(&method.name())
        };
        self.is_watched(self.old, unit) && Method::of(self.old, unit).all(is_quiet)
    }

    fn has(&self, sighting: Sighting) -> bool {
        self.seeds.layer.sightings.contains(&sighting.code())
    }

    fn is_watched(&self, outline: &Outline, unit: u32) -> bool {
        // A name has other bytes in another encoding.
        let is_plain =
            |method: Method| method.unit().scope != TOP && method.name().is_ascii() && !method.name().is_empty();
        !outline.members_of(unit).is_empty()
            && Method::of(outline, unit).all(is_plain)
            && self.has(Sighting::Watched)
            && !self.has(Sighting::Blind)
    }

    /// Of two definitions the later wins, so there a move matters.
    fn is_in_one_place(&self, method: Method) -> bool {
        let name = method.name();
        !self.selector.ask(name, |index| method.modules().iter().any(|module| index.has_def(module, name)))
    }

    fn is_unreachable(&self, method: Method) -> bool {
        let (name, singleton) = (method.name(), method.is_singleton());
        let private = method.1.visibility == Visibility::Private;
        let is_listed = |module: &String| self.has(Sighting::Listed { module, singleton, private });
        if self.has(Sighting::Name(name)) || method.modules().iter().any(is_listed) {
            return false;
        }
        let relatives = self.relatives(method);
        let competes = |index: &Index, place: Place| {
            let unit = index.unit(place);
            let is_itself = index.path(place.0) == self.path && place.1 == method.1.unit;
            let modules = &index.outline(place.0).scope_of(unit).modules;
            let is_instance_method = matches!(&unit.role, Role::Method(other) if !other.singleton);
            !is_itself && is_instance_method && modules.iter().any(|module| relatives.contains(module.as_str()))
        };
        let has_rival = |index: &Index| index.methods(name_hash(name.as_bytes())).iter().any(|&it| competes(index, it));
        !relatives.is_empty() && !self.selector.ask(name, has_rival)
    }

    /// The modules whose instance methods some receiver had along with this method's. Empty if it had no receiver,
    /// for then its ancestors were never sighted.
    fn relatives(&self, method: Method) -> FxHashSet<&str> {
        let layer = self.seeds.layer;
        let part = if method.is_singleton() { Kind::State } else { Kind::Instance };
        let own: Vec<_> = method.modules().iter().filter_map(|module| self.seeds.node(part, module, 0)).collect();
        let kind = |node: Node| layer.keys[node as usize].0;
        let receivers = layer.edges.iter().filter(|edge| own.contains(&edge.1)).map(|edge| edge.0);
        let receivers: FxHashSet<_> =
            receivers.filter(|&node| matches!(kind(node), Kind::Class | Kind::Singleton)).collect();
        let parts = layer.edges.iter().filter(|edge| receivers.contains(&edge.0)).map(|edge| edge.1);
        let parts = parts.filter(|&node| kind(node) == Kind::Instance || own.contains(&node));
        parts.map(|node| layer.name(layer.keys[node as usize].1)).collect()
    }
}
