//! Keeps the map from growing without bound.

use std::{
    fs::{self, File},
    time::Duration,
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    frame::Fault,
    layer::Section,
    store::{LAYER, Store, Stored},
};
use crate::{
    error::{Result, at},
    source::catalog,
};

/// Enough that a revert or a switch of branch finds its old pass.
pub const RECORDS_PER_TEST: u8 = 5;
pub const MAX_LAYERS: usize = 256;
const MAX_PACKS: usize = 16;
const SCRATCH_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// Does nothing while another process is at it.
pub fn compact(store: &Store) -> Result<()> {
    let path = store.scratch()?.join("compact.lock");
    let lock = File::create(&path).map_err(at(&path))?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    let contents = store.layers(&[Section::Names, Section::Records]);
    if contents.faults.iter().any(|(_, fault)| *fault == Fault::Newer) {
        return Ok(());
    }
    contents.faults.iter().for_each(|(path, _)| drop(fs::remove_file(path)));
    let mut layers = contents.layers;
    let keeps = choose(&layers);
    for (stored, keep) in layers.iter_mut().zip(&keeps) {
        rewrite(store, stored, keep)?;
    }
    if store.pack_count() > MAX_PACKS {
        repack(store)?;
    }
    sweep(store)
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
            worth = worth.saturating_add(if *count == 0 { record.micros } else { 0 });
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

fn rewrite(store: &Store, stored: &mut Stored, keep: &[bool]) -> Result<()> {
    let abandoned = !stored.is_sealed();
    if abandoned && !File::open(&stored.path).is_ok_and(|journal| journal.try_lock().is_ok()) {
        return Ok(());
    }
    let kept = keep.iter().filter(|&&keep| keep).count();
    if !abandoned && kept * 2 > keep.len() {
        return Ok(());
    }
    let usable = kept > 0 && stored.read(&Section::ALL).and_then(|()| stored.layer.retain(keep)).is_ok();
    if usable {
        store.write(stored.path.with_extension(LAYER), &stored.layer.seal())?;
    }
    if abandoned || !usable {
        // Its own writer may have sealed it meanwhile.
        let _ = fs::remove_file(&stored.path);
    }
    Ok(())
}

/// Joins the packs, leaving out the outlines of files that no layer saw.
fn repack(store: &Store) -> Result<()> {
    let packs = store.packs();
    let layers = store.layers(&[Section::Snapshot]).layers;
    let mut wanted: FxHashSet<_> =
        layers.iter().flat_map(|stored| &stored.layer.snapshot.0).map(|file| file.1).collect();
    let mut joined = Vec::new();
    for (_, pack) in &packs {
        for (digest, range) in catalog::entries(pack).filter(|(digest, _)| wanted.remove(digest)) {
            catalog::append(&mut joined, &digest, &pack[range]);
        }
    }
    store.write_pack(&joined)?;
    let name = Store::pack_name(&joined);
    packs
        .iter()
        .filter(|(path, _)| !path.ends_with(&name))
        .try_for_each(|(path, _)| fs::remove_file(path).map_err(at(path)))
}

/// Removes what killed processes left behind.
fn sweep(store: &Store) -> Result<()> {
    for entry in store.scratch()?.read_dir().into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|data| data.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > SCRATCH_LIFE) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
