//! What a worker of `tia run --jobs` tells its supervisor: one line of JSON for each test that ends.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::map::layer::Outcome;

/// A write for each of many quick tests would slow them. A worker that is killed loses only their count.
const BATCH: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Ended(Ended),
    /// The process is ending in the middle of a test.
    Cut,
}

impl Event {
    pub fn ended(self) -> Option<Ended> {
        if let Self::Ended(ended) = self { Some(ended) } else { None }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ended {
    pub file: String,
    pub id: String,
    pub title: String,
    pub outcome: Outcome,
    pub micros: u64,
    pub cpu_micros: u64,
    pub programs: BTreeMap<String, Started>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Started {
    pub count: u64,
    /// It is a script that begins with `#!/usr/bin/env`.
    pub through_env: bool,
}

pub struct Sender {
    path: PathBuf,
    own_micros: u64,
    children_micros: u64,
    programs: BTreeMap<String, Started>,
    unsent: Vec<u8>,
    due: Instant,
    /// Whether the latest test was cut short.
    cut: bool,
}

impl Sender {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            own_micros: 0,
            children_micros: 0,
            programs: BTreeMap::new(),
            unsent: Vec::new(),
            due: Instant::now(),
            cut: false,
        }
    }

    /// What has happened so far belongs to no test.
    pub fn restart(&mut self) {
        self.lap();
    }

    /// In a forked child: the parent tells of the tests so far.
    pub fn disown(&mut self) {
        self.unsent.clear();
        self.cut = false;
        self.restart();
    }

    /// The CPU time used and the programs started since the last call.
    fn lap(&mut self) -> (u64, BTreeMap<String, Started>) {
        let before = self.own_micros + self.children_micros;
        self.own_micros = own_micros();
        if !self.programs.is_empty() {
            self.children_micros = children_micros();
        }
        ((self.own_micros + self.children_micros).saturating_sub(before), std::mem::take(&mut self.programs))
    }

    pub fn started(&mut self, program: &str, through_env: impl FnOnce() -> bool) {
        self.programs
            .entry(program.into())
            .or_insert_with(|| Started { count: 0, through_env: through_env() })
            .count += 1;
    }

    pub fn ended(&mut self, (file, id, title): (&str, &str, &str), outcome: Outcome, micros: u64, cut: bool) {
        self.cut = cut;
        let (cpu_micros, programs) = self.lap();
        let (file, id, title) = (file.into(), id.into(), title.into());
        self.add(&Event::Ended(Ended { file, id, title, outcome, micros, cpu_micros, programs }));
        if outcome == Outcome::Failed || Instant::now() >= self.due {
            self.send();
        }
    }

    pub fn finish(&mut self, in_test: bool) {
        if in_test || self.cut {
            self.add(&Event::Cut);
        }
        self.send();
    }

    fn add(&mut self, event: &Event) {
        let _ = serde_json::to_writer(&mut self.unsent, event);
        self.unsent.push(b'\n');
    }

    /// One write to a file opened each time, since suites fork and close descriptors. A failure costs only the report.
    fn send(&mut self) {
        let _ = File::options().append(true).open(&self.path).and_then(|mut file| file.write_all(&self.unsent));
        self.unsent.clear();
        self.due = Instant::now() + BATCH;
    }
}

fn own_micros() -> u64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1_000
}

/// The CPU time of the children that have been waited for. Only Linux tells it to safe code, in hundredths of a second.
fn children_micros() -> u64 {
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(13).take(2).flat_map(str::parse::<u64>).sum::<u64>() * 10_000
}

pub fn read(path: &Path) -> Vec<Event> {
    let bytes = fs::read(path).unwrap_or_default();
    bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
}
