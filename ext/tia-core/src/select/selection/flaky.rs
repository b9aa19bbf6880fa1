//! What is known about flaky tests: its effect on the selection, and the list of them.

use serde::Serialize;

use super::{
    Selection, TestState,
    findings::{Finding, Findings, Pinned},
    history::probation,
};
use crate::{
    map::layer::Outcome,
    project::Project,
    select::{Cause, Judged, explain::title},
    tree::Tree,
};

#[derive(Clone, Debug, Serialize)]
pub struct Flaky {
    pub file: String,
    pub id: String,
    pub title: String,
    pub attempts: usize,
    pub failures: usize,
    /// The passes in a row that it still needs to be trusted.
    pub passes_needed: usize,
    /// `None` until `tia flaky --runs` has looked for it.
    pub cause: Option<String>,
    pub evidence: Vec<String>,
    pub command: Option<String>,
}

impl Selection {
    /// The flaky tests and those known to need another, by file and id. Call [`Judged::read_titles`] first.
    pub fn flaky(&self, layers: &[Judged]) -> Vec<Flaky> {
        let mut list = Vec::new();
        for (file, state) in &self.files {
            for (id, test) in state.known().into_iter().filter_map(|(id, test)| Some((id, test?))) {
                let title = title(layers, test.record);
                let finding = self.findings.iter().find(|finding| {
                    let name = &finding.test.name;
                    // A test that needs another is followed when an edit moves it.
                    name.file == *file && finding.title == title && (name.id == id || !finding.needs.is_empty())
                });
                if test.flaky || finding.is_some_and(|finding| !finding.needs.is_empty()) {
                    list.push(Flaky::new([file, id, title], test, finding, layers));
                }
            }
        }
        list.sort_by(|a, b| (&a.file, &a.id).cmp(&(&b.file, &b.id)));
        list
    }

    pub(super) fn heed_findings(&mut self, project: &Project, tree: &Tree, layers: &[Judged]) {
        let stored = Findings::load(&project.store);
        self.warnings.extend(stored.unreadable.iter().map(|path| {
            let name = path.strip_prefix(&project.root).unwrap_or(path).display();
            format!("{name} cannot be read, so what `tia flaky --runs` found is not used")
        }));
        let findings: Vec<_> = stored.standing().cloned().collect();
        for finding in findings.iter().filter(|finding| finding.failures > 0) {
            let name = &finding.test.name;
            let Some(test) = self.files.get_mut(&name.file).and_then(|file| file.tests.get_mut(&name.id)) else {
                continue;
            };
            let needed = test.history.passes_needed(layers, finding.time);
            if needed > 0 {
                test.flaky = true;
                if layers[test.record.0].cause(test.record.1).is_none() && has_passed(test, layers) {
                    test.reason = Some(probation(needed));
                }
            }
        }
        let pairs = findings.iter().flat_map(|finding| finding.needs.iter().map(|first| (first, &finding.test)));
        let exists = |test: &Pinned| self.files.contains_key(&test.name.file);
        let pairs: Vec<_> = pairs.filter(|(first, second)| exists(first) && exists(second)).collect();
        // A test that another needs may in turn need a third.
        while pairs.iter().any(|(first, second)| {
            self.follow(second, first, tree, || format!("{} needs it to run first", second.name))
                || self.follow(first, second, tree, || format!("it relies on {}, which runs", first.name))
        }) {}
        self.together =
            pairs.iter().map(|(first, second)| (first.name.file.clone(), second.name.file.clone())).collect();
        self.findings = findings;
    }

    /// Selects the follower if the leader runs, and says whether that is news. A test whose file has been edited is
    /// taken to be the whole file.
    fn follow(&mut self, leader: &Pinned, follower: &Pinned, tree: &Tree, reason: impl Fn() -> String) -> bool {
        let file = &self.files[&leader.name.file];
        let runs = match file.tests.get(&leader.name.id) {
            Some(test) if leader.is_exact(tree) => test.reason.is_some(),
            _ => file.reason().is_some(),
        };
        let Some(file) = self.files.get_mut(&follower.name.file).filter(|_| runs) else { return false };
        let (exact, reason, mut news) = (follower.is_exact(tree), Cause::from(reason()), false);
        for (id, test) in &mut file.tests {
            if test.reason.is_none() && (!exact || *id == follower.name.id) {
                (test.reason, news) = (Some(reason.clone()), true);
            }
        }
        news
    }
}

fn has_passed(test: &TestState, layers: &[Judged]) -> bool {
    test.history.since(layers, 0).next() == Some(Outcome::Passed)
}

impl Flaky {
    fn new([file, id, title]: [&str; 3], test: &TestState, finding: Option<&Finding>, layers: &[Judged]) -> Self {
        // A finding that saw failures stands for the records of its runs, most of which are gone.
        let counted = finding.filter(|finding| finding.failures > 0);
        let (time, runs, failures) =
            counted.map_or((0, 0, 0), |finding| (finding.time, finding.runs, finding.failures));
        let later = |wanted| test.history.since(layers, time).filter(|&outcome| outcome == wanted).count();
        Self {
            file: file.into(),
            id: id.into(),
            title: title.into(),
            attempts: runs + later(Outcome::Passed) + later(Outcome::Failed),
            failures: failures + later(Outcome::Failed),
            passes_needed: if test.flaky { test.history.passes_needed(layers, time) } else { 0 },
            cause: finding.map(|finding| finding.cause.clone()),
            evidence: finding.map(|finding| finding.evidence.clone()).unwrap_or_default(),
            command: finding.and_then(|finding| finding.command.clone()),
        }
    }
}
