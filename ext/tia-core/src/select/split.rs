//! Deals test files out to shards. A file is never divided, so neither is a class or a top-level group.

use std::{cmp::Reverse, collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::tally::runs;
use crate::{
    digest,
    error::{Error, Result},
    path,
    project::Project,
    select::{Judged, Selection, Selector},
    tree::{IGNORED, Snapshot, Tree},
};

pub const MAX_SHARDS: usize = 10_000;
/// What a recorded duration leaves out: loading the file, and the runner's work between tests.
const FILE_MICROS: u64 = 5_000;
const TEST_MICROS: u64 = 200;
/// A guess for a project with no durations at all. Real suites lie between 50 and 150.
const MICROS_PER_BYTE: f64 = 100.0;

/// The expected microseconds of each selected file.
pub type Weights = BTreeMap<String, u64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    /// Counts from 1.
    index: usize,
    count: usize,
}

impl Shard {
    pub fn each(count: usize) -> impl Iterator<Item = Self> {
        (1..=count).map(move |index| Self { index, count })
    }

    pub fn tag(self) -> String {
        format!("{}of{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |part: &str| part.trim().parse().ok();
        match text.split_once('/').and_then(|(index, count)| number(index).zip(number(count))) {
            Some((index, count)) if (1..=count).contains(&index) && count <= MAX_SHARDS => Ok(Self { index, count }),
            _ => Err(Error::Message(format!(
                "{text:?} is not a shard: write I/N, with I from 1 to N and N at most {MAX_SHARDS}, as in 1/4"
            ))),
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

/// One shard's view of a deal.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Split {
    shard: Shard,
    owners: BTreeMap<String, usize>,
}

/// The files that are one process's to run: everything, narrowed to a machine and then perhaps to a worker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Share(Vec<Split>);

impl Share {
    pub fn is_whole(&self) -> bool {
        self.0.is_empty()
    }

    /// A file that nobody expected goes by its name, so it too has exactly one owner.
    pub fn owns(&self, file: &str) -> bool {
        self.0.iter().all(|Split { shard, owners }| {
            let by_name = || (digest::short(file.as_bytes()) % shard.count as u64) as usize + 1;
            owners.get(file).copied().unwrap_or_else(by_name) == shard.index
        })
    }

    /// `together` has the pairs of files of which one needs the other to run first.
    pub fn narrow(mut self, shard: Shard, weights: &Weights, together: &[(String, String)]) -> Self {
        let leaders = leaders(together);
        let mut units = Weights::new();
        for (file, &weight) in weights.iter().filter(|(file, _)| self.owns(file)) {
            let unit = units.entry(leaders.get(file).copied().unwrap_or(file).clone()).or_default();
            *unit = unit.saturating_add(weight);
        }
        let mut owners = deal(units.iter(), shard.count).0;
        for (file, leader) in leaders {
            let owner = *owners.entry(leader.clone()).or_insert(1);
            owners.insert(file.clone(), owner);
        }
        self.0.push(Split { shard, owners });
        self
    }

    /// Every shard must deal alike, though a sibling's results may have reached its map already. So the deal ignores
    /// what shards have recorded for this very code.
    pub fn of(shard: Shard, project: &Project, tree: &Tree, mut layers: Vec<Judged>) -> Self {
        let code = code_digest(&tree.snapshot);
        layers.retain(|judged| {
            let layer = &judged.stored.layer;
            !(runs::is_shard(&layer.head.run) && code_digest(&layer.snapshot) == code)
        });
        let selection = Selection::new(project, tree, &layers, Vec::new());
        Self::default().narrow(shard, &weights(project, &selection), &selection.together)
    }
}

/// The layers to select from. [`Share::of`] needs each judged whole, since it sets the newest ones aside.
pub fn judge(selector: &Selector, shard: Option<Shard>) -> (Vec<Judged>, Vec<String>) {
    if shard.is_some() { selector.judge() } else { selector.judge_briefly() }
}

/// For each file in a pair, one file that stands for all that it is chained to.
fn leaders(pairs: &[(String, String)]) -> BTreeMap<&String, &String> {
    let mut leaders = BTreeMap::new();
    for (first, second) in pairs {
        let [first, second] = [first, second].map(|file| *leaders.entry(file).or_insert(file));
        leaders
            .values_mut()
            .filter(|leader| **leader == first.max(second))
            .for_each(|leader| *leader = first.min(second));
    }
    leaders
}

/// Longest first, each to the shard with the least so far. Returns the owners and the loads.
fn deal<'a>(files: impl Iterator<Item = (&'a String, &'a u64)>, count: usize) -> (BTreeMap<String, usize>, Vec<u64>) {
    let mut files: Vec<_> = files.collect();
    files.sort_by_key(|&(file, weight)| (Reverse(weight), file));
    let mut loads = vec![0u64; count];
    let owners = files.into_iter().map(|(file, &weight)| {
        let least = (0..count).min_by_key(|&index| loads[index]).unwrap_or_default();
        loads[least] = loads[least].saturating_add(weight);
        (file.clone(), least + 1)
    });
    (owners.collect(), loads)
}

/// The microseconds that the slowest of `count` shards would take.
pub fn longest(weights: &Weights, count: usize) -> u64 {
    deal(weights.iter(), count.max(1)).1.into_iter().max().unwrap_or_default()
}

pub fn total(micros: impl IntoIterator<Item = u64>) -> u64 {
    micros.into_iter().fold(0, u64::saturating_add)
}

/// Enough machines that each has about `target` microseconds of tests, and none that the longest file would leave idle.
pub fn machines(weights: &Weights, target: u64) -> usize {
    let share = weights.values().copied().max().unwrap_or_default().max(target).max(1);
    (total(weights.values().copied()).div_ceil(share) as usize).clamp(weights.len().min(1), weights.len())
}

/// A new test is taken to be like the others of its file, and a new file like other files of its size.
pub fn weights(project: &Project, selection: &Selection) -> Weights {
    let size = |name: &str| project.absolute(name).and_then(|path| path.metadata().ok()).map_or(0, |data| data.len());
    let rate = std::cell::LazyCell::new(|| {
        let timed = || selection.files.iter().filter(|(_, file)| !file.tests.is_empty());
        let micros = total(timed().flat_map(|(_, file)| file.tests.values()).map(|test| test.micros));
        let bytes = total(timed().map(|(name, _)| size(name)));
        if bytes == 0 { MICROS_PER_BYTE } else { micros as f64 / bytes as f64 }
    });
    let selected = selection.files.iter().filter(|(_, file)| file.reason().is_some());
    let weighed = selected.map(|(name, file)| {
        let micros = if file.tests.is_empty() {
            (size(name) as f64 * *rate) as u64
        } else {
            let mean = total(file.tests.values().map(|test| test.micros)) / file.tests.len() as u64;
            let tests = file.known().into_iter().filter(|(_, test)| test.is_none_or(|test| test.reason.is_some()));
            total(tests.map(|(_, test)| test.map_or(mean, |test| test.micros).saturating_add(TEST_MICROS)))
        };
        (name.clone(), micros.saturating_add(FILE_MICROS))
    });
    weighed.collect()
}

/// Stands for the Ruby files alone, which unlike reports and logs are the same before and after a run.
pub fn code_digest(snapshot: &Snapshot) -> String {
    digest_of(snapshot, path::is_ruby)
}

pub fn digest_of(snapshot: &Snapshot, counts: impl Fn(&str) -> bool) -> String {
    let mut bytes = Vec::new();
    for (name, digest) in snapshot.0.iter().filter(|(name, digest)| *digest != IGNORED && counts(name)) {
        bytes.extend([name.as_bytes(), &[0], digest].concat());
    }
    format!("{:016x}", digest::short(&bytes))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn files(weights: &[u64]) -> Weights {
        weights.iter().enumerate().map(|(index, &weight)| (format!("{index}_spec.rb"), weight)).collect()
    }

    #[test]
    fn reads_shards() {
        assert_eq!(" 2 / 03\r\n".parse::<Shard>().unwrap().to_string(), "2/3");
        assert!(
            ["0/2", "3/2", "1/0", "1", "/", "-1/2", "1/2/3", "1.0/2"].iter().all(|bad| bad.parse::<Shard>().is_err())
        );
    }

    #[test]
    fn starts_no_machine_that_would_idle() {
        assert_eq!(machines(&files(&[]), 60), 0);
        assert_eq!(machines(&files(&[1, 1]), 60), 1);
        assert_eq!(machines(&files(&[30; 8]), 60), 4);
        assert_eq!(machines(&files(&[600, 30, 30, 30, 30]), 60), 2);
    }

    #[test]
    fn keeps_chained_files_together() {
        let pairs = [(0, 1), (2, 1)].map(|(first, second)| (format!("{first}_spec.rb"), format!("{second}_spec.rb")));
        let weights = files(&[1; 4]);
        let share = Share::default().narrow("1/4".parse().unwrap(), &weights, &pairs);
        assert_eq!(weights.keys().map(|file| share.owns(file)).collect::<Vec<_>>(), [true, true, true, false]);
    }

    proptest! {
        #[test]
        fn every_file_has_one_owner(weights in prop::collection::vec(any::<u64>(), 0..30), machines in 1..5usize, jobs in 1..4usize) {
            let weights = files(&weights);
            let shares = Shard::each(machines).map(|shard| Share::default().narrow(shard, &weights, &[]));
            let shares: Vec<_> =
                shares.flat_map(|share| Shard::each(jobs).map(|job| share.clone().narrow(job, &weights, &[])).collect::<Vec<_>>()).collect();
            for file in weights.keys().map(String::as_str).chain(["new_spec.rb", "other_test.rb"]) {
                prop_assert_eq!(shares.iter().filter(|share| share.owns(file)).count(), 1);
            }
        }

        #[test]
        fn shards_differ_by_at_most_one_file(weights in prop::collection::vec(0..1000u64, 1..30), count in 1..6usize) {
            let loads = deal(files(&weights).iter(), count).1;
            prop_assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= *weights.iter().max().unwrap());
        }
    }
}
