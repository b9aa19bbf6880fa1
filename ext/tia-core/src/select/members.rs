//! Edits to one method of a module that no recorded code could notice, except by calling that very method.
//!
//! Any other edit to the set of a module's methods counts for all that use the module. The proof is the layer's
//! [sightings](crate::map::sighting).

use rustc_hash::FxHashSet;

use super::{Selector, seeds::Seeds};
use crate::{
    map::{
        key::{Kind, Node},
        sighting::{Sighting, list_name},
    },
    source::{
        facts::name_hash,
        index::{Index, Place},
        members::{MATCHERS, Maker, Member, Visibility, matcher_id},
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
        self.0.scope_of(self.unit()).singleton || self.unit().member().is_some_and(|method| method.singleton)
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

/// An operator can be looked up with no trace, and a name has other bytes in another encoding.
fn is_word(name: &str) -> bool {
    let stem = name.trim_end_matches(['?', '!', '=']);
    !stem.is_empty() && stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub struct Members<'a, 'b> {
    pub selector: &'a Selector<'a>,
    pub seeds: &'a Seeds<'b>,
    pub path: &'a str,
    pub old: &'a Outline,
    pub new: &'a Outline,
}

impl Members<'_, '_> {
    /// If a new unit only defines methods that nothing but lists can reach, or restates those of a unit that has gone,
    /// returns the nodes of those lists.
    pub fn quiet_arrival(&self, unit: u32) -> Option<Vec<Node>> {
        let calls = |method: Method| match method.counterpart(self.old) {
            Some(old) => (!matches!(old.1.maker, Maker::Def { .. }) && self.is_restated(old, method)).then(Vec::new),
            None => self.lists_joined(method),
        };
        let methods = Some(Method::of(self.new, unit)).filter(|_| self.is_watched(self.new, unit))?;
        Some(methods.map(calls).collect::<Option<Vec<_>>>()?.concat())
    }

    /// If an old unit only defined methods that others now define in its stead, returns the nodes for calls to those
    /// that may differ.
    pub fn quiet_departure(&self, unit: u32) -> Option<Vec<Node>> {
        let calls = |method: Method| {
            method.counterpart(self.new).filter(|&new| self.is_restated(method, new))?;
            match &method.1.maker {
                Maker::Accessor(_) => Some(None),
                Maker::Matcher(name) if !self.has(Sighting::Parameters(name)) => {
                    self.seeds.node(Kind::Eval, self.path, matcher_id(name)).map(Some)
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
        let is_plain = |method: Method| {
            method.unit().scope != TOP
                && is_word(method.name())
                // The runner's listings are not sighted.
                && !method.name().starts_with("test")
                && !method.modules().iter().any(|module| self.has(Sighting::Hooked { module, singleton: method.is_singleton() }))
                && !(matches!(method.1.maker, Maker::Matcher(_)) && self.overrides_matchers())
        };
        !outline.members_of(unit).is_empty()
            && self.has(Sighting::Watched)
            && !self.has(Sighting::Blind)
            && Method::of(outline, unit).all(is_plain)
    }

    fn overrides_matchers(&self) -> bool {
        MATCHERS
            .iter()
            .any(|name| self.selector.ask(name, |index| !index.methods(name_hash(name.as_bytes())).is_empty()))
    }

    /// Of two definitions the later wins, so the new must stand where the old did.
    fn is_restated(&self, old: Method, new: Method) -> bool {
        let position = |method: Method, other: &Outline| {
            let kept: FxHashSet<_> = other.units.iter().map(|unit| unit.id).collect();
            method.0.units[..method.1.unit as usize].iter().filter(|unit| kept.contains(&unit.id)).count()
        };
        position(old, self.new) == position(new, self.old)
    }

    /// The nodes of the lists that a new method joins, if nothing else could reach it.
    fn lists_joined(&self, method: Method) -> Option<Vec<Node>> {
        let (name, singleton) = (method.name(), method.is_singleton());
        let private = method.1.visibility == Visibility::Private;
        let is_listed = |module: &String| self.has(Sighting::Listed { module, singleton, private });
        if self.has(Sighting::Name(name)) || method.modules().iter().any(is_listed) {
            return None;
        }
        let relatives = Some(self.relatives(method)).filter(|relatives| !relatives.is_empty())?;
        let is_rival = |index: &Index, (file, number): Place| {
            let unit = index.unit((file, number));
            let part = part(matches!(&unit.role, Role::Method(other) if other.singleton));
            (index.path(file), number) != (self.path, method.1.unit)
                && index.outline(file).scope_of(unit).modules.iter().any(|it| relatives.contains(&(part, it)))
        };
        let has_rival = |index: &Index| index.methods(name_hash(name.as_bytes())).iter().any(|&it| is_rival(index, it));
        let list = |module: &String| self.seeds.node(Kind::Work, &list_name(module, singleton, private), 0);
        (!self.selector.ask(name, has_rival)).then(|| method.modules().iter().filter_map(list).collect())
    }

    /// The parts of modules that some receiver had along with this method's. Empty if it had no receiver, for then its
    /// ancestors were never sighted.
    fn relatives(&self, method: Method) -> FxHashSet<(Kind, &str)> {
        let layer = self.seeds.layer;
        let own = method.modules().iter().filter_map(|module| self.seeds.node(part(method.is_singleton()), module, 0));
        let (own, key) = (own.collect::<Vec<_>>(), |node: Node| layer.keys[node as usize]);
        let receivers = layer.edges.iter().filter(|edge| own.contains(&edge.1)).map(|edge| edge.0);
        let receivers: FxHashSet<_> =
            receivers.filter(|&node| matches!(key(node).0, Kind::Class | Kind::Singleton)).collect();
        let parts = layer.edges.iter().filter(|edge| receivers.contains(&edge.0)).map(|edge| key(edge.1));
        parts.map(|(kind, name, _)| (kind, layer.name(name))).collect()
    }
}

/// The key by which a receiver depends on a module for such methods.
fn part(singleton: bool) -> Kind {
    if singleton { Kind::State } else { Kind::Instance }
}
