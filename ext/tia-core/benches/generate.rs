//! Writes a project to FOLDER/project and the maps of its shards to FOLDER/shards, for `benches/scale.rb`.

mod scale;

use std::{
    fs,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use rayon::prelude::*;
use scale::{Shape, class_path};
use tia_core::{
    map::{layer::Head, store::Store},
    project::Project,
    source::catalog::Catalog,
    tree::Tree,
};

/// How many files are edited from one run to the next.
const EDITS: usize = 20;
const DAY: u64 = 24 * 60 * 60 * 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [folder, tests, dependencies, shards, runs, runtime] = &arguments[..] else {
        return Err("usage: generate FOLDER TESTS DEPENDENCIES SHARDS RUNS RUNTIME_JSON".into());
    };
    let (folder, shape) = (Path::new(folder), Shape { tests: tests.parse()?, dependencies: dependencies.parse()? });
    let (shards, runs): (usize, usize) = (shards.parse()?, runs.parse()?);
    let root = folder.join("project");
    shape.write(&root);
    let project = Project::open(&root, Some(folder.join("outlines")), serde_json::from_str(runtime)?)?;

    let (mut catalog, mut snapshots) = (Catalog::default(), Vec::new());
    for run in 0..runs {
        for edit in (0..EDITS).filter(|_| run > 0) {
            let path = root.join(class_path((run * EDITS + edit) * 137 % shape.classes()));
            fs::write(&path, fs::read_to_string(&path)?.replacen("input > 0", "input >= 1", 1))?;
        }
        let tree = Tree::scan(&project);
        catalog.index(&project, &tree);
        catalog.save(&project.store)?;
        snapshots.push(tree.snapshot);
    }

    let start = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as u64 - runs as u64 * DAY;
    let write_shard = |shard: usize| {
        let (store, mut layer) =
            (Store::new(folder.join(format!("shards/{shard}"))), scale::record(shape, shard, shards));
        for (run, snapshot) in snapshots.iter().enumerate() {
            let (time, environment) = (start + run as u64 * DAY + shard as u64, project.environment().clone());
            layer.head = Head { run: format!("run{run}"), time, environment, ..Head::default() };
            layer.snapshot = snapshot.clone();
            store.write_layer(format!("{time}-{shard}"), &layer).unwrap();
        }
        for pack in project.store.all_files() {
            fs::hard_link(&pack, store.folder.join(pack.file_name().unwrap())).unwrap();
        }
    };
    (0..shards).into_par_iter().for_each(write_shard);
    Ok(())
}
