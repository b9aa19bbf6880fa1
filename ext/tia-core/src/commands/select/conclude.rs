//! The end of `tia run --jobs`: the failures of all workers, the workers that crashed, and the tests that stalled.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Deserialize;
use serde_json::{Value, json};

use super::pace::Pace;
use crate::{
    error::Result,
    map::layer::Outcome,
    path,
    project::Project,
    select::{
        split,
        tally::{
            count, duration,
            events::{self, Ended, Event, Started},
            label, plain, titled,
        },
    },
};

/// A file has stalled if it took this many times as long, lost this much, and had the CPU for under half the time.
const STALL_FACTOR: u64 = 3;
const STALL_MICROS: u64 = 500_000;
const MAX_STALLS: usize = 10;
const MAX_PROGRAMS: usize = 5;

#[derive(Deserialize)]
struct Options {
    workers: Vec<Worker>,
    interrupted: bool,
}

#[derive(Deserialize)]
struct Worker {
    events: String,
    seconds: f64,
    status: Option<i32>,
    signal: Option<String>,
}

/// Of the times, only those of tests that have a baseline.
#[derive(Default)]
struct Stall {
    micros: u64,
    baseline: u64,
    cpu_micros: u64,
    programs: BTreeMap<String, Started>,
}

pub fn answer(project: &Project, request: &Value) -> Result<Value> {
    let Options { workers, interrupted } = Options::deserialize(request)?;
    let (mut tests, mut troubles, mut boots, mut status) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for (number, worker) in (1..).zip(&workers) {
        let events = events::read(&path::decode(&worker.events));
        let cut = events.iter().any(|event| matches!(event, Event::Cut));
        let ended: Vec<_> = events.into_iter().filter_map(Event::ended).collect();
        let trouble = worker.trouble(&ended, cut).filter(|_| !interrupted);
        let own = worker.status.filter(|&status| status != 0).unwrap_or(i32::from(trouble.is_some()));
        status = if status == 0 { own } else { status };
        troubles.extend(trouble.map(|trouble| format!("worker {number} {trouble}")));
        boots.push(((worker.seconds * 1e6) as u64).saturating_sub(split::total(ended.iter().map(|test| test.micros))));
        tests.extend(ended);
    }

    let (mut pace, jobs) = (Pace::load(&project.store), workers.len());
    let mut lines = contention(project, &tests, |test| pace.baseline(test, jobs));
    if !interrupted && troubles.is_empty() {
        pace.measure(tests.iter(), jobs, boots.into_iter().min().unwrap_or_default());
        let _ = pace.save(&project.store);
    }

    // A retry has the last word.
    let latest: BTreeMap<_, _> = tests.iter().map(|test| ((&test.file, &test.id), test)).collect();
    let failed: Vec<_> = latest.values().filter(|test| test.outcome == Outcome::Failed).collect();
    lines.extend(failed.iter().map(|test| format!("failed: {}", titled(&label(&test.file, &test.id), &test.title))));
    lines.extend(troubles);
    let longest = duration((workers.iter().map(|worker| worker.seconds).fold(0.0, f64::max) * 1e6) as u64);
    let (team, ran, failures) = (count(jobs, "worker"), count(latest.len(), "test"), count(failed.len(), "failure"));
    let end = if interrupted { ", before the run was interrupted" } else { "" };
    lines.push(format!("{team} ran {ran} in {longest}, with {failures}{end}"));
    Ok(json!({ "lines": lines, "status": status }))
}

impl Worker {
    /// What is wrong that its failed tests do not explain.
    fn trouble(&self, ended: &[Ended], cut: bool) -> Option<String> {
        let failed = |test: &Ended| test.outcome == Outcome::Failed;
        let what = match (&self.signal, self.status.unwrap_or_default()) {
            (Some(signal), _) => format!("was killed by SIG{signal}"),
            (None, status) if cut => format!("exited in a test, with status {status}"),
            (None, status) if status != 0 && !ended.iter().any(failed) => format!("exited with status {status}"),
            (None, _) => return None,
        };
        Some(format!("{what}; the tests that it did not finish stay selected"))
    }
}

fn contention(project: &Project, tests: &[Ended], baseline: impl Fn(&Ended) -> Option<u64>) -> Vec<String> {
    let mut files = BTreeMap::<&str, Stall>::new();
    for (test, baseline) in tests.iter().filter_map(|test| Some((test, baseline(test)?))) {
        let stall = files.entry(&test.file).or_default();
        stall.baseline = stall.baseline.saturating_add(baseline);
        (stall.micros, stall.cpu_micros) = (stall.micros + test.micros, stall.cpu_micros + test.cpu_micros);
        for (name, started) in &test.programs {
            let all = stall.programs.entry(name.clone()).or_default();
            (all.count, all.through_env) = (all.count + started.count, all.through_env || started.through_env);
        }
    }
    let mut stalls: Vec<_> = files.into_iter().filter(|(_, stall)| stall.is_serious()).collect();
    stalls.sort_by_key(|(_, stall)| Reverse(stall.micros - stall.baseline));
    if stalls.is_empty() {
        return Vec::new();
    }
    let mut lines =
        vec![format!("contention: {} ran far slower than before, mostly waiting", count(stalls.len(), "file"))];
    lines.extend(stalls.iter().take(MAX_STALLS).map(|(file, stall)| plain(&format!("  {file}: {}", stall.describe()))));
    let programs: Vec<_> = stalls.iter().flat_map(|(_, stall)| &stall.programs).collect();
    lines.extend(remedies(project, &programs).iter().map(|remedy| plain(&format!("  remedy: {remedy}"))));
    lines
}

impl Stall {
    fn is_serious(&self) -> bool {
        self.micros / STALL_FACTOR >= self.baseline
            && self.micros - self.baseline >= STALL_MICROS
            && self.cpu_micros < self.micros / 2
    }

    fn describe(&self) -> String {
        let [now, then, cpu] = [self.micros, self.baseline, self.cpu_micros].map(duration);
        let mut programs: Vec<_> = self.programs.iter().collect();
        programs.sort_by_key(|(_, started)| Reverse(started.count));
        let programs = programs.iter().take(MAX_PROGRAMS).map(|(name, started)| format!("{name} x{}", started.count));
        let started = Some(programs.collect::<Vec<_>>().join(", ")).filter(|list| !list.is_empty());
        format!("{now}, up from {then}, with {cpu} of CPU; started {}", started.as_deref().unwrap_or("no process"))
    }
}

fn remedies(project: &Project, programs: &[(&String, &Started)]) -> Vec<String> {
    let mut remedies = Vec::new();
    if let Some((name, _)) = programs.iter().find(|(_, started)| started.through_env) {
        remedies.push(format!(
            "{name} begins with #!/usr/bin/env, which costs a second exec and a search of PATH; name its interpreter, as in #!/bin/sh"
        ));
    }
    if !project.config.quiet_git && programs.iter().any(|(name, _)| *name == "git") {
        remedies.push("git starts maintenance after commits and pushes; set `quiet_git: true` in .tia.yml".into());
    }
    if remedies.is_empty() {
        remedies
            .push("look for a lock, port or database that the workers share, or start fewer with --jobs auto".into());
    }
    remedies
}
