//! `tia select`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    error::Result,
    project::Project,
    select::{Judged, Selection, Selector, explain::title, selection::NEW},
};

#[derive(Debug, Deserialize)]
struct Options {
    since: Option<String>,
    /// Whether to list single tests as well as files.
    tests: bool,
}

#[derive(Default, Serialize)]
struct Answer<'a> {
    files: Vec<File<'a>>,
    tests: Vec<Test<'a>>,
    selected: usize,
    skipped: usize,
    selected_seconds: f64,
    skipped_seconds: f64,
    total_files: usize,
    everything: Option<String>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct File<'a> {
    path: &'a str,
    reason: String,
    seconds: f64,
    listed: bool,
}

#[derive(Serialize)]
struct Test<'a> {
    file: &'a str,
    id: &'a str,
    title: &'a str,
    reason: &'a str,
    seconds: f64,
}

pub fn answer(project: &Project, command: &str, request: &Value) -> Option<Result<Value>> {
    (command == "select")
        .then(|| super::with_selector(project, |selector| run(project, selector, &Options::deserialize(request)?)))
}

fn run(project: &Project, mut selector: Selector, options: &Options) -> Result<Value> {
    selector.since(options.since.as_deref())?;
    let (mut layers, warnings) = selector.judge();
    if options.tests {
        layers.iter_mut().for_each(Judged::read_titles);
    }
    let selection = Selection::new(project, selector.tree(), &layers, warnings);
    let everything = selection.everything().map(|cause| cause.to_string());
    let mut answer =
        Answer { total_files: selection.files.len(), everything, warnings: &selection.warnings, ..Answer::default() };
    for (path, file) in &selection.files {
        let mut total = 0.0;
        for (id, test) in file.known() {
            let seconds = test.map_or(0.0, |test| test.micros as f64 / 1e6);
            let Some(reason) = test.map_or(Some(NEW), |test| test.reason.as_deref()) else {
                (answer.skipped, answer.skipped_seconds) = (answer.skipped + 1, answer.skipped_seconds + seconds);
                continue;
            };
            (answer.selected, total) = (answer.selected + 1, total + seconds);
            if options.tests {
                answer.tests.push(Test {
                    file: path,
                    id,
                    title: test.map_or("", |test| title(&layers, test.record)),
                    reason,
                    seconds,
                });
            }
        }
        answer.selected_seconds += total;
        let listed = file.unlisted.is_none();
        answer.files.extend(file.reason().map(|reason| File {
            path,
            reason: reason.to_string(),
            seconds: total,
            listed,
        }));
    }
    // Something must be loaded for a load error to show. The quickest file will do.
    if let (true, Some(doubt)) = (answer.files.is_empty(), &selection.doubt) {
        let with_tests = selection.files.iter().filter(|(_, file)| !file.listed.is_empty());
        let quickest = with_tests.min_by_key(|(_, file)| file.tests.values().map(|test| test.micros).sum::<u64>());
        let reason = format!("the suite may no longer load: {doubt}");
        answer.files.extend(quickest.map(|(path, _)| File { path, reason, seconds: 0.0, listed: false }));
    }
    Ok(serde_json::to_value(answer)?)
}
