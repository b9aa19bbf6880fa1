//! Small generated projects, recorded by the real recorder and then edited.

use std::{collections::BTreeSet, fs, path::Path};

use proptest::prelude::*;
use tempfile::TempDir;
use tia_core::{
    map::layer::Outcome,
    project::{Project, Runtime},
    record::{
        Recorder,
        code::{Ancestry, Receiver},
        inputs::{Access, Reader},
        loads::{Loaded, Manner},
        results::Test,
    },
    select::{
        Selector,
        split::{Shard, Share},
    },
    tree::{Tree, observe::Observer},
};

use crate::seeded::seeded;

const CLASSES: usize = 4;
/// The lines of class `#`, and what an edit makes of each. `@` is the next class.
const LINES: &[(&str, &str)] = &[
    ("class C#", "class C# < Struct"),
    ("LIMIT = 1", "LIMIT = 2"),
    ("def plain = 1", "def plain = 2"),
    ("def limited = LIMIT", "def limited(by = 1) = LIMIT"),
    ("def other = C@::LIMIT", ""),
    ("", "def added = 1"),
    ("", "include Comparable"),
    ("", "def self.made = new"),
    ("attr_reader :a", "private attr_reader :a"),
    ("end", "end # done"),
    ("", "C@.register(C#)"),
    ("", "def ("),
];
/// Where `LINES` has methods to call.
const METHODS: std::ops::Range<usize> = 2..5;
/// Edits beyond `LINES`: to the class's data file, to its test file, and a new file that reopens it.
const DATA: usize = LINES.len();
const SPEC: usize = DATA + 1;
const REOPEN: usize = DATA + 2;

/// A class, and a line of it or one of the other edits.
type Spot = (usize, usize);
/// For each test, the methods that it calls and the data that it reads. Its file is its number modulo `CLASSES`.
type Suite = Vec<Vec<Spot>>;

fn suites() -> impl Strategy<Value = Suite> {
    prop::collection::vec(prop::collection::vec((0..CLASSES, prop_oneof![3 => METHODS, 1 => Just(DATA)]), 0..3), 4..9)
}

/// No spot comes twice, so no edit restores what was recorded.
fn edits() -> impl Strategy<Value = Vec<Spot>> {
    let spots: Vec<_> = (0..CLASSES).flat_map(|class| (0..=REOPEN).map(move |line| (class, line))).collect();
    prop::sample::subsequence(spots, 1..6).prop_shuffle()
}

fn spec(number: usize) -> String {
    format!("spec/c{}_spec.rb", number % CLASSES)
}

fn write(root: &Path, edits: &[Spot]) {
    for class in 0..CLASSES {
        let is_edited = |line| edits.contains(&(class, line));
        let lines = LINES.iter().enumerate().map(|(line, &(old, new))| if is_edited(line) { new } else { old });
        let source = lines.collect::<Vec<_>>().join("\n").replace("C#", &format!("C{class}"));
        for (name, text) in [
            (format!("c{class}.rb"), source.replace('@', &((class + 1) % CLASSES).to_string())),
            (format!("c{class}.txt"), is_edited(DATA).to_string()),
            (spec(class), format!("describe({}) {{ }}", is_edited(SPEC))),
        ] {
            fs::write(root.join(name), text).unwrap();
        }
        let extra = root.join(format!("more{class}.rb"));
        match is_edited(REOPEN) {
            true => fs::write(extra, format!("class C{class}; def plain = 3; end")).unwrap(),
            false => drop(fs::remove_file(extra)),
        }
    }
}

/// Reports the events that Ruby would.
fn record(suite: &Suite) -> (TempDir, Project) {
    let folder = tempfile::tempdir().unwrap();
    let open = || Project::open(folder.path(), None, Runtime::default()).unwrap();
    let project = open();
    fs::create_dir(project.root.join("spec")).unwrap();
    write(&project.root, &[]);
    let mut recorder = Recorder::new(open());
    let mut load = |name: String| match recorder.load(&project.root.join(name), Manner::Required, None) {
        Loaded::Source(file) => file,
        other => panic!("{other:?}"),
    };
    let files: Vec<_> = (0..CLASSES).map(|class| (load(format!("c{class}.rb")), load(spec(class)))).collect();
    for file in 0..CLASSES {
        recorder.list(&spec(file), (file..suite.len()).step_by(CLASSES).map(|id| id.to_string()).collect());
    }
    for (id, uses) in suite.iter().enumerate() {
        let test = Test { file: spec(id), id: id.to_string(), title: String::new(), inherits: Vec::new() };
        let handle = recorder.begin_test(test);
        for &(class, line) in uses {
            if line == DATA {
                recorder.access(Access::Read, &format!("c{class}.txt"), &Reader::default(), None);
                continue;
            }
            let name = format!("C{class}");
            let receiver = recorder.class(&Ancestry { classes: vec![&name, "Object"], ..Ancestry::default() });
            recorder.use_class(receiver, None);
            recorder.call(files[class].0, line as u32 + 1, Receiver { class: receiver, young: true }, None);
        }
        recorder.end_test(handle, Some(Outcome::Passed));
    }
    recorder.finish();
    (folder, project)
}

fn selected(project: &Project, suite: &Suite, edits: &[Spot]) -> BTreeSet<usize> {
    write(&project.root, edits);
    let (tree, observer) = (Tree::scan(project), Observer::default());
    let selection = Selector::new(project, &tree, &observer).select();
    (0..suite.len()).filter(|&id| selection.test(&spec(id), &id.to_string()).unwrap().reason.is_some()).collect()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn more_edits_never_select_less_until_they_restore_the_record(suite in suites(), edits in edits()) {
        let (_folder, project) = record(&suite);
        let mut before = BTreeSet::new();
        for count in 1..=edits.len() {
            let now = selected(&project, &suite, &edits[..count]);
            before.extend((0..suite.len()).filter(|&id| suite[id].contains(&edits[count - 1])));
            prop_assert!(now.is_superset(&before), "{:?} select {:?}, not {:?}", &edits[..count], now, before);
            before = now;
        }
        prop_assert_eq!(selected(&project, &suite, &[]), BTreeSet::new());
    }

    #[test]
    fn shards_partition_the_selection(suite in suites(), edits in edits(), count in 1..5usize) {
        let (_folder, project) = record(&suite);
        let whole = selected(&project, &suite, &edits);
        let (tree, observer) = (Tree::scan(&project), Observer::default());
        let mut dealt = Vec::new();
        for shard in Shard::each(count) {
            let share = Share::of(shard, &project, &tree, Selector::new(&project, &tree, &observer).judge().0);
            dealt.extend(whole.iter().copied().filter(|&id| share.owns(&spec(id))));
        }
        dealt.sort_unstable();
        prop_assert_eq!(dealt, Vec::from_iter(whole));
    }
}
