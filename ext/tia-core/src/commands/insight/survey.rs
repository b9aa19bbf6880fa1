//! What the report and the doctor both start from: the selection, and what hangs on what.

use rustc_hash::FxHashSet;

use super::{
    impact::{Impact, covered},
    reach::Load,
};
use crate::{
    error::Result,
    map::{
        key::{Kind, SEPARATOR},
        layer::{Layer, Outcome, Section},
    },
    path,
    project::Project,
    select::{Cause, Judged, Selection, Selector, changes::is_inert, plan, selection::TestState},
    source::catalog::Catalog,
    tree::{IGNORED, Tree},
};

pub struct Survey<'a> {
    pub project: &'a Project,
    pub tree: &'a Tree,
    pub layers: Vec<Judged>,
    /// Why no layer counts, if there are layers and none does.
    pub void: Option<Cause>,
    pub selection: Selection,
    pub impact: Impact,
    /// Every known test.
    pub total: Load,
    /// The files that run everything when they change, since nothing was seen to read them.
    pub unread: Vec<&'a str>,
}

impl<'a> Survey<'a> {
    pub fn new(project: &'a Project, mut selector: Selector<'a>, since: Option<&str>) -> Result<Self> {
        selector.since(since)?;
        let (mut layers, mut warnings) = selector.judge();
        layers.retain_mut(|judged| {
            judged.read_titles();
            let read = judged.stored.read(&[Section::Edges, Section::Sets]);
            read.map_err(|fault| warnings.push(format!("{} {fault}", judged.stored.path.display()))).is_ok()
        });
        let is_void = layers.iter().all(|judged| judged.void.is_some());
        let void = layers.first().filter(|_| is_void).and_then(|newest| newest.void.clone());
        plan::force(project, &mut layers, false);
        let (tree, now) = (selector.tree(), &selector.tree().snapshot);
        let selection = Selection::new(project, tree, &layers, warnings);
        let impact = Impact::new(&layers, &selection, now, &Catalog::open(&project.store));
        let mut survey =
            Self { project, tree, layers, void, selection, impact, total: Load::default(), unread: Vec::new() };
        survey.total = survey.load_of(|_| true);
        survey.unread = survey.find_unread();
        for (name, _) in now.0.iter().filter(|(name, _)| project.config.run_all.covers(name)) {
            let file = survey.impact.files.entry(name.clone()).or_default();
            (file.whole, file.method_micros) = (survey.total, None);
        }
        survey.impact.files.retain(|name, _| project.absolute(name).is_some_and(|path| path.is_file()));
        Ok(survey)
    }

    pub fn recorded(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter().map(|judged| &judged.stored.layer)
    }

    /// Each known test's file and id, and its state if it has ever run.
    pub fn tests(&self) -> impl Iterator<Item = (&str, &str, Option<&TestState>)> {
        let files = self.selection.files.iter();
        files.flat_map(|(path, file)| file.known().into_iter().map(move |(id, test)| (path.as_str(), id, test)))
    }

    /// How the attempt ended that the test's state rests on.
    pub fn outcome(&self, test: &TestState) -> Outcome {
        self.layers[test.record.0].stored.layer.records[test.record.1].outcome
    }

    pub fn load_of(&self, keep: impl Fn(Option<&TestState>) -> bool) -> Load {
        let mut load = Load::default();
        for (_, _, test) in self.tests().filter(|(_, _, test)| keep(*test)) {
            load += Load { tests: 1, micros: test.map_or(0, |test| test.micros) };
        }
        load
    }

    fn find_unread(&self) -> Vec<&'a str> {
        let (mut known, mut globs) = (FxHashSet::default(), FxHashSet::default());
        for (_, kind, name, _) in self.recorded().flat_map(Layer::numbered_keys) {
            match kind {
                Kind::File | Kind::Load | Kind::Part => known.extend(name.split(SEPARATOR).next()),
                Kind::Claim | Kind::Files if name != "**" => globs.extend([name]),
                _ => {}
            }
        }
        known.extend(self.recorded().flat_map(|layer| &layer.outputs).map(String::as_str));
        known.extend(globs.into_iter().flat_map(|glob| covered(glob, &self.tree.snapshot)));
        let files = self.tree.snapshot.0.iter().filter(|(_, digest)| *digest != IGNORED && self.total.tests > 0);
        let names = files.map(|(name, _)| name.as_str()).filter(|name| !self.project.config.run_all.covers(name));
        names.filter(|name| !path::is_ruby(name) && !known.contains(name) && !is_inert(name)).collect()
    }
}
