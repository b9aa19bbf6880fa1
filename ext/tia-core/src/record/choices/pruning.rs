//! Which test files need not be loaded at all.

use std::fs;

use super::{Mode, Recorder};
use crate::{
    error::Result,
    select::effects,
    source::{facts::name_hash, outline::Outline},
};

const FOCUSED: [&str; 6] = ["fit", "fspecify", "fexample", "fscenario", "fdescribe", "fcontext"];

impl Recorder {
    /// If the test file need not be loaded, its requires: each `true` for a relative one, with its target.
    pub fn prune(&mut self, file: &str) -> Result<Option<Vec<(bool, String)>>> {
        let outline = self.index.file(file).map(|number| self.index.outline(number).clone());
        let Some(outline) = outline.filter(|outline| outline.is_self_contained()) else { return Ok(None) };
        let selecting = self.choices.settings.mode == Mode::Select;
        let grounds = self.grounds()?;
        let is_ours = grounds.portion.owns(file) || grounds.portion.is_spare(file);
        let skipped = if is_ours { grounds.settled(file).filter(|_| selecting) } else { Some(Vec::new()) };
        let is_needless = || {
            !self.choices.configured.get_or_init(|| effects::are_configured(&self.index))
                && effects::are_absent(&self.index, &outline)
                && (is_ours || !self.may_focus(file, &outline))
        };
        let Some(skipped) = skipped.filter(|_| is_needless()) else { return Ok(None) };
        for id in &skipped {
            self.skips(file, id)?;
        }
        Ok(Some(outline.requires().map(|(relative, target)| (relative, target.into())).collect()))
    }

    /// A focused example decides what every shard runs. An outline does not show metadata, so the text is searched.
    fn may_focus(&self, file: &str, outline: &Outline) -> bool {
        let aliases = FOCUSED.map(|name| name_hash(name.as_bytes()));
        let text = self.project.absolute(file).and_then(|path| fs::read(path).ok());
        outline.units.iter().any(|unit| unit.facts.calls.iter().any(|call| aliases.contains(call)))
            || text.is_none_or(|text| memchr::memmem::find(&text, b"focus").is_some())
    }
}
