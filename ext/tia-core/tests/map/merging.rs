//! Merging is a union, and the map stays bounded.

use std::{collections::BTreeMap, fmt::Debug, process::Command, slice, thread};

use proptest::prelude::*;
use tempfile::TempDir;
use tia_core::map::{
    compact::{self, MAX_LAYERS, RECORDS_PER_TEST},
    forget,
    layer::Outcome,
    merge::merge,
    pack::{self, Pack},
    remote::{DEFAULT_REF, MAX_COMMITS, Remote},
    sets::Encoder,
    store::Store,
};

use crate::support::{self, LARGE, files, histories, passes, store};

/// What a map has of one run.
#[derive(Clone, Copy, Debug)]
enum Copy {
    None,
    Sealed,
    /// A journal with only its first record.
    Begun,
    Forgotten,
}

/// For each run, its tests and whether they passed.
type Runs = Vec<BTreeMap<u8, bool>>;
const RUNS: usize = 9;

fn runs() -> impl Strategy<Value = Runs> {
    prop::collection::vec(prop::collection::btree_map(0..4u8, any::<bool>(), 1..4), RUNS)
}

fn copies(forgetting: u32) -> impl Strategy<Value = Vec<Copy>> {
    let copy = (0..7 + forgetting).prop_map(|number| match number {
        0..2 => Copy::None,
        2..6 => Copy::Sealed,
        6 => Copy::Begun,
        _ => Copy::Forgotten,
    });
    prop::collection::vec(copy, RUNS)
}

fn map(runs: &Runs, copies: &[Copy]) -> (TempDir, Store) {
    let (guard, store) = store();
    let mut forgotten = Vec::new();
    for (run, (tests, copy)) in (0..).zip(runs.iter().zip(copies)).filter(|(_, (_, copy))| !matches!(copy, Copy::None))
    {
        let (mut layer, mut encoder) = (support::layer(run, LARGE), Encoder::default());
        for (id, &passed) in tests.iter().take(if matches!(copy, Copy::Begun) { 1 } else { usize::MAX }) {
            let outcome = if passed { Outcome::Passed } else { Outcome::Failed };
            support::record(&mut layer, &mut encoder, &id.to_string(), outcome);
        }
        if matches!(copy, Copy::Begun) {
            let mut bytes = tia_core::map::frame::signature();
            layer.write(&mut bytes, &mut Default::default(), false);
            store.write(format!("{run}.journal"), &bytes).unwrap();
        } else {
            store.write_layer(run.to_string(), &layer).unwrap();
        }
        forgotten.extend(matches!(copy, Copy::Forgotten).then_some(layer.head.run));
        pack::write(&store, &[([run as u8; 16], [run as u8]), ([99; 16], [99])]).unwrap();
        store.write("tally.audit", format!("{copies:?}").as_bytes()).unwrap();
    }
    if !forgotten.is_empty() {
        forget::forget(&store, &forgotten).unwrap();
    }
    (guard, store)
}

/// All that decides a selection, and the files that are only carried.
fn meaning(store: &Store) -> impl PartialEq + Debug + use<> {
    let mut histories = histories(store);
    histories.values_mut().for_each(|history| history.truncate(usize::from(RECORDS_PER_TEST)));
    let packs = Pack::all(store);
    let outlines = packs.iter().flat_map(|pack| pack.outlines(|_| true));
    let outlines: BTreeMap<_, _> = outlines.map(|(digest, outline)| (digest, outline.to_vec())).collect();
    let mut carried = files(store);
    carried.retain(|name, _| name.extension().is_some_and(|kind| kind == "audit" || kind == "forgotten"));
    (histories, outlines, carried)
}

proptest! {
    #![proptest_config(support::seeded(16))]

    #[test]
    fn is_commutative(runs in runs(), one in copies(1), other in copies(1)) {
        let [(_a, left), (_b, right), (_c, first), (_d, second)] = [&one, &other, &one, &other].map(|copies| map(&runs, copies));
        let (_e, fresh) = store();
        merge(&fresh, &[second.clone(), first.clone()]).unwrap();
        merge(&left, &[second]).unwrap();
        merge(&right, &[first]).unwrap();
        prop_assert_eq!(meaning(&left), meaning(&right));
        prop_assert_eq!(meaning(&left), meaning(&fresh));
    }

    #[test]
    fn is_idempotent(runs in runs(), one in copies(1), other in copies(1)) {
        let [(_a, into), (_b, source)] = [&one, &other].map(|copies| map(&runs, copies));
        let untouched = files(&source);
        merge(&into, slice::from_ref(&source)).unwrap();
        let once = meaning(&into);
        merge(&into, &[source.clone(), into.clone()]).unwrap();
        prop_assert_eq!(meaning(&into), once);
        prop_assert_eq!(files(&source), untouched);
    }

    /// Without revocation, which can ask for records that an earlier merge has already compacted away.
    #[test]
    fn is_associative(runs in runs(), all in [copies(0), copies(0), copies(0)]) {
        let [(_a, a), (_b, b), (_c, c)] = all.each_ref().map(|copies| map(&runs, copies));
        let [(_x, x), (_y, y), (_z, z)] = all.each_ref().map(|copies| map(&runs, copies));
        for (into, source) in [(&a, &b), (&a, &c), (&y, &z), (&x, &y)] {
            merge(into, slice::from_ref(source)).unwrap();
        }
        prop_assert_eq!(meaning(&a), meaning(&x));
    }
}

#[test]
fn layers_share_a_snapshot_until_none_uses_it() {
    let (_guard, store) = store();
    for run in 0..12 {
        store.write_layer(run.to_string(), &passes(run, if run < 6 { LARGE } else { 2 * LARGE }, ["a"])).unwrap();
    }
    assert_eq!(store.files(&["tree"]).len(), 2);
    compact::compact(&store).unwrap();
    assert_eq!((store.files(&["tree"]).len(), histories(&store)["a"].len()), (1, usize::from(RECORDS_PER_TEST)));
}

#[test]
fn a_latest_failure_outlives_the_limit_on_layers() {
    let (_guard, store) = store();
    let mut failure = passes(1, 1, ["a"]);
    (failure.records[0].outcome, failure.records[0].micros) = (Outcome::Failed, 0);
    let others = (2..MAX_LAYERS as u64 + 9).map(|run| passes(run, 1, [run]));
    for layer in [passes(0, 1, ["a", "b", "c"]), failure].into_iter().chain(others) {
        store.write_layer(&layer.head.run, &layer).unwrap();
    }
    compact::compact(&store).unwrap();
    assert_eq!((store.files(&["layer"]).len(), histories(&store)["a"][0].1), (MAX_LAYERS, Outcome::Failed));
}

fn git(folder: &TempDir, arguments: &[&str]) -> String {
    let output = Command::new("git").args(arguments).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn repository(kind: &str) -> (TempDir, Store) {
    let (folder, store) = store();
    git(&folder, &["init", "--quiet", "--template=", kind]);
    (folder, store)
}

#[test]
fn pushes_at_once_lose_nothing() {
    let (origin, pulled) = repository("--bare");
    let url = origin.path().to_str().unwrap();
    thread::scope(|scope| {
        for run in 0..8 {
            scope.spawn(move || {
                let (clone, store) = repository("--no-bare");
                store.write_layer(run.to_string(), &passes(run, LARGE, [run])).unwrap();
                Remote::new(clone.path(), url, DEFAULT_REF).unwrap().push(&store).unwrap();
            });
        }
    });
    Remote::new(origin.path(), url, DEFAULT_REF).unwrap().pull(&pulled).unwrap();
    assert_eq!(histories(&pulled).len(), 8);
}

#[test]
fn the_ref_stays_bounded() {
    let [(origin, _), (clone, store)] = ["--bare", "--no-bare"].map(repository);
    let remote = Remote::new(clone.path(), origin.path().to_str().unwrap(), DEFAULT_REF).unwrap();
    for run in 0..u64::from(MAX_COMMITS) + 2 {
        store.write_layer(run.to_string(), &passes(run, 1, ["a"])).unwrap();
        remote.push(&store).unwrap();
    }
    remote.push(&store).unwrap();
    assert_eq!(git(&origin, &["rev-list", "--count", DEFAULT_REF]), "2\n");
    assert_eq!(git(&origin, &["ls-tree", DEFAULT_REF]).lines().count(), usize::from(RECORDS_PER_TEST));
}
