//! Which of this process's tests to leave out, and what to tell the user about it.

mod portion;
mod pruning;
mod settings;

use std::{cell::OnceCell, fs::File, io::Read};

use super::{
    Recorder,
    programs::{Command, base_name},
    results::Test,
};
use crate::{
    error::Result,
    map::layer::Outcome,
    select::{
        Selection, Selector,
        plan::{self, Basis, Orders},
        spares::{Claimant, Frozen},
        split::{self, Share},
        tally::{self, Tally, audit::Audit, events::Sender},
    },
    tree::git,
};
use portion::Portion;
use settings::{Mode, Settings};

#[derive(Default)]
pub(super) struct Choices {
    settings: Settings,
    grounds: Option<Grounds>,
    audit: Option<Audit>,
    tally: Tally,
    /// Whether loading any spec file may matter to others.
    configured: OnceCell<bool>,
}

/// What the choices are made from.
struct Grounds {
    selection: Selection,
    orders: Option<Orders>,
    portion: Portion,
}

impl Grounds {
    /// The microseconds saved, if a pass vouches for the test.
    fn saves(&self, file: &str, id: &str) -> Option<u64> {
        match &self.orders {
            Some(orders) if orders.vouches => orders.skips(file, id),
            Some(orders) if orders.demands(file, id) => None,
            _ => self.selection.test(file, id).filter(|test| test.reason.is_none()).map(|test| test.micros),
        }
    }

    fn is_planned(&self, file: &str) -> bool {
        self.orders.as_ref().is_some_and(|orders| orders.has_file(file))
    }

    /// The ids of a file's tests, if they are known and all are skipped.
    fn settled(&self, file: &str) -> Option<Vec<String>> {
        match &self.orders {
            _ if self.is_planned(file) => None,
            Some(orders) if orders.vouches => orders.skipped_ids(file),
            _ => self.selection.settled(file).map(<[String]>::to_vec),
        }
    }
}

impl Choices {
    /// Whether the map has this very list of the file's tests. A planned file is listed anew, for `tia verify`.
    pub fn knows_list(&self, file: &str, ids: &[String]) -> bool {
        self.grounds.as_ref().is_some_and(|by| !by.is_planned(file) && by.selection.listed(file) == Some(ids))
    }

    pub fn warn(&mut self, warning: String) {
        self.tally.warnings.push(warning);
    }

    /// In a forked child: the parent tells of the tests so far.
    pub fn disown(&mut self) {
        let everything = self.tally.everything.take();
        self.tally = Tally::default();
        self.tally.everything = everything;
        self.audit.iter_mut().for_each(Audit::disown);
        self.settings.events.iter_mut().for_each(Sender::disown);
    }
}

impl Recorder {
    fn grounds(&mut self) -> Result<&mut Grounds> {
        if self.choices.grounds.is_none() {
            self.choices.grounds = Some(self.weigh()?);
            // Otherwise the next plan in its place would be a change that no test was seen to read.
            let plan = self.choices.settings.plan_path(&self.project).and_then(|path| self.project.locate(&path));
            plan.inspect(|name| self.add_output(name));
        }
        Ok(self.choices.grounds.as_mut().expect("they were just made"))
    }

    fn weigh(&mut self) -> Result<Grounds> {
        let (project, tree, Choices { settings, tally, audit, .. }) = (&self.project, &self.tree, &mut self.choices);
        let (plan, frozen) = (settings.plan(project)?, settings.frozen()?);
        let (frozen, spares) = frozen.map(|Frozen { share, spares }| (share, spares)).unzip();
        let portion = |share: Option<Share>| Portion::new(share.unwrap_or_default(), spares.unwrap_or_default());
        if settings.mode == Mode::Record && frozen.is_some() {
            return Ok(Grounds { selection: Selection::default(), orders: None, portion: portion(frozen) });
        }
        let mut selector = Selector::new(project, tree, &self.observer);
        selector.reuse(&self.catalog, &self.index);
        selector.since(settings.since.as_deref())?;
        let shard = settings.shard()?;
        let (mut layers, warnings) = split::judge(&selector, shard.filter(|_| frozen.is_none() && plan.is_none()));
        plan::force(project, &mut layers, false);
        let selection = Selection::new(project, tree, &layers, warnings);
        *audit = (settings.mode == Mode::Audit).then(|| Audit::new(&selection, &layers));

        let share = frozen.or_else(|| plan.as_ref().map(|plan| plan.share_of(shard)));
        let (orders, stale) = plan.map(|plan| plan.orders(project, tree, &layers)).unzip();
        tally.warnings.extend(selection.warnings.iter().cloned().chain(stale.flatten()));
        tally.everything = selection.everything().filter(|_| !orders.as_ref().is_some_and(|orders| orders.vouches));
        let share = share.or_else(|| {
            plan::force(project, &mut layers, settings.mode != Mode::Select);
            shard.map(|shard| Share::of(shard, project, tree, layers))
        });
        Ok(Grounds { selection, orders, portion: portion(share) })
    }

    /// Whether to leave the test out. The empty id stands for a test that no pass excuses.
    pub fn skips(&mut self, file: &str, id: &str) -> Result<bool> {
        let selecting = self.choices.settings.mode == Mode::Select;
        let grounds = self.grounds()?;
        if !grounds.portion.admit(file) {
            return Ok(true);
        }
        let saved = grounds.saves(file, id).filter(|_| selecting);
        // Two workers look at a spare, and one must count its skipped tests.
        let counts = saved.is_some() && grounds.portion.owns(file);
        match (saved, &mut self.choices.settings.events) {
            (Some(micros), _) if counts => self.choices.tally.skip(file, id, micros),
            (None, Some(events)) if self.choices.tally.ran + self.results.running == 0 => events.restart(),
            _ => {}
        }
        Ok(saved.is_some())
    }

    /// If the file is a spare, its turn after all other files. The runner must then ask [`Self::is_taken`].
    pub fn defer(&mut self, file: &str) -> Result<Option<usize>> {
        Ok(self.grounds()?.portion.defer(file))
    }

    /// Claims a spare, unless another worker has.
    pub fn is_taken(&mut self, file: &str) -> Result<bool> {
        Ok(!self.grounds()?.portion.claim(file, Claimant::ThisWorker))
    }

    /// Counts a child process for the contention report.
    pub fn note_spawn(&mut self, command: &Command) {
        let (Some(events), Some(first)) = (&mut self.choices.settings.events, command.words.first()) else { return };
        let mut words = first.split_whitespace().filter(|word| !word.contains('='));
        let program = if command.shell { words.next().unwrap_or_default() } else { first };
        let through_env = || {
            let mut start = [0; 14];
            let script = command.find(program).filter(|path| path.is_file()).and_then(|path| File::open(path).ok());
            script.is_some_and(|mut script| script.read_exact(&mut start).is_ok()) && &start == b"#!/usr/bin/env"
        };
        events.started(base_name(program), through_env);
    }

    /// Called before the test's record is written. `cut` says that an exception, as from `exit`, got past the runner.
    pub(super) fn note_result(&mut self, test: &Test, outcome: Outcome, micros: u64, cut: bool) {
        self.choices.tally.run(&test.file, &test.id, outcome, micros);
        if outcome == Outcome::Failed
            && self.choices.grounds.as_ref().is_some_and(|by| by.portion.is_deferred(&test.file))
        {
            self.choices.tally.failed_spares.insert(test.file.clone());
        }
        if let Some(events) = &mut self.choices.settings.events {
            events.ended((&test.file, &test.id, &test.title), outcome, micros, cut);
        }
        if self.choices.settings.mode != Mode::Audit {
            return;
        }
        match (self.grounds().map(|grounds| grounds.saves(&test.file, &test.id).is_some()), &mut self.choices.audit) {
            (Ok(skippable), Some(audit)) => {
                audit.note(tally::label(&test.file, &test.id), &test.title, outcome, skippable, micros);
            }
            (Ok(_), None) => {}
            (Err(error), _) => {
                self.choices.settings.mode = Mode::Record;
                self.choices.warn(format!("{error}; nothing was audited"));
            }
        }
    }

    pub(super) fn closing_lines(&mut self) -> Vec<String> {
        self.choices.settings.events.iter_mut().for_each(|events| events.finish(self.results.running > 0));
        let Choices { settings, tally, audit, .. } = &self.choices;
        let mut lines = tally.warnings.clone();
        let Some(summary) = tally.summary() else { return lines };
        let saving = || tally.saving(&settings.run, git::head(&self.project).map(|(id, _)| id).unwrap_or_default());
        // A map that cannot be written has had its warning.
        let _ = match (audit, settings.mode) {
            (Some(audit), _) => audit.save(&self.project.store, saving(), Basis::tree(&self.project, &self.tree)),
            (None, Mode::Select) => saving().save(&self.project.store),
            (None, _) => Ok(()),
        };
        let shard = settings.shard().ok().flatten().map(|shard| format!("shard {shard} ")).unwrap_or_default();
        lines.extend(audit.as_ref().map_or_else(|| vec![shard + &summary], |audit| audit.lines(tally.ran)));
        lines.extend(tally.advice());
        lines
    }
}
