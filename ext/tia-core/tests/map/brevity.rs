//! Reading briefs and passing over settled layers must not alter the selection.

use std::fs;

use proptest::prelude::*;
use tia_core::{
    digest,
    map::{key::Kind, layer::Outcome, sets::Encoder},
    project::{Project, Runtime},
    select::{Judged, Selection, Selector},
    tree::{Tree, observe::Observer},
};

use crate::support::{self, LARGE};

const TESTS: [&str; 3] = ["a", "b", "c"];

/// For each test: the version of the file that it reads, and its outcome if it ran.
fn run() -> impl Strategy<Value = [(u8, Option<Outcome>); 3]> {
    let outcome = prop_oneof![8 => Just(Outcome::Passed), 1 => Just(Outcome::Failed), 1 => Just(Outcome::Skipped)];
    prop::array::uniform3((0..2u8, prop::option::of(outcome)))
}

proptest! {
    #![proptest_config(support::seeded(32))]

    #[test]
    fn a_brief_judgement_selects_the_same(runs in prop::collection::vec(run(), 1..9), shared: bool) {
        let folder = tempfile::tempdir().unwrap();
        ["spec", "data"].iter().for_each(|name| fs::create_dir(folder.path().join(name)).unwrap());
        let fillers = (0..if shared { LARGE } else { 0 }).map(|number| format!("{number}.md"));
        for name in TESTS.map(|id| format!("data/{id}")).into_iter().chain(fillers).chain(["spec/a_spec.rb".into()]) {
            fs::write(folder.path().join(name), [0]).unwrap();
        }
        let project = Project::open(folder.path(), None, Runtime::default()).unwrap();
        let (tree, observer) = (Tree::scan(&project), Observer::default());
        for (number, run) in (0..).zip(&runs) {
            let (mut layer, mut encoder) = (support::layer(number, 1), Encoder::default());
            (layer.snapshot, layer.head.environment) = (tree.snapshot.clone(), project.environment().clone());
            for (id, &(version, outcome)) in TESTS.iter().zip(run) {
                let file = layer.snapshot.0.iter_mut().find(|file| file.0 == format!("data/{id}")).unwrap();
                file.1 = digest::of_bytes(&[version]);
                let Some(outcome) = outcome else { continue };
                support::record(&mut layer, &mut encoder, id, outcome);
                let key = layer.keys.last_mut().unwrap();
                (key.0, key.2) = (Kind::File, digest::short(&[version]));
            }
            project.store.write_layer(number.to_string(), &layer).unwrap();
        }

        let verdicts = |(layers, warnings): (Vec<Judged>, _)| {
            let selection = Selection::new(&project, &tree, &layers, warnings);
            let tests = TESTS.map(|id| selection.test("spec/a_spec.rb", id));
            (tests.map(|test| test.map(|test| (test.reason.clone(), test.record, test.flaky))), selection.everything())
        };
        let selector = Selector::new(&project, &tree, &observer);
        prop_assert_eq!(verdicts(selector.judge_briefly()), verdicts(selector.judge()));
    }
}
