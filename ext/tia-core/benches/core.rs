//! The core's hot paths, on a generated project of 10,000 tests: `cargo bench --package tia-core`.

mod scale;

use std::{fs, hint::black_box};

use criterion::{Criterion, criterion_group, criterion_main};
use scale::{Shape, class_path};
use tia_core::{
    map::{
        layer::{Layer, Section},
        merge::merge,
        sets,
        store::Store,
    },
    project::{Project, Runtime},
    select::Selector,
    source::{catalog::Catalog, outline::Outline},
    tree::{Tree, observe::Observer},
};

const SHAPE: Shape = Shape { tests: 10_000, dependencies: 200 };
const SHARDS: usize = 8;

fn layers(criterion: &mut Criterion) {
    let layer = scale::record(SHAPE, 0, SHARDS);
    let (bytes, sizes, mut sets) = (layer.seal(), (layer.records.len(), layer.keys.len()), Vec::new());
    sets::each(&layer.sets, sizes, |_| true, |_, set| sets.push(Vec::from_iter(set.iter().copied()))).unwrap();
    criterion.bench_function("layer/seal", |bencher| bencher.iter(|| layer.seal()));
    criterion
        .bench_function("layer/read", |bencher| bencher.iter(|| Layer::default().read(&bytes, true, &Section::ALL)));
    criterion.bench_function("sets/encode", |bencher| {
        bencher.iter(|| {
            let (mut encoder, mut bytes) = (sets::Encoder::default(), Vec::new());
            sets.iter().for_each(|set| encoder.push(&mut bytes, set.iter().copied()));
            bytes
        })
    });
    criterion.bench_function("sets/search", |bencher| {
        bencher.iter(|| sets::each(&layer.sets, sizes, |node| node % 1000 == 0, |_, set| _ = black_box(set)))
    });
}

fn project(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().unwrap();
    SHAPE.write(folder.path());
    let project = Project::open(folder.path(), None, Runtime::default()).unwrap();
    let (tree, mut catalog) = (Tree::scan(&project), Catalog::default());
    catalog.index(&project, &tree);
    catalog.save(&project.store).unwrap();
    for shard in 0..SHARDS {
        let mut layer = Layer { snapshot: tree.snapshot.clone(), ..scale::record(SHAPE, shard, SHARDS) };
        layer.head.environment = project.environment().clone();
        project.store.write_layer(shard.to_string(), &layer).unwrap();
    }
    let path = folder.path().join(class_path(SHAPE.classes() / 2));
    let source = fs::read_to_string(&path).unwrap();

    criterion.bench_function("source/outline", |bencher| bencher.iter(|| Outline::of(source.as_bytes())));
    criterion.bench_function("source/index", |bencher| {
        bencher.iter(|| Catalog::open(&project.store).index(&project, &tree))
    });
    criterion.bench_function("tree/scan", |bencher| bencher.iter(|| Tree::scan(&project)));
    criterion.bench_function("map/merge", |bencher| {
        let into = || tempfile::tempdir().unwrap();
        bencher.iter(|| merge(&Store::new(into().path().into()), std::slice::from_ref(&project.store)).unwrap())
    });
    let edits = [
        ("unchanged", "", ""),
        ("method", "input > 0", "input > 1"),
        ("new method", "  end\nend", "def new; end end end"),
    ];
    for (name, from, to) in edits {
        fs::write(&path, source.replacen(from, to, 1)).unwrap();
        let (tree, observer) = (Tree::scan(&project), Observer::default());
        let select = || Selector::new(&project, &tree, &observer).select();
        criterion.bench_function(&format!("select/{name}"), |bencher| bencher.iter(select));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20);
    targets = layers, project
}
criterion_main!(benches);
