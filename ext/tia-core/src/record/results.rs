//! Tests beginning and ending, and the records that they leave.

use std::{
    env,
    path::Path,
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Recorder, window::Purpose};
use crate::{
    error::Result,
    map::{
        compact,
        key::{Key, Kind, Node},
        layer::{Head, Outcome, Record},
        sets,
        store::Journal,
    },
    tree::git,
};

const JOB_VARIABLES: &[&str] = &["GITHUB_RUN_ID", "CI_JOB_ID", "BUILDKITE_JOB_ID", "CIRCLE_BUILD_NUM", "BUILD_ID"];

#[derive(Default)]
pub(super) struct Results {
    pub running: usize,
    open: FxHashMap<u64, (Test, Instant)>,
    journal: Option<Journal>,
    unwritable: bool,
    encoder: sets::Encoder,
    /// For class-body blocks, how many tests ran each and the edge that the first one caused.
    once: FxHashMap<Node, (u32, Option<(Node, Node)>)>,
    /// What every test depends on from now on.
    standing: Vec<Node>,
    ran: usize,
}

#[derive(Clone, Debug)]
pub struct Test {
    pub file: String,
    pub id: String,
    pub title: String,
    /// What it inherits.
    pub inherits: Vec<Key>,
}

impl Recorder {
    /// The map's name for a test file; `None` if its tests are not recorded.
    pub fn test_file(&self, path: &Path) -> Option<String> {
        self.project.locate(path).filter(|_| !self.is_nested())
    }

    /// Records all the tests of a file, unless the map already has them.
    pub fn list(&mut self, file: &str, ids: Vec<String>) {
        if self.choices.knows_list(file, &ids) {
            return;
        }
        let nodes = [self.root, self.graph.node(Kind::TopLevel, file, 0), self.graph.node(Kind::Loading, file, 0)];
        self.results.encoder.push(&mut self.graph.layer.sets, nodes);
        let record =
            Record { file: self.graph.name(file), id: String::new(), outcome: Outcome::Passed, micros: 0, listed: ids };
        self.graph.layer.titles.push(String::new());
        self.graph.layer.records.push(record);
    }

    /// What ran outside the tests so far came before a test, so it is boot.
    pub(super) fn settle_boot(&mut self) {
        self.window.take_loose().into_iter().for_each(|node| self.graph.link(self.root, node));
    }

    /// Returns a handle for [`Self::end_test`].
    pub fn begin_test(&mut self, test: Test) -> u64 {
        self.leave_parent();
        if self.results.running == 0 {
            self.close_boot_children();
            self.settle_boot();
        }
        let handle = self.window.open(Purpose::Test, None);
        self.results.running += 1;
        self.results.standing.iter().chain([&self.root]).for_each(|&node| self.window.add(node));
        self.depend(&Key::new(Kind::TopLevel, test.file.as_str(), 0), None);
        test.inherits.iter().for_each(|key| self.depend(key, None));
        let declared = self.project.config.inputs.iter().filter(|(tests, _)| tests.covers(&test.file));
        for pattern in declared.flat_map(|(_, inputs)| inputs.clone()).collect::<Vec<_>>() {
            self.declare(&pattern, None);
        }
        // Its file may be generated or ignored, and then has no outline to show an edit.
        if self.index.file(&test.file).is_none() {
            self.depend(&Key::new(Kind::File, test.file.as_str(), 0), None);
        }
        self.results.open.insert(handle, (test, Instant::now()));
        handle
    }

    /// Events can no longer be seen, so the running tests and all later ones depend on every file.
    pub fn go_blind(&mut self, reason: &str) {
        let node = self.graph.node(Kind::Tree, reason, 0);
        self.results.standing.push(node);
        self.touch(node, None);
    }

    pub fn running_tests(&self) -> usize {
        self.results.running
    }

    /// Lets later tests inherit, as `key`, all that the running tests have done.
    pub fn bequeath(&mut self, key: &Key) {
        let Some(handle) = self.window.frames().first().map(|frame| frame.epoch) else { return };
        let node = self.graph.intern(key);
        let inherited = |seen: &Node| self.graph.layer.keys[*seen as usize].0 != Kind::TopLevel;
        for seen in self.window.seen(handle).filter(inherited).collect::<Vec<_>>() {
            self.graph.link(node, seen);
        }
    }

    /// A test that was cut short has no outcome, and counts as failed.
    pub fn end_test(&mut self, handle: u64, outcome: Option<Outcome>) {
        let (cut, outcome) = (outcome.is_none(), outcome.unwrap_or(Outcome::Failed));
        let Some((test, start)) = self.results.open.remove(&handle) else { return };
        self.close_children();
        self.note_blocks_run_once(handle);
        self.results.encoder.push(&mut self.graph.layer.sets, self.window.seen(handle));
        // A memo whose fiber was dropped never returns.
        let later = self.window.frames().iter().rev().take_while(|frame| frame.epoch > handle).map(|frame| frame.epoch);
        later
            .filter(|_| self.results.running == 1)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|memo| self.end_work(memo));
        self.window.close(handle);
        self.results.running -= 1;
        self.results.ran += 1;

        let micros = start.elapsed().as_micros() as u64;
        self.note_result(&test, outcome, micros, cut);
        let record = Record { file: self.graph.name(&test.file), id: test.id, outcome, micros, listed: Vec::new() };
        // Tests that are generated from files are often named by absolute paths.
        let root = crate::path::encode(&self.project.root.join(""));
        self.graph.layer.titles.push(if root == "/" { test.title } else { test.title.replace(&root, "") });
        self.graph.layer.records.push(record);
        self.save(Self::flush);
    }

    /// A wrapper may run a class-body block on first use and keep the result, as Sorbet's `sig` does. Until a second
    /// test shows otherwise, the block counts as part of its statement.
    fn note_blocks_run_once(&mut self, handle: u64) {
        let with_statement = |block: Node| Some((block, (*self.code.once.get(block as usize)?)?));
        let mut blocks: Vec<_> = self.window.seen(handle).filter_map(with_statement).collect();
        blocks.sort_unstable();
        blocks.dedup();
        for (block, statement) in blocks {
            let (tests, edge) = self.results.once.entry(block).or_default();
            *tests += 1;
            let known = self.graph.layer.edges.len();
            if *tests == 1 {
                self.graph.link(statement, block);
                *edge = (self.graph.layer.edges.len() > known).then_some((statement, block));
            } else {
                self.code.once[block as usize] = None;
            }
        }
    }

    /// A map that cannot be written can still be selected from, so the run goes on.
    fn save(&mut self, write: fn(&mut Self) -> Result<()>) {
        if self.results.unwritable {
            return;
        }
        if let Err(error) = write(self) {
            self.results.unwritable = true;
            self.choices.warn(format!("cannot write the map: {error}"));
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.expand();
        self.catalog.save(&self.project.store)?;
        let journal = match &mut self.results.journal {
            Some(journal) => journal,
            empty => {
                self.graph.layer.head = head(&self.project);
                self.graph.layer.snapshot = self.tree.snapshot.clone();
                empty.insert(self.project.store.journal(&self.graph.layer)?)
            }
        };
        journal.append(&self.graph.layer)
    }

    /// In a forked child: the parent answers for the tests so far.
    pub(super) fn disown_results(&mut self) {
        self.choices.disown();
        self.results = Results { standing: std::mem::take(&mut self.results.standing), ..Results::default() };
        let layer = &mut self.graph.layer;
        (layer.records, layer.titles, layer.sets) = Default::default();
    }

    pub fn has_results(&self) -> bool {
        !self.graph.layer.records.is_empty()
    }

    /// Ends the recording. Returns the lines to tell the user.
    pub fn finish(&mut self) -> Vec<String> {
        if self.results.ran == 0 {
            self.close_boot_children();
            self.report();
        }
        self.remove_inbox();
        if self.has_results() {
            self.save(Self::seal);
        }
        self.closing_lines()
    }

    fn seal(&mut self) -> Result<()> {
        self.find_unseen_outputs();
        self.disown_unused_fixtures();
        self.flush()?;
        let repeated = self.results.once.values().filter(|(tests, _)| *tests > 1).filter_map(|(_, edge)| *edge);
        let repeated: FxHashSet<_> = repeated.collect();
        self.graph.layer.edges.retain(|edge| !repeated.contains(edge));
        self.graph.layer.edges.sort_unstable();
        self.results.journal.take().map(|journal| journal.seal(&self.project.store, &self.graph.layer)).transpose()?;
        compact::compact(&self.project.store)
    }
}

fn head(project: &crate::project::Project) -> Head {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64);
    Head {
        run: crate::select::tally::runs::name(time),
        commit: git::head(project).map(|(id, _)| id).unwrap_or_default(),
        job: JOB_VARIABLES.iter().find_map(|name| env::var(name).ok()).unwrap_or_default(),
        time,
        environment: project.environment().clone(),
    }
}
