//! Keeps the map from growing without bound.

use std::{
    fs::{self, File, TryLockError},
    path::Path,
    time::Duration,
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    forget::Forgotten,
    frame::Fault,
    layer::{Outcome, Section},
    pack::{self, PACK, Pack},
    store::{self, JOURNAL, LAYER, Store, Stored},
    trees,
};
use crate::{
    error::{Result, at},
    tree::Snapshot,
};

/// Enough that a revert or a switch of branch finds its old pass.
pub const RECORDS_PER_TEST: u8 = 5;
pub const MAX_LAYERS: usize = 256;
const MAX_PACKS: usize = 16;
const LOCK: &str = "compact.lock";
const SCRATCH_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// Does nothing while another process is at it.
pub fn compact(store: &Store) -> Result<()> {
    let lock = lock_file(store)?;
    if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) { Ok(()) } else { tidy(store) }
}

/// Runs `work`, which adds to the map, safe from other processes' compaction; then compacts.
pub fn after<T>(store: &Store, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let lock = lock_file(store)?;
    // Without locks, a race costs records at worst, and their tests run.
    let _ = lock.lock();
    let result = work()?;
    tidy(store).map(|()| result)
}

fn lock_file(store: &Store) -> Result<File> {
    let path = store.scratch()?.join(LOCK);
    store::remove_link(&path)?;
    File::options().append(true).create(true).open(&path).map_err(at(&path))
}

/// Each step leaves a whole map, so it may be killed at any point.
fn tidy(store: &Store) -> Result<()> {
    let journals = store.files(&[JOURNAL]);
    let abandoned: Vec<_> = journals.into_iter().filter(|path| is_abandoned(path)).collect();
    let forgotten = Forgotten::read(store);
    let contents = store.open_layers(|stored| stored.read_brief().map(|()| true));
    if contents.faults.iter().any(|(_, fault)| *fault == Fault::Newer) {
        return Ok(());
    }
    let is_final = |path: &Path| !store::has_extension(path, &[JOURNAL]) || abandoned.iter().any(|other| other == path);
    let (revoked, mut layers): (Vec<_>, Vec<_>) =
        contents.layers.into_iter().partition(|stored| forgotten.contains(&stored.layer.head.run));
    let useless = revoked.iter().map(|stored| &stored.path).chain(contents.faults.iter().map(|fault| &fault.0));
    useless.filter(|path| is_final(path)).for_each(|path| remove(path));

    let keeps = choose(&layers);
    for (stored, keep) in layers.iter_mut().zip(&keeps).filter(|(stored, _)| is_final(&stored.path)) {
        rewrite(store, stored, keep)?;
    }
    // Each is sealed by now, or held nothing. One that could not be read is not ours to judge.
    abandoned.iter().filter(|path| store::read(path).is_ok()).for_each(|path| remove(path));
    drop(layers);
    if store.files(&[PACK]).len() > MAX_PACKS {
        repack(store)?;
    }
    drop_trees(store);
    sweep(store)
}

/// A writer holds a lock on its journal for as long as it lives.
fn is_abandoned(journal: &Path) -> bool {
    File::open(journal).is_ok_and(|journal| journal.try_lock().is_ok())
}

/// Whatever stays is removed another time.
fn remove(path: &Path) {
    let _ = fs::remove_file(path);
}

/// Which records of each layer to keep: the newest few for each test and environment.
fn choose(layers: &[Stored]) -> Vec<Vec<bool>> {
    let (mut counts, mut environments) = (FxHashMap::<_, u8>::default(), FxHashMap::default());
    let (mut keeps, mut worths) = (Vec::new(), Vec::new());
    for Stored { layer, .. } in layers {
        let known = environments.len();
        let environment = *environments.entry(&layer.head.environment).or_insert(known);
        let (mut keep, mut worth) = (vec![false; layer.records.len()], 0u64);
        for (index, record) in layer.records.iter().enumerate().rev() {
            let count = counts.entry((environment, layer.name(record.file), record.id.as_str())).or_default();
            keep[index] = *count < RECORDS_PER_TEST;
            // Losing a test's latest failure would let an older pass speak for it.
            let value = if record.outcome == Outcome::Failed { u64::MAX } else { record.micros };
            worth = worth.saturating_add(if *count == 0 { value } else { 0 });
            *count = count.saturating_add(1);
        }
        keeps.push(keep);
        worths.push(worth);
    }
    // Over the limit, the layers go whose loss costs the least test time; the older of equals first.
    let mut order: Vec<_> = (0..layers.len()).collect();
    order.sort_by_key(|&index| (std::cmp::Reverse(worths[index]), index));
    order.into_iter().skip(MAX_LAYERS).for_each(|index| keeps[index].fill(false));
    keeps
}

/// Seals a journal; drops records from a sealed layer once that halves it.
fn rewrite(store: &Store, stored: &mut Stored, keep: &[bool]) -> Result<()> {
    let kept = keep.iter().filter(|&&keep| keep).count();
    if stored.is_sealed() && kept * 2 > keep.len() {
        return Ok(());
    }
    if kept > 0 && stored.read(&Section::ALL).and_then(|()| stored.layer.retain(keep)).is_ok() {
        store.write_layer(&stored.path, &stored.layer)?;
    } else {
        remove(&stored.path);
    }
    stored.shed();
    Ok(())
}

/// Joins the packs, leaving out the outlines of files that no layer saw.
fn repack(store: &Store) -> Result<()> {
    let packs: Vec<_> = store.files(&[PACK]).into_iter().map(|path| (Pack::open(&path), path)).collect();
    let (mut wanted, mut spare) = (FxHashSet::default(), Snapshot::default());
    let mut layers = store.layers(&[]).layers;
    layers.dedup_by(|a, b| a.has_snapshot_of(b));
    for mut stored in layers {
        let _ = stored.with_snapshot(&mut spare, |stored| {
            wanted.extend(stored.layer.snapshot.0.iter().map(|file| file.1));
            Ok(())
        });
    }
    let whole = packs.iter().filter_map(|(pack, _)| pack.as_ref().ok());
    let outlines: Vec<_> = whole.flat_map(|pack| pack.outlines(|digest| wanted.remove(digest))).collect();
    let joined = pack::write(store, &outlines)?;
    let old = packs.iter().filter(|(pack, path)| !matches!(pack, Err(Fault::Newer)) && Some(path) != joined.as_ref());
    old.for_each(|(_, path)| remove(path));
    Ok(())
}

/// Removes the shared snapshots that no layer uses, unless a process that is still recording might choose one.
fn drop_trees(store: &Store) {
    let trees = trees::list(store);
    if trees.len() < 2 || !store.files(&[JOURNAL]).is_empty() {
        return;
    }
    let sealed = store.files(&[LAYER]);
    let layers = store.layers(&[]).layers;
    let used: FxHashSet<_> = layers.iter().filter_map(Stored::delta).map(|delta| delta.base).collect();
    if layers.len() == sealed.len() {
        trees.iter().filter(|(base, _)| !used.contains(base)).for_each(|(_, path)| remove(path));
    }
}

/// Removes what killed processes left behind.
fn sweep(store: &Store) -> Result<()> {
    for entry in store.scratch()?.read_dir().into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|data| data.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > SCRATCH_LIFE) && entry.file_name() != LOCK {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
    }
    Ok(())
}
