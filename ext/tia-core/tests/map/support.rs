//! Small maps, and what a reader sees in them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use tempfile::TempDir;
use tia_core::{
    map::{
        key::{Key, Kind},
        layer::{Head, Layer, Outcome, Record, Section},
        sets,
        store::Store,
    },
    tree::Snapshot,
};

pub use crate::seeded::seeded;

/// Enough files that layers share their snapshot.
pub const LARGE: usize = 300;

pub fn store() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path().join("map"));
    (folder, store)
}

/// A layer without records, whose tree has so many files. Runs differ in one of them.
pub fn layer(run: u64, files: usize) -> Layer {
    let digest = |file: usize| [if file == run as usize % files { 2 } else { 1 }; 16];
    Layer {
        head: Head { run: format!("run{run}"), time: run + 1, ..Head::default() },
        snapshot: Snapshot((0..files).map(|file| (format!("lib/{file:04}.rb"), digest(file))).collect()),
        names: vec![String::new(), "spec/a_spec.rb".into()],
        keys: vec![(Kind::Boot, 0, 0)],
        ..Layer::default()
    }
}

/// Adds a record that depends on boot and on a key of its own.
pub fn record(layer: &mut Layer, encoder: &mut sets::Encoder, id: &str, outcome: Outcome) {
    let node = layer.keys.len() as u32;
    layer.names.push(format!("data/{id}"));
    layer.keys.push((
        if node.is_multiple_of(2) { Kind::File } else { Kind::Constant },
        layer.names.len() as u32 - 1,
        7,
    ));
    layer.edges.push((node, 0));
    encoder.push(&mut layer.sets, [0, node]);
    layer.titles.push(format!("title {id}"));
    layer.records.push(Record { file: 1, id: id.into(), outcome, micros: 1000, listed: Vec::new() });
}

pub fn passes(run: u64, files: usize, ids: impl IntoIterator<Item = impl ToString>) -> Layer {
    let (mut layer, mut encoder) = (layer(run, files), sets::Encoder::default());
    ids.into_iter().for_each(|id| record(&mut layer, &mut encoder, &id.to_string(), Outcome::Passed));
    layer
}

/// For each test, its runs and outcomes, newest first. Checks that nothing is damaged and that each record is whole.
pub fn histories(store: &Store) -> BTreeMap<String, Vec<(String, Outcome)>> {
    let (contents, mut histories) = (store.layers(&Section::ALL), BTreeMap::<_, Vec<_>>::new());
    assert_eq!(contents.faults, []);
    for layer in contents.layers.iter().map(|stored| &stored.layer) {
        let check = |index: usize, set: &BTreeSet<u32>| {
            let (record, keys) = (&layer.records[index], set.iter().map(|&node| layer.key(node)).collect::<Vec<_>>());
            assert_eq!(
                (layer.name(record.file), &layer.titles[index]),
                ("spec/a_spec.rb", &format!("title {}", record.id))
            );
            assert_eq!((keys.len(), &keys[0]), (2, &Key::new(Kind::Boot, "", 0)));
            assert_eq!(keys[1].name, format!("data/{}", record.id));
            assert_eq!(layer.snapshot, self::layer(layer.head.time - 1, layer.snapshot.0.len()).snapshot);
            histories.entry(record.id.clone()).or_default().push((layer.head.run.clone(), record.outcome));
        };
        sets::each(&layer.sets, (layer.records.len(), layer.keys.len()), |_| true, check).unwrap();
    }
    histories
}

pub fn files(store: &Store) -> BTreeMap<PathBuf, Vec<u8>> {
    store.all_files().iter().map(|path| (path.file_name().unwrap().into(), fs::read(path).unwrap())).collect()
}
