//! What runs as part of loading whichever spec file uses it: RSpec's shared groups, and its configuration's hooks.

use std::iter::successors;

use rustc_hash::FxHashMap;

use super::{
    facts::{Facts, name_hash},
    index::Place,
    outline::Outline,
    roles,
    syntax::{Shape, Syntax},
};

const DEFINERS: &[&str] = &["shared_examples", "shared_examples_for", "shared_context"];
const INCLUDERS: &[&str] = &["include_examples", "include_context"];
/// Starts `it_behaves_like`, and most other names that gems and suites give it.
const BEHAVES: &str = "it_";
/// These run their block for each group.
const HOOKS: &[&str] = &["define_derived_metadata", "on_example_group_definition"];
const EXAMPLES: &[&str] = &["it", "specify", "example", "scenario"];
const MIXERS: &[&str] = &["include", "prepend", "extend"];

/// The marks are kept among a unit's sends, each before a group's name. That is empty if only the run knows it.
const IS: &str = "=";
const USES: &str = "+";
/// The named group is included wherever metadata matches.
const OFFERS: &str = "*";
/// The name is another for `it_behaves_like`.
const ALIASES: &str = "~";
/// The named module is mixed into groups.
const MIXES: &str = "&";
/// The unit opens a group or a tagged example, whose metadata may match. No name follows.
const DESCRIBES: &str = "!";

#[derive(Default)]
pub struct SharedGroups {
    blocks: FxHashMap<String, Vec<Place>>,
    offered: Vec<String>,
    /// Hashed, as calls are.
    aliases: Vec<u32>,
    /// Constant paths, each with the unit that it is written in.
    mixins: Vec<(Place, String)>,
}

/// The unit makes this call.
pub(super) fn note_call(facts: &mut Facts, call: &Syntax) {
    let is_config = call.receiver().is_some_and(|it| it.shape == Shape::Local || it.name() == "configuration");
    let is_tagged = EXAMPLES.contains(&call.name()) && call.arguments().len() > 1;
    if INCLUDERS.contains(&call.name()) || (call.is_call_on_self() && call.name().starts_with(BEHAVES)) {
        mark(facts, if call.is_call_on_self() { USES } else { OFFERS }, title(call));
    } else if call.name().starts_with("alias_it_") && !title(call).starts_with(BEHAVES) {
        mark(facts, ALIASES, title(call));
    } else if is_config && MIXERS.contains(&call.name()) {
        call.arguments().first().and_then(Syntax::constant_path).inspect(|path| mark(facts, MIXES, path));
    } else if (is_tagged || roles::is_group(call.name())) && call.child(Shape::Block).is_some() {
        mark(facts, DESCRIBES, "");
    }
}

/// The unit is the block of this call.
pub(super) fn note_block(facts: &mut Facts, call: &Syntax) {
    if DEFINERS.contains(&call.name()) {
        mark(facts, IS, title(call));
        if call.arguments().len() > 1 {
            mark(facts, OFFERS, title(call));
        }
    } else if HOOKS.contains(&call.name()) {
        [IS, OFFERS].into_iter().for_each(|kind| mark(facts, kind, call.name()));
    }
}

pub fn describes(facts: &Facts) -> bool {
    marked(facts, DESCRIBES).next().is_some()
}

pub fn is_group(facts: &Facts) -> bool {
    marked(facts, IS).next().is_some()
}

fn title<'a>(call: &'a Syntax) -> &'a str {
    call.arguments().first().filter(|argument| argument.shape == Shape::Text).map_or("", Syntax::name)
}

fn mark(facts: &mut Facts, mark: &str, name: &str) {
    facts.sends.push((format!("{mark}{name}"), 0));
}

fn marked<'a>(facts: &'a Facts, mark: &'a str) -> impl Iterator<Item = &'a str> {
    facts.sends.iter().filter_map(move |send| send.0.strip_prefix(mark))
}

impl SharedGroups {
    pub(super) fn register(&mut self, place: Place, outline: &Outline) {
        let unit = &outline.units[place.1 as usize];
        let facts = &unit.facts;
        marked(facts, IS).for_each(|name| self.blocks.entry(name.into()).or_default().push(place));
        self.offered.extend(marked(facts, OFFERS).map(String::from));
        self.aliases.extend(marked(facts, ALIASES).map(|name| name_hash(name.as_bytes())));
        let around = successors(Some(unit), |unit| Some(&outline.units[unit.parent? as usize]));
        let is_rspec = || around.clone().flat_map(|unit| &unit.facts.reads).any(|path| path.ends_with("RSpec"));
        self.mixins.extend(marked(facts, MIXES).filter(|_| is_rspec()).map(|path| (place, path.into())));
    }

    /// The modules that RSpec may mix into a group.
    pub fn mixins(&self) -> &[(Place, String)] {
        &self.mixins
    }

    /// The blocks that RSpec may run for any group.
    pub fn offered(&self) -> Vec<Place> {
        self.offered.iter().flat_map(|name| self.named(name)).collect()
    }

    /// The blocks that the unit's own code asks for.
    pub fn used_by(&self, facts: &Facts) -> Vec<Place> {
        self.uses(facts).flat_map(|name| self.named(name)).collect()
    }

    /// Whether the constants that the unit reads may be given to a group.
    pub fn gives(&self, facts: &Facts) -> bool {
        describes(facts) || self.uses(facts).next().is_some()
    }

    /// An outline has no arguments for a call that only another file shows to be a use.
    fn uses<'a>(&self, facts: &'a Facts) -> impl Iterator<Item = &'a str> {
        marked(facts, USES).chain(self.aliases.iter().any(|alias| facts.calls.contains(alias)).then_some(""))
    }

    fn named(&self, name: &str) -> Vec<Place> {
        match name {
            "" => self.blocks.values().flatten().copied().collect(),
            _ => [name, ""].iter().filter_map(|name| self.blocks.get(*name)).flatten().copied().collect(),
        }
    }
}
