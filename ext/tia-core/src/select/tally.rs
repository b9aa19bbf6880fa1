//! The closing line of a test process.

use rustc_hash::FxHashSet;

use super::Cause;

#[derive(Debug, Default)]
pub struct Tally {
    pub ran: usize,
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

    pub fn lines(&self) -> Vec<String> {
        let ran = format!("ran {}", count(self.ran, "test"));
        let summary = match (&self.everything, self.skipped()) {
            (_, 0) if self.ran == 0 => None,
            (Some(cause), 0) => Some(format!("{ran} and skipped none: {cause}")),
            (None, 0) => Some(format!("{ran} and skipped none")),
            (_, skipped) if self.ran == 0 => {
                Some(format!("skipped {}, saving {}", count(skipped, "test"), duration(self.saved_micros)))
            }
            (_, skipped) => Some(format!("{ran} and skipped {skipped}, saving {}", duration(self.saved_micros))),
        };
        self.warnings.iter().cloned().chain(summary).collect()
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
