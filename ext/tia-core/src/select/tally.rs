//! Counts a run's work: its [`events`] and closing line, and the history of [`runs`] and [`audit`]s afterwards.

pub mod audit;
pub mod events;
pub mod runs;

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Cause;
use crate::map::layer::Outcome;
use runs::Saving;

#[derive(Debug, Default)]
pub struct Tally {
    pub ran: usize,
    ran_micros: u64,
    failed: FxHashSet<String>,
    /// The files with a failure that ran out of the seed's order.
    pub failed_spares: BTreeSet<String>,
    pub everything: Option<Cause>,
    pub warnings: Vec<String>,
    skipped: FxHashSet<(String, String)>,
    saved_micros: u64,
}

impl Tally {
    pub fn skip(&mut self, file: &str, id: &str, micros: u64) {
        if self.skipped.insert((file.into(), id.into())) {
            self.saved_micros = self.saved_micros.saturating_add(micros);
        }
    }

    pub fn skipped(&self) -> usize {
        self.skipped.len()
    }

    /// A retry of a failed test is not another test.
    pub fn run(&mut self, file: &str, id: &str, outcome: Outcome, micros: u64) {
        let retry = !self.failed.is_empty() && self.failed.remove(&label(file, id));
        (self.ran, self.ran_micros) = (self.ran + usize::from(!retry), self.ran_micros.saturating_add(micros));
        self.failed.extend((outcome == Outcome::Failed).then(|| label(file, id)));
    }

    pub fn advice(&self) -> impl Iterator<Item = String> {
        let skipped = (!self.failed.is_empty() && self.skipped() > 0).then(|| {
            "a failing test may rely on one that was skipped: `tia run --all` rules that out, and `tia flaky --runs 1` \
             finds the pair"
                .into()
        });
        let spares = self.failed_spares.iter().map(|file| {
            plain(&format!(
                "{file} ran after this worker's other files, not where the seed puts it; --seed keeps the order"
            ))
        });
        spares.chain(skipped)
    }

    pub fn saving(&self, run: &str, commit: String) -> Saving {
        Saving {
            run: run.into(),
            commit,
            time: runs::now(),
            ran: self.ran as u64,
            ran_micros: self.ran_micros,
            skipped: self.skipped() as u64,
            saved_micros: self.saved_micros,
            everything: self.everything.as_deref().map(String::from),
        }
    }

    pub fn summary(&self) -> Option<String> {
        let ran = format!("ran {}", count(self.ran, "test"));
        match (&self.everything, self.skipped()) {
            (_, 0) if self.ran == 0 => None,
            (Some(cause), 0) => Some(format!("{ran} and skipped none: {cause}")),
            (None, 0) => Some(format!("{ran} and skipped none")),
            (_, skipped) if self.ran == 0 => {
                Some(format!("skipped {}, saving {}", count(skipped, "test"), duration(self.saved_micros)))
            }
            (_, skipped) => Some(format!("{ran} and skipped {skipped}, saving {}", duration(self.saved_micros))),
        }
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn duration(micros: u64) -> String {
    match micros / 1_000_000 {
        0 => format!("{} ms", micros / 1_000),
        1..60 => format!("{:.1} s", micros as f64 / 1e6),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// A test as the command line names it.
pub fn label(file: &str, id: &str) -> String {
    format!("{file}[{id}]")
}

/// A label with its title, unless that only repeats the id.
pub fn titled(label: &str, title: &str) -> String {
    let repeats = title.is_empty() || label.ends_with(&format!("[{title}]"));
    plain(&if repeats { label.into() } else { format!("{label} {title}") })
}

/// Text that stays on its line and cannot command a terminal.
pub fn plain(text: &str) -> String {
    text.chars()
        .map(|char| if char.is_control() { char.escape_default().collect() } else { String::from(char) })
        .collect()
}
