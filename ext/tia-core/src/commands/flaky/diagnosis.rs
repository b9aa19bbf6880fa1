//! Finds why a test fails, by running it with fewer and fewer others.

use std::collections::BTreeSet;

use serde::Serialize;

use super::log::{Attempt, Log};
use crate::select::{selection::findings::Name, tally::count};

/// For each test. Halving 30,000 tests takes up to 30.
const MAX_TRIALS: usize = 48;
/// How often a trial must come out the same way to be believed.
const REPEATS: usize = 2;
/// How often a test that reads a clock is run alone, in the hope that it fails.
const CLOCK_REPEATS: usize = 5;
const MAX_CLOCKS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Order,
    SharedResource,
    Time,
    Unknown,
    /// Not flaky: it never passed.
    Broken,
}

impl Cause {
    pub fn word(self) -> &'static str {
        match self {
            Self::Order => "order",
            Self::SharedResource => "shared resource",
            Self::Time => "time",
            Self::Unknown => "unknown",
            Self::Broken => "broken",
        }
    }
}

/// A run of only these tests, one at a time.
#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub tests: Vec<String>,
    pub seed: Option<u64>,
}

#[derive(Debug)]
pub struct Diagnosis {
    pub cause: Cause,
    pub evidence: Vec<String>,
    /// A trial in which the test fails.
    pub shown_by: Option<Trial>,
    pub needs: Vec<Name>,
}

impl Diagnosis {
    pub fn new(cause: Cause, evidence: Vec<String>) -> Self {
        Self { cause, evidence, shown_by: None, needs: Vec::new() }
    }

    fn shown_by(self, trial: Trial) -> Self {
        Self { shown_by: Some(trial), ..self }
    }
}

enum Halt {
    /// This trial has yet to be made.
    Wanted(Trial),
    Spent,
}

/// An attempt, with the run that it was part of.
type Sighting<'a> = (&'a Log, &'a Attempt);

pub struct Case<'a> {
    name: &'a Name,
    sightings: Vec<Sighting<'a>>,
    /// Gives the log of the next trial, if it has been made.
    next_log: &'a mut dyn FnMut() -> Option<Log>,
    trials: usize,
}

impl<'a> Case<'a> {
    pub fn new(name: &'a Name, runs: &'a [Log], next_log: &'a mut dyn FnMut() -> Option<Log>) -> Self {
        let sightings = runs.iter().flat_map(|log| log.of(name).map(move |attempt| (log, attempt))).collect();
        Self { name, sightings, next_log, trials: 0 }
    }

    /// The diagnosis, or the trial that it waits for. `None` if the test failed in no run and no trial.
    pub fn diagnose(mut self) -> Result<Option<Diagnosis>, Trial> {
        match self.examine() {
            Ok(diagnosis) => Ok(diagnosis),
            Err(Halt::Wanted(trial)) => Err(trial),
            Err(Halt::Spent) => {
                Ok(Some(Diagnosis::new(Cause::Unknown, vec![format!("{MAX_TRIALS} trials did not narrow it down")])))
            }
        }
    }

    fn examine(&mut self) -> Result<Option<Diagnosis>, Halt> {
        let failing = self.sightings.iter().copied().find(|(_, attempt)| attempt.failed);
        let passing = self.sightings.iter().copied().find(|(_, attempt)| !attempt.failed && attempt.passed);
        let seed = failing.or(passing).and_then(|(_, attempt)| attempt.seed);
        let alone = self.alone(seed)?;
        let failures = alone.iter().filter(|attempt| attempt.failed).count();
        let passes_alone = alone.iter().any(|attempt| attempt.passed);
        let clocks: BTreeSet<_> = alone.iter().flat_map(|attempt| &attempt.clocks).collect();
        let (own, deeper): (Vec<&String>, Vec<_>) = clocks.iter().partition(|clock| clock.contains(&self.name.file));
        let told = own.into_iter().chain(deeper).take(MAX_CLOCKS).map(|clock| format!("it calls {clock}"));
        let mut evidence = vec![format!("alone, it failed {failures} of {}", count(alone.len(), "time"))];
        if failures == alone.len() && passes_alone {
            evidence.push("a retry then turned it green".into());
        }
        evidence.extend(told);

        if failures == 0 {
            let Some(failing) = failing else { return Ok(None) };
            if !passes_alone {
                return Ok(Some(Diagnosis::new(Cause::Unknown, vec!["it could not be run alone".into()])));
            }
            if let Some(diagnosis) = self.collision()? {
                return Ok(Some(diagnosis));
            }
            if let Some(diagnosis) = self.pollution(failing)? {
                return Ok(Some(diagnosis));
            }
            if self.failures().all(|(log, attempt)| log.beside(attempt).next().is_some()) {
                evidence.push("it failed only while other tests ran, but they wrote no path in common".into());
            }
            return Ok(Some(Diagnosis::new(Cause::Unknown, evidence)));
        }
        let cause = if clocks.is_empty() { Cause::Unknown } else { Cause::Time };
        let cause = match passing {
            _ if passes_alone => cause,
            Some((_, attempt)) if attempt.seed != seed && self.comes_out(&[], attempt.seed, false, REPEATS)? => {
                evidence.push("alone, it passes with another seed".into());
                Cause::Unknown
            }
            Some(passing) => match self.reliance(passing)? {
                Some(diagnosis) => return Ok(Some(diagnosis)),
                None => cause,
            },
            None if self.sightings.iter().any(|(_, attempt)| attempt.passed) => cause,
            None => Cause::Broken,
        };
        Ok(Some(Diagnosis::new(cause, evidence).shown_by(self.trial(&[], seed))))
    }

    fn failures(&self) -> impl Iterator<Item = Sighting<'a>> {
        self.sightings.iter().copied().filter(|(_, attempt)| attempt.failed)
    }

    fn alone(&mut self, seed: Option<u64>) -> Result<Vec<Attempt>, Halt> {
        let mut attempts = Vec::new();
        for repeat in 0..CLOCK_REPEATS {
            let may_yet_fail = |attempt: &Attempt| !attempt.failed && !attempt.clocks.is_empty();
            if repeat >= REPEATS && !attempts.iter().all(may_yet_fail) {
                break;
            }
            attempts.extend(self.run(&[], seed)?.of(self.name).cloned());
        }
        Ok(attempts)
    }

    /// It passes alone. Did a test that ran beside it write the same path?
    fn collision(&mut self) -> Result<Option<Diagnosis>, Halt> {
        let own: BTreeSet<_> = self.sightings.iter().flat_map(|(_, attempt)| &attempt.wrote).collect();
        let beside =
            self.failures().flat_map(|(log, attempt)| log.beside(attempt).map(move |other| (log, attempt, other)));
        let clashes = beside.flat_map(|(log, attempt, other)| {
            other.wrote.iter().filter(|path| own.contains(path)).map(move |path| (log, attempt, other, path))
        });
        // A path that every test writes, such as a log, is the least likely to matter.
        let writers = |log: &Log, path| log.attempts.iter().filter(|attempt| attempt.wrote.contains(path)).count();
        let Some((log, attempt, other, path)) = clashes.min_by_key(|&(log, _, _, path)| writers(log, path)) else {
            return Ok(None);
        };
        let mut company = log.before(attempt);
        company.push(other.name.clone());
        let evidence = vec![
            format!("it and {} both wrote {path}, and were running at the same time", other.name),
            "it passes alone, and when the tests run one at a time".into(),
        ];
        Ok(self.comes_out(&company, attempt.seed, false, 1)?.then(|| Diagnosis::new(Cause::SharedResource, evidence)))
    }

    /// It passes alone. Does an earlier test make it fail?
    fn pollution(&mut self, failing: Sighting) -> Result<Option<Diagnosis>, Halt> {
        Ok(self.culprits(failing)?.map(|culprits| {
            let evidence = vec![format!("it passes alone, and fails after {}", list(&culprits, failing.0))];
            Diagnosis::new(Cause::Order, evidence).shown_by(self.trial(&culprits, failing.1.seed))
        }))
    }

    /// It fails alone. Does an earlier test make it pass?
    fn reliance(&mut self, passing: Sighting) -> Result<Option<Diagnosis>, Halt> {
        Ok(self.culprits(passing)?.map(|needs| {
            let evidence = vec![
                format!("it fails alone, and passes after {}", list(&needs, passing.0)),
                "from now on they are selected together".into(),
            ];
            Diagnosis { needs, ..Diagnosis::new(Cause::Order, evidence).shown_by(self.trial(&[], passing.1.seed)) }
        }))
    }

    /// The fewest earlier tests after which it comes out as it did in this run, and not as it does alone.
    fn culprits(&mut self, (log, attempt): Sighting) -> Result<Option<Vec<Name>>, Halt> {
        let earlier = log.before(attempt);
        if earlier.is_empty() || !self.comes_out(&earlier, attempt.seed, attempt.failed, 1)? {
            return Ok(None);
        }
        let fewest = self.narrow(&[], &earlier, attempt)?;
        // Chance could have led the search, so both halves of the claim are tried again.
        let holds = self.comes_out(&fewest, attempt.seed, attempt.failed, REPEATS)?
            && self.comes_out(&[], attempt.seed, !attempt.failed, 1)?;
        Ok(holds.then_some(fewest))
    }

    /// `kept` and `suspects` together give the attempt's outcome. Returns the suspects that it takes.
    fn narrow(&mut self, kept: &[Name], suspects: &[Name], attempt: &Attempt) -> Result<Vec<Name>, Halt> {
        if suspects.len() == 1 {
            return Ok(suspects.to_vec());
        }
        let (early, late) = suspects.split_at(suspects.len() / 2);
        for half in [late, early] {
            if self.comes_out(&[kept, half].concat(), attempt.seed, attempt.failed, 1)? {
                return self.narrow(kept, half, attempt);
            }
        }
        let early = self.narrow(&[kept, late].concat(), early, attempt)?;
        let late = self.narrow(&[kept, &early].concat(), late, attempt)?;
        Ok([early, late].concat())
    }

    /// Whether the test fails, or else cleanly passes, each time that it runs with these others.
    fn comes_out(&mut self, others: &[Name], seed: Option<u64>, failed: bool, times: usize) -> Result<bool, Halt> {
        for _ in 0..times {
            let log = self.run(others, seed)?;
            if log.of(self.name).next().is_none_or(|first| first.failed != failed || !(first.failed || first.passed)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn run(&mut self, others: &[Name], seed: Option<u64>) -> Result<Log, Halt> {
        self.trials += 1;
        if self.trials > MAX_TRIALS {
            return Err(Halt::Spent);
        }
        (self.next_log)().ok_or_else(|| Halt::Wanted(self.trial(others, seed)))
    }

    fn trial(&self, others: &[Name], seed: Option<u64>) -> Trial {
        Trial { tests: others.iter().chain([self.name]).map(Name::to_string).collect(), seed }
    }
}

fn list(names: &[Name], log: &Log) -> String {
    let describe = |name: &Name| match log.of(name).next().filter(|attempt| attempt.title != name.id) {
        Some(attempt) => format!("{name} ({})", attempt.title),
        None => name.to_string(),
    };
    names.iter().map(describe).collect::<Vec<_>>().join(" and ")
}
