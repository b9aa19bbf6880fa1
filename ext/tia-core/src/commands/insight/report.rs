//! The data behind `tia report`. Durations are in microseconds.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{
    doctor::{self, Finding},
    reach::Load,
    survey::Survey,
};
use crate::{
    map::layer::Outcome,
    path,
    select::{
        explain::title,
        selection::{Flaky, NEW, RecordAt, TestState},
        tally::runs::{self, Saving},
    },
    tree::git,
};

const RECENT_RUNS: usize = 40;

#[derive(Serialize)]
pub struct Summary<'a> {
    project: String,
    commit: Option<String>,
    total: Load,
    selected: Load,
    total_files: usize,
    everything: Option<String>,
    /// Why the suite must be loaded although no test is affected.
    doubt: Option<&'a str>,
    /// Why tests are selected now.
    reasons: Vec<Reason>,
    /// Why tests are selected whatever the edit.
    always: Vec<Reason>,
    selected_files: Vec<SelectedFile<'a>>,
    /// Oldest first.
    runs: Vec<Saving>,
    flaky: Vec<Flaky>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Reason {
    text: String,
    #[serde(flatten)]
    load: Load,
    /// Test files that are selected whole, having no known test to show for it.
    files: usize,
}

#[derive(Serialize)]
struct SelectedFile<'a> {
    path: &'a str,
    reason: String,
    #[serde(flatten)]
    load: Load,
}

/// Rows are tuples, and refer to what they share by its place in a list, to keep a large suite's page small.
#[derive(Serialize)]
pub struct Page<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    test_files: Vec<&'a str>,
    tests: Vec<Test<'a>>,
    files: Vec<File<'a>>,
    any_file: Load,
    unread: &'a [&'a str],
}

/// File, id, title, duration, and its places in `reasons` and `always`.
type Test<'a> = (usize, &'a str, &'a str, u64, Option<usize>, Option<usize>);
/// Path, the tests and the time that changing all of it selects, and the mean time for one of its methods.
type File<'a> = (&'a str, u64, u64, Option<u64>);

fn reason(test: Option<&TestState>) -> Option<&str> {
    test.map_or(Some(NEW), |test| test.reason.as_deref())
}

fn load(test: Option<&TestState>) -> Load {
    Load { tests: 1, micros: test.map_or(0, |test| test.micros) }
}

/// The reasons that hold for a test whatever is edited.
struct Standing<'a> {
    survey: &'a Survey<'a>,
    texts: Vec<String>,
    records: FxHashMap<RecordAt, usize>,
}

impl<'a> Standing<'a> {
    fn new(survey: &'a Survey) -> Self {
        let tree = survey.impact.tree.iter().map(|(why, group)| (format!("it {why}, so any edit selects it"), group));
        let always = survey.impact.always.iter().map(|(why, group)| (why.clone(), group));
        let (texts, groups): (Vec<_>, Vec<_>) = tree.chain(always).unzip();
        let members =
            groups.iter().enumerate().flat_map(|(at, group)| group.records.iter().map(move |&record| (record, at)));
        Self { survey, texts, records: members.collect() }
    }

    fn of(&self, test: Option<&'a TestState>) -> Option<&str> {
        let test = test?;
        match self.survey.outcome(test) {
            Outcome::Passed if test.flaky => Some("it is flaky"),
            Outcome::Passed => self.records.get(&test.record).map(|&at| self.texts[at].as_str()),
            _ => test.reason.as_deref().filter(|_| self.survey.layers[test.record.0].void.is_none()),
        }
    }
}

/// Adds up by text, the costliest first. No load stands for a whole file.
fn tally<'a>(items: impl Iterator<Item = (&'a str, Option<Load>)>) -> Vec<Reason> {
    let mut sums = FxHashMap::<&str, (Load, usize)>::default();
    for (text, load) in items {
        let sum = sums.entry(text).or_default();
        match load {
            Some(load) => sum.0 += load,
            None => sum.1 += 1,
        }
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_unstable_by_key(|&(text, (load, _))| (Reverse(load.micros), text));
    sums.into_iter().map(|(text, (load, files))| Reason { text: text.into(), load, files }).collect()
}

pub fn summary<'a>(survey: &'a Survey) -> Summary<'a> {
    let (selection, standing) = (&survey.selection, Standing::new(survey));
    let (mut selected_files, mut whole) = (Vec::new(), Vec::new());
    for (path, file) in &selection.files {
        let Some(cause) = file.reason() else { continue };
        let mut sum = Load::default();
        file.known().into_iter().filter(|test| reason(test.1).is_some()).for_each(|test| sum += load(test.1));
        whole.extend(file.unlisted.as_deref().filter(|_| sum.tests == 0).map(|text| (text, None)));
        selected_files.push(SelectedFile { path, reason: cause.to_string(), load: sum });
    }
    selected_files.sort_by_key(|file| Reverse(file.load.micros));
    let reasons = survey.tests().filter_map(|(_, _, test)| Some((reason(test)?, Some(load(test)))));
    Summary {
        project: path::base_name(&path::encode(&survey.project.root)).into(),
        commit: git::head(survey.project).map(|(id, _)| id),
        total: survey.total,
        selected: survey.load_of(|test| reason(test).is_some()),
        total_files: selection.files.len(),
        everything: selection.everything().map(|cause| cause.to_string()),
        doubt: selection.doubt.as_deref().filter(|_| selected_files.is_empty()),
        reasons: tally(reasons.chain(whole)),
        always: tally(survey.tests().filter_map(|(_, _, test)| Some((standing.of(test)?, Some(load(test)))))),
        selected_files,
        runs: runs::savings(&survey.project.store).into_iter().take(RECENT_RUNS).rev().collect(),
        flaky: selection.flaky(&survey.layers),
        findings: doctor::findings(survey),
    }
}

pub fn page<'a>(survey: &'a Survey) -> Page<'a> {
    fn places(reasons: &[Reason]) -> FxHashMap<&str, usize> {
        reasons.iter().enumerate().map(|(at, reason)| (reason.text.as_str(), at)).collect()
    }
    let (summary, standing, files) = (summary(survey), Standing::new(survey), &survey.selection.files);
    let (reasons, always) = (places(&summary.reasons), places(&summary.always));
    let known = files.values().enumerate().flat_map(|(at, file)| file.known().into_iter().map(move |test| (at, test)));
    let tests = known.map(|(file, (id, test))| {
        let title = test.map_or("", |test| title(&survey.layers, test.record));
        (
            file,
            id,
            title,
            load(test).micros,
            reason(test).map(|text| reasons[text]),
            standing.of(test).map(|text| always[text]),
        )
    });
    let sources = survey.impact.files.iter().filter(|(path, file)| file.whole.tests > 0 && !files.contains_key(*path));
    Page {
        tests: tests.collect(),
        files: sources.map(|(path, file)| (&**path, file.whole.tests, file.whole.micros, file.method_micros)).collect(),
        test_files: files.keys().map(String::as_str).collect(),
        any_file: survey.impact.any_file,
        unread: &survey.unread,
        summary,
    }
}
