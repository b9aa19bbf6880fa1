//! How this machine's tests have slowed when run side by side, and so how many workers pay.

use std::fs;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{
    digest,
    error::{Result, at},
    map::{
        layer::Outcome,
        store::{self, Store},
    },
    project::Project,
    select::{
        Judged,
        explain::title,
        split::{self, Weights},
        tally::{events::Ended, runs},
    },
};

const FILE: &str = "tmp/jobs/pace";
const MAX_MEASURES: usize = 20;
/// A stall is forgotten in time, or a remedy would never be noticed.
const MEASURE_LIFE_MILLIS: u64 = 14 * 24 * 60 * 60 * 1000;
/// Less test time than this says nothing about a slowdown.
const MIN_COMPARED_MICROS: u64 = 500_000;
const DEFAULT_BOOT_MICROS: u64 = 1_000_000;
/// More workers must cut the time to this share, and by this much.
const GAIN: f64 = 0.9;
const MIN_GAIN_MICROS: f64 = 500_000.0;

#[derive(Default, Serialize, Deserialize)]
pub struct Pace {
    /// For each test, the fewest workers that it has passed with, and its latest duration with so few. The map alone
    /// would not do, since a few parallel runs push the serial record out.
    calm: FxHashMap<u64, (usize, u64)>,
    measures: Vec<Measure>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Measure {
    time: u64,
    jobs: usize,
    /// What a worker spent outside its tests.
    boot_micros: u64,
    slowdown: Option<f64>,
}

/// With the title, because an added example shifts the ids of others.
fn key(file: &str, id: &str, title: &str) -> u64 {
    digest::short([file, id, title].join("\0").as_bytes())
}

impl Pace {
    pub fn load(store: &Store) -> Self {
        let bytes = store::read(&store.folder.join(FILE)).unwrap_or_default();
        let mut pace: Self = postcard::from_bytes(&bytes).unwrap_or_default();
        pace.measures.retain(|measure| runs::now().saturating_sub(measure.time) < MEASURE_LIFE_MILLIS);
        pace
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        let folder = store.scratch()?.join("jobs");
        fs::create_dir_all(&folder).map_err(at(&folder))?;
        store.write(FILE, &postcard::to_stdvec(self).unwrap_or_default())
    }

    /// Takes in the map's durations, and forgets the tests that it no longer has.
    pub fn learn(&mut self, project: &Project, layers: &mut [Judged]) {
        layers.iter_mut().for_each(Judged::read_titles);
        let old = std::mem::take(&mut self.calm);
        for (number, layer) in layers.iter().map(|judged| &judged.stored.layer).enumerate().rev() {
            let (jobs, here) = (runs::jobs(&layer.head.run), layer.head.environment == *project.environment());
            let tests = layer.records.iter().enumerate().filter(|(_, record)| here && !record.id.is_empty());
            for (index, record) in tests {
                let key = key(layer.name(record.file), &record.id, title(layers, (number, index)));
                let known = self.calm.get(&key).or(old.get(&key)).copied();
                let counts = record.outcome == Outcome::Passed && known.is_none_or(|(fewest, _)| jobs <= fewest);
                self.calm.extend(counts.then_some((jobs, record.micros)).or(known).map(|calm| (key, calm)));
            }
        }
    }

    /// What the test took with fewer workers than `jobs`.
    pub fn baseline(&self, test: &Ended, jobs: usize) -> Option<u64> {
        let &(fewest, micros) = self.calm.get(&key(&test.file, &test.id, &test.title))?;
        (fewest < jobs).then_some(micros)
    }

    /// Only tests that have a baseline are compared, so added tests do not read as a slowdown.
    pub fn measure<'a>(&mut self, tests: impl Iterator<Item = &'a Ended>, jobs: usize, boot_micros: u64) {
        let (then, now): (Vec<_>, Vec<_>) =
            tests.filter_map(|test| Some((self.baseline(test, jobs)?, test.micros))).unzip();
        let (then, now) = (split::total(then), split::total(now));
        let slowdown =
            (then.max(now) >= MIN_COMPARED_MICROS).then(|| now as f64 / then.max(MIN_COMPARED_MICROS / 10) as f64);
        self.measures.push(Measure { time: runs::now(), jobs, boot_micros, slowdown });
        // Many small runs must not push out the few that show a slowdown.
        if self.measures.len() > MAX_MEASURES {
            let oldest = self.measures.iter().take(MAX_MEASURES).position(|measure| measure.slowdown.is_none());
            self.measures.remove(oldest.unwrap_or_default());
        }
    }

    /// From the latest run with the nearest number of workers, as if each further worker cost the same.
    fn slowdown(&self, jobs: usize) -> f64 {
        let measured = self.measures.iter().rev().filter_map(|measure| Some((measure.jobs, measure.slowdown?)));
        let nearest = measured.filter(|(then, _)| *then > 1).min_by_key(|(then, _)| then.abs_diff(jobs));
        nearest.map_or(1.0, |(then, slowdown)| 1.0 + (slowdown - 1.0).max(0.0) * (jobs - 1) as f64 / (then - 1) as f64)
    }

    /// Returns the number of workers, and why.
    pub fn choose(&self, weights: &Weights, cores: usize) -> (usize, String) {
        let boot = self.measures.iter().map(|measure| measure.boot_micros).min().unwrap_or(DEFAULT_BOOT_MICROS);
        let time = |jobs| boot as f64 + split::longest(weights, jobs) as f64 * self.slowdown(jobs);
        let (mut best, mut shortest) = (1, time(1));
        for (jobs, time) in (2..=cores.min(weights.len())).map(|jobs| (jobs, time(jobs))) {
            if time <= shortest * GAIN && time <= shortest - MIN_GAIN_MICROS {
                (best, shortest) = (jobs, time);
            }
        }
        let why = match self.slowdown(cores.max(1)) {
            _ if best == cores => "one for each core".into(),
            slowdown if slowdown >= 1.5 => {
                format!("in earlier runs, {cores} would make each test {slowdown:.1} times slower")
            }
            _ => "more would save too little on this selection".into(),
        };
        (best, why)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000;

    fn files(count: usize, micros: u64) -> Weights {
        (0..count).map(|index| (index.to_string(), micros)).collect()
    }

    fn ended(id: &str, micros: u64) -> Ended {
        let (file, title, programs) = Default::default();
        Ended { file, id: id.into(), title, outcome: Outcome::Passed, micros, cpu_micros: 0, programs }
    }

    fn after(tests: &[Ended]) -> Pace {
        let mut pace = Pace::default();
        pace.calm.insert(key("", "old", ""), (1, 10 * SECOND));
        pace.measure(tests.iter(), 8, SECOND);
        pace
    }

    #[test]
    fn follows_the_size_of_the_selection() {
        let choose = |weights| Pace::default().choose(&weights, 8).0;
        assert_eq!([choose(files(80, SECOND)), choose(files(3, 9 * SECOND)), choose(files(80, 1000))], [8, 3, 1]);
        assert_eq!(choose(files(0, 0)), 1);
    }

    #[test]
    fn backs_off_after_a_stall() {
        assert_eq!(after(&[ended("old", 160 * SECOND)]).choose(&files(80, SECOND), 8).0, 1);
        assert!((2..8).contains(&after(&[ended("old", 50 * SECOND)]).choose(&files(80, SECOND), 8).0));
    }

    #[test]
    fn takes_no_added_test_for_a_slowdown() {
        assert_eq!(after(&[ended("old", 10 * SECOND), ended("new", 900 * SECOND)]).choose(&files(80, SECOND), 8).0, 8);
    }
}
