//! Which of this process's tests to skip, and what to tell the user about it.

use std::env;

use super::{Recorder, results::Test};
use crate::{
    error::Result,
    map::layer::Outcome,
    select::{Selection, Selector, tally::Tally},
};

#[derive(Default)]
pub(super) struct Choices {
    selection: Option<Selection>,
    tally: Tally,
}

impl Choices {
    /// Whether the map has this very list of the file's tests.
    pub fn knows_list(&self, file: &str, ids: &[String]) -> bool {
        self.selection.as_ref().is_some_and(|selection| selection.listed(file) == Some(ids))
    }

    pub fn warn(&mut self, warning: String) {
        self.tally.warnings.push(warning);
    }

    /// In a forked child: the parent tells of the tests so far.
    pub fn disown(&mut self) {
        self.tally = Tally::default();
    }
}

impl Recorder {
    fn selection(&mut self) -> Result<&Selection> {
        if self.choices.selection.is_none() {
            let mut selector = Selector::new(&self.project, &self.tree, &self.observer);
            selector.reuse(&self.catalog, &self.index);
            selector.since(env::var("TIA_SINCE").ok().filter(|reference| !reference.is_empty()).as_deref())?;
            let selection = selector.select();
            self.choices.tally.warnings.extend(selection.warnings.iter().cloned());
            self.choices.tally.everything = selection.everything();
            self.choices.selection = Some(selection);
        }
        Ok(self.choices.selection.as_ref().expect("it was just made"))
    }

    pub fn skips(&mut self, file: &str, id: &str) -> Result<bool> {
        let saved = self.selection()?.test(file, id).filter(|test| test.reason.is_none()).map(|test| test.micros);
        saved.inspect(|&micros| self.choices.tally.skip(file, id, micros));
        Ok(saved.is_some())
    }

    /// If the test file need not be loaded, its requires: each `true` for a relative one, with its target.
    pub fn prune(&mut self, file: &str) -> Result<Option<Vec<(bool, String)>>> {
        let outline = self.index.file(file).map(|number| self.index.outline(number).clone());
        let Some(outline) = outline.filter(|outline| outline.is_self_contained()) else { return Ok(None) };
        let Some(ids) = self.selection()?.settled(file).map(<[String]>::to_vec) else { return Ok(None) };
        for id in &ids {
            self.skips(file, id)?;
        }
        Ok(Some(outline.requires().map(|(relative, target)| (relative, target.into())).collect()))
    }

    /// Called before the test's record is written.
    pub(super) fn note_result(&mut self, _test: &Test, _outcome: Outcome, _micros: u64) {
        self.choices.tally.ran += 1;
    }

    pub(super) fn closing_lines(&mut self) -> Vec<String> {
        self.choices.tally.lines()
    }
}
