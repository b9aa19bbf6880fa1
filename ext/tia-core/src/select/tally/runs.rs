//! What past runs skipped and saved. Each process leaves a small file in the map's folder, so histories merge as
//! maps do.

use std::{
    collections::BTreeMap,
    env, fs,
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::audit;
use crate::select::split::Shard;
use crate::{
    digest,
    error::Result,
    map::store::{self, Store},
};

const SAVING: &str = "saving";
/// Of each kind.
pub const MAX_FILES: usize = 500;
const MAX_BYTES: u64 = 4 << 20;

/// What one run did. In an audit, `skipped` and `saved_micros` are what selection would have left out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Saving {
    pub run: String,
    pub commit: String,
    /// Milliseconds since 1970.
    pub time: u64,
    pub ran: u64,
    pub ran_micros: u64,
    pub skipped: u64,
    pub saved_micros: u64,
    /// Why nothing could be skipped.
    pub everything: Option<String>,
}

impl Saving {
    pub fn save(&self, store: &Store) -> Result<()> {
        write(store, SAVING, self)
    }
}

/// The recent selective runs, newest first. Their text came with the map, so it is untrusted.
pub fn savings(store: &Store) -> Vec<Saving> {
    join(read(store, SAVING))
}

/// Adds up the processes of each run.
pub(super) fn join(parts: impl IntoIterator<Item = Saving>) -> Vec<Saving> {
    let mut runs = BTreeMap::<String, Saving>::new();
    for part in parts {
        let run = runs.entry(part.run.clone()).or_default();
        *run = Saving {
            time: run.time.max(part.time),
            ran: run.ran.saturating_add(part.ran),
            ran_micros: run.ran_micros.saturating_add(part.ran_micros),
            skipped: run.skipped.saturating_add(part.skipped),
            saved_micros: run.saved_micros.saturating_add(part.saved_micros),
            everything: run.everything.take().or(part.everything),
            ..part
        };
    }
    let mut runs: Vec<_> = runs.into_values().collect();
    runs.iter_mut().filter(|run| run.skipped > 0 || run.ran == 0).for_each(|run| run.everything = None);
    runs.sort_by_key(|run| std::cmp::Reverse(run.time));
    runs
}

/// Newest first, since a name begins with its time.
fn files(store: &Store, kind: &str) -> impl Iterator<Item = PathBuf> + use<> {
    store.files(&[kind]).into_iter().rev()
}

/// A file that cannot be read costs only its line in a report.
pub(super) fn read<T: DeserializeOwned>(store: &Store, kind: &str) -> Vec<T> {
    let small = |path: &PathBuf| path.metadata().is_ok_and(|data| data.len() <= MAX_BYTES);
    let files = files(store, kind).take(MAX_FILES).filter(small);
    files.filter_map(|path| serde_json::from_slice(&store::read(&path).ok()?).ok()).collect()
}

pub(super) fn write(store: &Store, kind: &str, entry: &impl Serialize) -> Result<()> {
    let bytes = serde_json::to_vec(entry)?;
    let unique = digest::short(&[&bytes[..], &std::process::id().to_le_bytes()].concat());
    store.write(format!("{:013}-{unique:016x}.{kind}", now()), &bytes)?;
    prune(store);
    Ok(())
}

/// Keeps the newest files of each kind.
pub fn prune(store: &Store) {
    let old = [SAVING, audit::KIND].into_iter().flat_map(|kind| files(store, kind).skip(MAX_FILES));
    old.for_each(|path| drop(fs::remove_file(path)));
}

/// Milliseconds since 1970.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

/// The name of the run that this process is part of, if it began at `time`.
pub fn name(time: u64) -> String {
    let shard = || env::var("TIA_SHARD").ok()?.parse().ok();
    env::var("TIA_RUN").unwrap_or_else(|_| tagged(&format!("{time:x}"), shard(), 1))
}

/// A run's name says how it was divided, as in `5f3a-2of4-j8`.
pub fn tagged(id: &str, shard: Option<Shard>, jobs: usize) -> String {
    let tags = shard.map(Shard::tag).into_iter().chain((jobs > 1).then(|| format!("j{jobs}")));
    tags.fold(id.to_owned(), |name, tag| format!("{name}-{tag}"))
}

pub fn is_shard(run: &str) -> bool {
    run.split('-').skip(1).any(|tag| tag.replace("of", "/").parse::<Shard>().is_ok())
}

/// How many workers shared the machine.
pub fn jobs(run: &str) -> usize {
    run.rsplit_once("-j").and_then(|(_, jobs)| jobs.parse().ok()).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_its_own_tags() {
        let name = tagged("5f3a", "2/4".parse().ok(), 8);
        assert_eq!((name.as_str(), is_shard(&name), jobs(&name)), ("5f3a-2of4-j8", true, 8));
        assert_eq!((is_shard("5f3a-j8"), jobs("5f3a")), (false, 1));
    }

    #[test]
    fn joins_processes_and_keeps_a_bounded_history() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path().into());
        for old in 0..MAX_FILES {
            fs::write(folder.path().join(format!("{old:013}.{SAVING}")), "junk").unwrap();
        }
        for skipped in [1, 2] {
            write(&store, SAVING, &Saving { run: "a".into(), skipped, ..Saving::default() }).unwrap();
        }
        assert_eq!(files(&store, SAVING).count(), MAX_FILES);
        assert_eq!(savings(&store).iter().map(|run| run.skipped).collect::<Vec<_>>(), [3]);
    }
}
