//! Levels the workers of `tia run --jobs` while they run, since no recorded duration is exact.
//!
//! A few short files of each worker are spares. Each is loaded by one other worker too, and run by whichever of the
//! two claims it first.

use std::{cmp::Reverse, collections::BTreeMap, fs, os::unix::fs::symlink, path::Path};

use serde::{Deserialize, Serialize};

use super::split::{self, Share, Weights};
use crate::{digest, path};

/// A worker can give away this part of its time.
const SPARE_PART: u64 = 10;
/// No spare is more than this part of it, so that the workers can end as close as that.
const FILE_PART: u64 = 50;

/// What `tia run` fixes for one process.
#[derive(Serialize, Deserialize)]
pub struct Frozen {
    pub share: Share,
    pub spares: Spares,
}

/// The spares that one worker may claim.
#[derive(Default, Serialize, Deserialize)]
pub struct Spares {
    /// Holds the claims of all workers.
    folder: String,
    worker: usize,
    files: BTreeMap<String, Spare>,
}

#[derive(Serialize, Deserialize)]
struct Spare {
    /// A worker tries its own, longest first, then those of others, shortest first.
    turn: usize,
    owner: usize,
}

/// Who gets a spare that nobody has claimed yet.
#[derive(Clone, Copy)]
pub enum Claimant {
    ThisWorker,
    Owner,
}

impl Spares {
    /// Returns the spares of each share. `movable` has the files that could run in any worker, each with the number
    /// of its tests.
    pub fn choose(shares: &[Share], weights: &Weights, movable: &BTreeMap<String, usize>, folder: &Path) -> Vec<Self> {
        let count = shares.len();
        let mut lists = vec![(Vec::new(), Vec::new()); count];
        for (owner, share) in shares.iter().enumerate().filter(|_| count > 1) {
            let mut files: Vec<_> = weights.iter().filter(|(file, _)| share.owns(file)).collect();
            let time = split::total(files.iter().map(|(_, weight)| **weight));
            files.retain(|(file, weight)| **weight <= time / FILE_PART && movable.contains_key(*file));
            // A file takes as long to load as it has tests, so few slow ones are the cheapest to load twice.
            files.sort_by_key(|(file, weight)| Reverse(**weight / movable[*file].max(1) as u64));
            let (mut left, others) = (time / SPARE_PART, (1..count).cycle().map(|step| (owner + step) % count));
            for ((file, &weight), other) in files.into_iter().zip(others) {
                lists[owner].0.push((file, owner));
                lists[other].1.push((file, owner));
                left = left.saturating_sub(weight);
                if left == 0 {
                    break;
                }
            }
        }
        let spares = lists.into_iter().enumerate().map(|(worker, (mut own, mut others))| {
            own.sort_by_key(|(file, _)| Reverse(weights[*file]));
            others.sort_by_key(|(file, _)| weights[*file]);
            let turns = own.into_iter().chain(others).enumerate();
            let files = turns.map(|(turn, (file, owner))| (file.clone(), Spare { turn, owner })).collect();
            Self { folder: path::encode(folder), worker, files }
        });
        spares.collect()
    }

    pub fn turn(&self, file: &str) -> Option<usize> {
        self.files.get(file).map(|spare| spare.turn)
    }

    /// Whether this worker has the file, or `None` if that cannot be told. A link is made whole or not at all, and
    /// names the worker, so a later process of the same command gets the same answer.
    pub fn claim(&self, file: &str, claimant: Claimant) -> Option<bool> {
        let link = path::decode(&self.folder).join(format!("{:016x}.claim", digest::short(file.as_bytes())));
        let claimant = match claimant {
            Claimant::ThisWorker => self.worker,
            Claimant::Owner => self.files.get(file)?.owner,
        };
        let _ = symlink(claimant.to_string(), &link);
        fs::read_link(&link).ok().map(|holder| holder == Path::new(&self.worker.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::select::split::Shard;

    fn deal(weights: &Weights, jobs: usize, folder: &Path) -> (Vec<Share>, Vec<Spares>) {
        let shares: Vec<_> = Shard::each(jobs).map(|job| Share::default().narrow(job, weights, &[])).collect();
        let movable = weights.keys().filter(|file| !file.starts_with('1')).map(|file| (file.clone(), 1)).collect();
        let spares = Spares::choose(&shares, weights, &movable, folder);
        (shares, spares)
    }

    fn files(weights: &[u64]) -> Weights {
        weights.iter().enumerate().map(|(index, &weight)| (format!("{index}_spec.rb"), weight)).collect()
    }

    #[test]
    fn spares_a_tenth_in_short_files() {
        let weights = files(&[[500, 500].as_slice(), &[10; 100]].concat());
        let (shares, spares) = deal(&weights, 2, Path::new(""));
        let mut turns: Vec<_> =
            spares[0].files.iter().map(|(file, spare)| (spare.turn, shares[0].owns(file))).collect();
        turns.sort_unstable();
        assert_eq!(turns.iter().map(|(_, own)| *own).collect::<Vec<_>>(), [[true; 10], [false; 10]].concat());
        assert!(spares[0].files.keys().all(|file| weights[file] == 10 && !file.starts_with('1')));
    }

    #[test]
    fn gives_a_file_to_the_first_that_claims_it() {
        let folder = tempfile::tempdir().unwrap();
        let spares = deal(&files(&[10; 200]), 2, folder.path()).1;
        let claims = [1, 0, 1].map(|worker| spares[worker].claim("0_spec.rb", Claimant::ThisWorker));
        assert_eq!(claims, [Some(true), Some(false), Some(true)]);
        folder.close().unwrap();
        assert_eq!(spares[0].claim("0_spec.rb", Claimant::ThisWorker), None);
    }

    proptest! {
        #[test]
        fn every_spare_has_its_owner_and_one_other(weights in prop::collection::vec(0..100u64, 0..400), jobs in 1..5usize) {
            let weights = files(&weights);
            let (shares, spares) = deal(&weights, jobs, Path::new(""));
            for file in weights.keys() {
                let holders = shares.iter().zip(&spares).filter(|(_, spares)| spares.turn(file).is_some());
                let mut own: Vec<_> = holders.map(|(share, _)| share.owns(file)).collect();
                own.sort_unstable();
                prop_assert!(own.is_empty() || own == [false, true]);
            }
        }
    }
}
