//! RSpec's shared groups, whose blocks run as part of whichever file uses them.

use rustc_hash::FxHashMap;

use super::{
    facts::Facts,
    index::Place,
    roles,
    syntax::{Shape, Syntax},
};

const DEFINERS: &[&str] = &["shared_examples", "shared_examples_for", "shared_context"];
const USERS: &[&str] = &["it_behaves_like", "it_should_behave_like", "include_examples", "include_context"];

/// The marks are kept among a unit's sends, each before a group's name. That is empty if only the run knows it.
const IS: &str = "=";
const USES: &str = "+";
/// The named group is included wherever metadata matches.
const OFFERS: &str = "*";
/// The unit opens a group, whose metadata may match. No name follows.
const DESCRIBES: &str = "!";

#[derive(Default)]
pub struct SharedGroups {
    blocks: FxHashMap<String, Vec<Place>>,
    offered: Vec<String>,
}

/// The unit makes this call.
pub(super) fn note_call(facts: &mut Facts, call: &Syntax) {
    if USERS.contains(&call.name()) {
        mark(facts, if call.is_call_on_self() { USES } else { OFFERS }, title(call));
    } else if roles::is_group(call.name()) && call.child(Shape::Block).is_some() {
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
    }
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
    pub(super) fn register(&mut self, place: Place, facts: &Facts) {
        marked(facts, IS).for_each(|name| self.blocks.entry(name.into()).or_default().push(place));
        self.offered.extend(marked(facts, OFFERS).map(String::from));
    }

    /// The blocks that the unit's own code may run.
    pub fn used_by(&self, facts: &Facts) -> Vec<Place> {
        let offered = marked(facts, DESCRIBES).flat_map(|_| &self.offered).map(String::as_str);
        let blocks = marked(facts, USES).chain(offered).flat_map(|name| match name {
            "" => self.blocks.values().collect::<Vec<_>>(),
            _ => [name, ""].iter().filter_map(|name| self.blocks.get(*name)).collect(),
        });
        blocks.flatten().copied().collect()
    }
}
