//! What a test's newest records say about it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{RecordAt, TestState};
use crate::{
    digest::Digest,
    map::{
        compact::RECORDS_PER_TEST,
        key::Kind,
        layer::{Layer, Outcome, Record},
    },
    select::{Cause, Judged, tally::count},
    tree::IGNORED,
};

/// The passes in a row after which a flaky test is trusted again. The map keeps no more than this.
pub const TRUST: usize = RECORDS_PER_TEST as usize;

/// A test's newest records, newest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    records: [(u32, u32); TRUST],
    length: u8,
}

impl History {
    pub fn push(&mut self, (layer, record): RecordAt) {
        if let Some(slot) = self.records.get_mut(self.length as usize) {
            *slot = (layer as u32, record as u32);
            self.length += 1;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = RecordAt> {
        self.records[..self.length as usize].iter().map(|&(layer, record)| (layer as usize, record as usize))
    }

    /// The outcomes recorded after a time, newest first.
    pub fn since(&self, layers: &[Judged], time: u64) -> impl Iterator<Item = Outcome> {
        let later = self.iter().filter(move |at| layers[at.0].stored.layer.head.time > time);
        later.map(|at| record(layers, at).outcome)
    }

    /// How many more passes in a row a test needs that was last seen to be flaky at this time.
    pub fn passes_needed(&self, layers: &[Judged], time: u64) -> usize {
        TRUST - self.since(layers, time).take_while(|&outcome| outcome == Outcome::Passed).count()
    }
}

fn record(layers: &[Judged], (layer, record): RecordAt) -> &Record {
    &layers[layer].stored.layer.records[record]
}

pub fn probation(passes: usize) -> Cause {
    format!("it is flaky, and must pass {} in a row to be trusted", count(passes, "more time")).into()
}

pub struct Scales<'a> {
    layers: &'a [Judged],
    /// For pairs of layers, whether they were made on equal inputs.
    alike: FxHashMap<(usize, usize), bool>,
    failed: Cause,
    failed_before: Cause,
    skipped: Cause,
}

impl<'a> Scales<'a> {
    pub fn new(layers: &'a [Judged]) -> Self {
        Self {
            layers,
            alike: FxHashMap::default(),
            failed: "it failed last time".into(),
            failed_before: "it has failed with these inputs".into(),
            skipped: "it was skipped or pending last time".into(),
        }
    }

    /// Takes a state whose `record` is the newest, and gives it its verdict.
    pub fn weigh(&mut self, test: &mut TestState) {
        let (layers, history, newest) = (self.layers, test.history, test.record);
        let cause = |at: RecordAt| layers[at.0].cause(at.1);
        let with = |outcome| history.iter().filter(move |&at| record(layers, at).outcome == outcome);
        let holding = |outcome| with(outcome).find(|&at| cause(at).is_none());
        let (pass, failure) = (holding(Outcome::Passed), holding(Outcome::Failed));
        test.flaky = (pass.is_some() && failure.is_some())
            || with(Outcome::Failed)
                .any(|failed| with(Outcome::Passed).any(|passed| self.are_alike(failed.0, passed.0)));
        (test.reason, test.record) = match (record(layers, newest).outcome, pass, failure) {
            _ if layers[newest.0].void.is_some() => (cause(newest).cloned(), newest),
            (Outcome::Failed, ..) => (Some(self.failed.clone()), newest),
            (Outcome::Skipped, ..) => (Some(self.skipped.clone()), newest),
            (_, Some(pass), _) if test.flaky => (Some(probation(history.passes_needed(layers, 0))), pass),
            (_, Some(pass), _) => (None, pass),
            (_, None, Some(failure)) if !test.flaky => (Some(self.failed_before.clone()), failure),
            (_, None, _) => (cause(newest).cloned(), newest),
        };
    }

    /// This keeps a test flaky after an edit, when neither of the records that showed it holds any longer.
    fn are_alike(&mut self, one: usize, other: usize) -> bool {
        let (first, second) = (&self.layers[one].stored.layer, &self.layers[other].stored.layer);
        one == other || *self.alike.entry((one, other)).or_insert_with(|| had_equal_inputs(first, second))
    }
}

fn had_equal_inputs(first: &Layer, second: &Layer) -> bool {
    fn files(layer: &Layer) -> impl Iterator<Item = &(String, Digest)> {
        layer.snapshot.0.iter().filter(|(_, digest)| *digest != IGNORED)
    }
    fn answers(layer: &Layer) -> impl Iterator<Item = ((Kind, &str), u64)> {
        let outputs: FxHashSet<_> = layer.outputs.iter().map(String::as_str).collect();
        let is_answer = |kind| matches!(kind, Kind::File | Kind::Entry | Kind::Variable | Kind::Part);
        let keys = layer.numbered_keys().filter(move |key| is_answer(key.1) && !outputs.contains(key.2));
        keys.map(|(_, kind, name, id)| ((kind, name), id))
    }
    files(first).eq(files(second)) && {
        let known: FxHashMap<_, _> = answers(first).collect();
        answers(second).all(|(question, answer)| known.get(&question).is_none_or(|known| *known == answer))
    }
}
