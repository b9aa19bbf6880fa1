//! Holds the results of full runs against what selection would have done.

use std::{cmp::Reverse, collections::BTreeMap};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    count, duration, label,
    runs::{self, Saving},
};
use crate::{
    error::Result,
    map::{layer::Outcome, store::Store},
    select::{Judged, Selection, split::total},
};

pub const KIND: &str = "audit";
/// An outage can fail every test. Beyond this many, a process's failures are counted but not named.
const MAX_NAMED: usize = 1_000;
const TOP_CAUSES: usize = 5;

/// What a failure says about selection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Missed,
    Flaky,
    Caught,
    /// It was selected only because it had failed before, which proves nothing.
    Repeated,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Failure {
    test: String,
    title: String,
    verdict: Verdict,
}

/// One process's file.
#[derive(Default, Serialize, Deserialize)]
struct Entry {
    saving: Saving,
    /// A digest of the files under test.
    tree: String,
    failures: Vec<Failure>,
    unnamed: BTreeMap<Verdict, u64>,
    /// The tests that passed after failing last time.
    recovered: Vec<String>,
}

/// One process's audit in progress.
#[derive(Default)]
pub struct Audit {
    /// What a failure would mean, for the tests whose record is a failure.
    suspects: FxHashMap<String, Verdict>,
    failures: BTreeMap<String, Failure>,
    recovered: Vec<String>,
    skipped: u64,
    saved_micros: u64,
}

impl Audit {
    pub fn new(selection: &Selection, layers: &[Judged]) -> Self {
        let mut audit = Self::default();
        for (name, file) in &selection.files {
            for (id, test) in &file.tests {
                let (layer, record) = test.record;
                if layers[layer].stored.layer.records[record].outcome == Outcome::Failed {
                    audit.suspects.insert(label(name, id), Verdict::Repeated);
                }
                if test.flaky {
                    audit.suspects.insert(label(name, id), Verdict::Flaky);
                }
            }
        }
        audit
    }

    /// In a forked child: the parent tells of the tests so far.
    pub fn disown(&mut self) {
        *self = Self { suspects: std::mem::take(&mut self.suspects), ..Self::default() };
    }

    pub fn note(&mut self, test: String, title: &str, outcome: Outcome, skippable: bool, micros: u64) {
        if skippable && !self.failures.contains_key(&test) {
            (self.skipped, self.saved_micros) = (self.skipped + 1, self.saved_micros.saturating_add(micros));
        }
        let suspicion = self.suspects.get(&test).copied();
        match (outcome, self.failures.get_mut(&test)) {
            // A retry turned it green.
            (Outcome::Passed, Some(failure)) => failure.verdict = Verdict::Flaky,
            (Outcome::Passed, None) if suspicion.is_some() => self.recovered.push(test),
            (Outcome::Failed, _) => {
                let verdict = if skippable { Verdict::Missed } else { suspicion.unwrap_or(Verdict::Caught) };
                self.failures.insert(test.clone(), Failure { test, title: title.into(), verdict });
            }
            _ => {}
        }
    }

    pub fn lines(&self, ran: usize) -> Vec<String> {
        let missed: Vec<_> = self.failures.values().filter(|failure| failure.verdict == Verdict::Missed).collect();
        let verdict = match missed.len() {
            0 => "no failure".into(),
            number => count(number, "failure"),
        };
        let summary = format!(
            "audit: selection would have skipped {} of {}, saving {}, and missed {verdict}",
            self.skipped,
            count(ran, "test"),
            duration(self.saved_micros)
        );
        let named = missed.iter().map(|failure| format!("missed: {}", super::titled(&failure.test, &failure.title)));
        named.chain([summary]).collect()
    }

    pub fn save(&self, store: &Store, saving: Saving, tree: String) -> Result<()> {
        let mut failures: Vec<_> = self.failures.values().cloned().collect();
        failures.sort_by_key(|failure| failure.verdict);
        let mut unnamed = BTreeMap::new();
        failures.drain(failures.len().min(MAX_NAMED)..).for_each(|rest| *unnamed.entry(rest.verdict).or_default() += 1);
        let saving = Saving { skipped: self.skipped, saved_micros: self.saved_micros, ..saving };
        let recovered = self.recovered.iter().take(MAX_NAMED).cloned().collect();
        runs::write(store, KIND, &Entry { saving, tree, failures, unnamed, recovered })
    }
}

/// All the audits that the map's folder holds. Their text came with the map, so it is untrusted.
#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub runs: usize,
    pub tests: u64,
    pub skippable: u64,
    pub seconds: f64,
    pub saved_seconds: f64,
    pub caught: u64,
    pub missed: u64,
    pub flaky: u64,
    pub repeated: u64,
    /// Newest first.
    pub misses: Vec<Miss>,
    /// The commonest first.
    pub full_runs: Vec<FullRun>,
}

#[derive(Debug, Serialize)]
pub struct Miss {
    pub test: String,
    pub title: String,
    pub run: String,
    pub commit: String,
}

#[derive(Debug, Serialize)]
pub struct FullRun {
    pub cause: String,
    pub runs: usize,
}

pub fn summary(store: &Store) -> Summary {
    let entries: Vec<Entry> = runs::read(store, KIND);
    // Newest first, so that `recovered` holds only passes that came later than the entry at hand.
    let (mut recovered, mut misses) = (rustc_hash::FxHashSet::default(), Vec::new());
    let mut verdicts = Vec::new();
    for entry in &entries {
        for Failure { test, title, verdict } in &entry.failures {
            let verdict = if recovered.contains(&(&entry.tree, test)) { Verdict::Flaky } else { *verdict };
            verdicts.push((verdict, 1));
            if verdict == Verdict::Missed {
                let (run, commit) = (entry.saving.run.clone(), entry.saving.commit.clone());
                misses.push(Miss { test: test.clone(), title: title.clone(), run, commit });
            }
        }
        verdicts.extend(entry.unnamed.clone());
        recovered.extend(entry.recovered.iter().map(|test| (&entry.tree, test)));
    }
    let number = |wanted| total(verdicts.iter().filter(|(verdict, _)| *verdict == wanted).map(|entry| entry.1));
    let audits = runs::join(entries.iter().map(|entry| entry.saving.clone()));
    let sum = |field: fn(&Saving) -> u64| total(audits.iter().map(field));
    let mut causes = BTreeMap::<&String, usize>::new();
    audits.iter().flat_map(|run| &run.everything).for_each(|cause| *causes.entry(cause).or_default() += 1);
    let mut full_runs: Vec<_> =
        causes.into_iter().map(|(cause, runs)| FullRun { cause: cause.clone(), runs }).collect();
    full_runs.sort_by_key(|full| Reverse(full.runs));
    full_runs.truncate(TOP_CAUSES);
    Summary {
        runs: audits.len(),
        tests: sum(|run| run.ran),
        skippable: sum(|run| run.skipped),
        seconds: sum(|run| run.ran_micros) as f64 / 1e6,
        saved_seconds: sum(|run| run.saved_micros) as f64 / 1e6,
        caught: number(Verdict::Caught),
        missed: number(Verdict::Missed),
        flaky: number(Verdict::Flaky),
        repeated: number(Verdict::Repeated),
        misses,
        full_runs,
    }
}

impl Summary {
    pub fn lines(&self) -> Vec<String> {
        let time = |seconds: f64| duration((seconds * 1e6) as u64);
        let share = 100.0 * self.saved_seconds / self.seconds.max(1e-6);
        let mut lines = vec![
            format!("{} of {} in all", count(self.runs, "audit"), count(self.tests as usize, "test")),
            format!(
                "Selection would have skipped {}, saving {} of {} ({share:.0}%)",
                self.skippable,
                time(self.saved_seconds),
                time(self.seconds)
            ),
            format!(
                "Failures: {} caught, {} missed, {} flaky, {} already failing",
                self.caught, self.missed, self.flaky, self.repeated
            ),
        ];
        let mut section = |title: &str, items: Vec<String>| {
            lines.extend(items.first().map(|_| [String::new(), title.into()]).into_iter().flatten());
            lines.extend(items.iter().map(|item| format!("  {}", super::plain(item))));
        };
        let place =
            |miss: &Miss| if miss.commit.is_empty() { &miss.run } else { &miss.commit }.chars().take(12).collect();
        let miss = |miss: &Miss| [place(miss), super::titled(&miss.test, &miss.title)].join("  ");
        section("Missed:", self.misses.iter().map(miss).collect());
        let cause = |full: &FullRun| format!("{}: {}", count(full.runs, "run"), full.cause);
        section("Top causes of a full run:", self.full_runs.iter().map(cause).collect());
        lines
    }
}
