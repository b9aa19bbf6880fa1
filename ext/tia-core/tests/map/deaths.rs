//! Real processes that record, compact and merge, many at once, and are killed.

use std::{
    env,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
    slice, thread,
    time::Duration,
};

use tia_core::map::{compact, layer::Outcome, merge::merge, pack, sets::Encoder, store::Store};

use crate::support::{self, LARGE, histories, store};

const FINISHED: &str = "finished ";

/// The body of the processes below. It tells of each record once that is written.
#[test]
#[ignore = "started by other tests"]
fn writer() {
    let (Some(folder), Ok(runs)) = (env::var_os("WRITER_MAP"), env::var("WRITER_RUNS")) else { return };
    let (store, (first, last)) = (Store::new(PathBuf::from(folder)), runs.split_once(' ').unwrap());
    for run in first.parse().unwrap()..last.parse().unwrap() {
        let (mut layer, mut encoder) = (support::layer(run, LARGE), Encoder::default());
        pack::write(&store, &[([1; 16], run.to_le_bytes())]).unwrap();
        let mut journal = store.journal(&layer).unwrap();
        // The shared tests give compaction records to drop.
        for id in [format!("own{run}"), "a".into(), "b".into()] {
            support::record(&mut layer, &mut encoder, &id, Outcome::Passed);
            journal.append(&layer).unwrap();
            println!("\n{FINISHED}{id}");
        }
        journal.seal(&store, &layer).unwrap();
        compact::compact(&store).unwrap();
        merge(&copy_of(&store), slice::from_ref(&store)).unwrap();
    }
}

fn copy_of(store: &Store) -> Store {
    Store::new(store.folder.with_file_name("copy"))
}

fn start(store: &Store, first: u64, count: u64) -> Child {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["deaths::writer", "--exact", "--ignored", "--nocapture"]).stdout(Stdio::piped());
    command.env("WRITER_MAP", &store.folder).env("WRITER_RUNS", format!("{first} {}", first + count)).spawn().unwrap()
}

fn finished(child: &mut Child) -> impl Iterator<Item = String> + use<> {
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    lines.filter_map(|line| Some(line.strip_prefix(FINISHED)?.to_owned()))
}

#[test]
fn finished_records_survive_kill_9() {
    let (_guard, store) = store();
    for round in 0..24 {
        let mut child = start(&store, round * 8, 8);
        let mut told = finished(&mut child);
        // The waits grow from within a journal's appends, through sealing and compacting, to within the merge.
        let mut ids: Vec<_> = told.by_ref().take(1 + round as usize % 3).collect();
        thread::sleep(Duration::from_micros(round * round * round * 4));
        child.kill().and_then(|()| child.wait()).unwrap();
        ids.extend(told);
        let known = histories(&store);
        assert!(ids.iter().all(|id| known.contains_key(id)), "{ids:?}");
        histories(&copy_of(&store));
    }
    compact::compact(&store).unwrap();
    merge(&copy_of(&store), slice::from_ref(&store)).unwrap();
    assert!(store.files(&["journal"]).is_empty());
    assert!(histories(&copy_of(&store)).keys().eq(histories(&store).keys()));
}

#[test]
fn thirty_two_writers_lose_nothing() {
    let (_guard, store) = store();
    let children: Vec<_> = (0..32).map(|run| start(&store, run, 1)).collect();
    assert!(children.into_iter().all(|child| child.wait_with_output().unwrap().status.success()));
    for store in [copy_of(&store), store] {
        let histories = histories(&store);
        assert_eq!(histories.len(), 32 + 2);
        assert!(
            histories["a"]
                .iter()
                .map(|entry| entry.0.clone())
                .take(5)
                .eq((27..32).rev().map(|run| format!("run{run}")))
        );
    }
}
