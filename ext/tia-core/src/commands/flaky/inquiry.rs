//! `tia flaky --runs`: the whole runs, then the trials for each test that failed, then the report.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    diagnosis::{Case, Cause, Diagnosis, Trial},
    log::Log,
    rate,
};
use crate::{
    error::{Result, at},
    path,
    project::Project,
    select::selection::findings::{Finding, Findings, Name, Pinned},
    tree::{Snapshot, Tree},
};

/// How many tests get trials. Each trial boots the project.
const MAX_CASES: usize = 20;

#[derive(Debug, Deserialize)]
pub struct Inquiry {
    /// Empty at first, and outside the project.
    folder: String,
    runs: usize,
    /// That of the first run.
    seed: Option<u64>,
    words: Vec<String>,
}

/// `log` is the file that the witness is to write.
#[derive(Serialize)]
#[serde(tag = "step", rename_all = "lowercase")]
pub enum Step {
    Run { number: usize, seed: Option<u64>, log: String, output: String },
    Trial { subject: String, trial: Trial, log: String },
    Report { runs: Vec<Run>, tests: Vec<Row>, warnings: Vec<String> },
}

#[derive(Serialize)]
pub struct Run {
    seeds: BTreeSet<u64>,
    tests: usize,
    failures: usize,
    output: String,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    name: Name,
    title: String,
    runs: usize,
    failures: usize,
    rate: f64,
    interval: [f64; 2],
    /// Those of the runs in which it failed.
    seeds: BTreeSet<u64>,
    cause: &'static str,
    evidence: Vec<String>,
    command: Option<String>,
    #[serde(skip)]
    needs: Vec<Name>,
}

impl Inquiry {
    pub fn step(&self, project: &Project) -> Result<Step> {
        let code = self.remember("code", || code(&Tree::scan(project)))?;
        let made = (1..=self.runs).take_while(|&number| self.log("run", number).exists()).count();
        // Later runs push out the older records, which may hold the only failure.
        let marked = if made > 0 { self.remember("marked", || marked(project))? } else { Vec::new() };
        if made < self.runs {
            let (number, seed) = (made + 1, self.seed.map(|seed| seed.saturating_add(made as u64)));
            let output = path::encode(&self.output(project, number)?);
            return Ok(Step::Run { number, seed, log: path::encode(&self.log("run", number)), output });
        }
        let runs: Vec<_> = (1..=self.runs).filter_map(|number| Log::read(project, &self.log("run", number))).collect();
        let (mut rows, mut cleared, mut trials) = (Vec::new(), Vec::new(), 0);
        for (rank, (name, has_passed)) in suspects(&runs, &marked).into_iter().enumerate() {
            let mut next_log = || {
                trials += 1;
                Log::read(project, &self.log("trial", trials))
            };
            let diagnosis = match rank {
                ..MAX_CASES => Case::new(name, &runs, &mut next_log).diagnose(),
                _ if runs.iter().flat_map(|log| log.of(name)).all(|attempt| !attempt.failed) => continue,
                _ => {
                    let evidence = vec![format!("it was not run alone: only {MAX_CASES} tests are")];
                    Ok(Some(Diagnosis::new(if has_passed { Cause::Unknown } else { Cause::Broken }, evidence)))
                }
            };
            match diagnosis {
                Ok(Some(diagnosis)) => rows.push(self.row(name, &runs, diagnosis)),
                Ok(None) => cleared.push(name),
                Err(trial) => {
                    let log = path::encode(&self.log("trial", trials));
                    return Ok(Step::Trial { subject: name.to_string(), trial, log });
                }
            }
        }
        rows.sort_by(|a, b| a.name.cmp(&b.name));
        let warnings = keep(project, &code, &runs, &rows, &cleared).into_iter().collect();
        let runs = (1..).zip(&runs).map(|(number, log)| self.summarize(project, number, log)).collect::<Result<_>>()?;
        Ok(Step::Report { runs, tests: rows, warnings })
    }

    fn log(&self, kind: &str, number: usize) -> PathBuf {
        path::decode(&self.folder).join(format!("{kind}-{number}"))
    }

    /// Where a run's output goes. It outlasts the folder, and the map sweeps it away after a day.
    fn output(&self, project: &Project, number: usize) -> Result<PathBuf> {
        Ok(project.store.scratch()?.join(format!("{}-{number}.txt", path::base_name(&self.folder))))
    }

    /// Gives every step the value that the first one made.
    fn remember<T: Serialize + DeserializeOwned>(&self, name: &str, make: impl FnOnce() -> T) -> Result<T> {
        let file = path::decode(&self.folder).join(name);
        if !file.exists() {
            fs::write(&file, serde_json::to_vec(&make())?).map_err(at(&file))?;
        }
        Ok(serde_json::from_slice(&fs::read(&file).map_err(at(&file))?)?)
    }

    fn summarize(&self, project: &Project, number: usize, log: &Log) -> Result<Run> {
        let tests = |failed_only: bool| {
            let attempts = log.attempts.iter().filter(|attempt| attempt.failed || !failed_only);
            attempts.map(|attempt| &attempt.name).collect::<BTreeSet<_>>().len()
        };
        Ok(Run {
            seeds: log.attempts.iter().filter_map(|attempt| attempt.seed).collect(),
            tests: tests(false),
            failures: tests(true),
            output: path::encode(&self.output(project, number)?),
        })
    }

    fn row(&self, name: &Name, logs: &[Log], diagnosis: Diagnosis) -> Row {
        let firsts: Vec<_> = logs.iter().filter_map(|log| log.of(name).next()).collect();
        let failed: Vec<_> = logs.iter().filter_map(|log| log.of(name).find(|attempt| attempt.failed)).collect();
        Row {
            name: name.clone(),
            title: firsts[0].title.clone(),
            runs: firsts.len(),
            failures: failed.len(),
            rate: failed.len() as f64 / firsts.len() as f64,
            interval: rate::interval(failed.len(), firsts.len()),
            seeds: failed.iter().filter_map(|attempt| attempt.seed).collect(),
            cause: diagnosis.cause.word(),
            evidence: diagnosis.evidence,
            command: diagnosis.shown_by.map(|trial| self.command(&trial)),
            needs: diagnosis.needs,
        }
    }

    fn command(&self, trial: &Trial) -> String {
        let mut words = vec!["tia".to_owned(), "flaky".into()];
        words.extend(trial.tests.iter().flat_map(|test| ["--only".into(), test.clone()]));
        words.extend(trial.seed.into_iter().flat_map(|seed| ["--seed".into(), seed.to_string()]));
        words.push("--".into());
        shell_words::join(words.iter().chain(&self.words))
    }
}

fn code(tree: &Tree) -> Snapshot {
    Snapshot(tree.snapshot.0.iter().filter(|(name, _)| path::is_ruby(name)).cloned().collect())
}

fn marked(project: &Project) -> Vec<Name> {
    let tests = super::with_selection(project, |selection, layers| selection.flaky(layers));
    tests.into_iter().map(|test| Name { file: test.file, id: test.id }).collect()
}

/// The tests to examine, each with whether it ever passed. Those that both passed and failed come first.
fn suspects<'a>(runs: &'a [Log], marked: &[Name]) -> Vec<(&'a Name, bool)> {
    let mut outcomes = BTreeMap::<_, (bool, bool)>::new();
    for attempt in runs.iter().flat_map(|log| &log.attempts) {
        let (failed, passed) = outcomes.entry(&attempt.name).or_default();
        (*failed, *passed) = (*failed || attempt.failed, *passed || attempt.passed);
    }
    let mut tests: Vec<_> =
        outcomes.into_iter().filter(|(name, (failed, _))| *failed || marked.contains(name)).collect();
    tests.sort_by_key(|&(_, (failed, passed))| (!passed, !failed));
    tests.into_iter().map(|(name, (_, passed))| (name, passed)).collect()
}

/// Stores the findings. Returns a warning if it does not.
fn keep(project: &Project, before: &Snapshot, runs: &[Log], rows: &[Row], cleared: &[&Name]) -> Option<String> {
    let tree = Tree::scan(project);
    if let Some(change) = before.changes_to(&code(&tree)).iter().find(|change| change.old.is_some()) {
        return Some(format!(
            "{} changed during the runs, so these results may be wrong and are not kept",
            change.path
        ));
    }
    let mut findings = Findings::load(&project.store);
    let time = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64);
    // A test that now passes alone needs no other, nor does one that is gone. Other causes may only have stayed hidden.
    let is_outdated = |finding: &&Finding| {
        let attempts = runs.iter().flat_map(|log| &log.attempts);
        let mut in_file = attempts.filter(|attempt| attempt.name.file == finding.test.name.file).peekable();
        let was_edited_and_run = in_file.peek().is_some() && !finding.test.is_exact(&tree);
        in_file.find(|attempt| attempt.title == finding.title).map_or(was_edited_and_run, |attempt| {
            let is_moved = attempt.name != finding.test.name;
            cleared.contains(&&attempt.name) || (is_moved && rows.iter().any(|row| row.name == attempt.name))
        })
    };
    let outdated = findings.standing().filter(|finding| !finding.needs.is_empty()).filter(is_outdated);
    let withdrawn: Vec<_> = outdated.map(|finding| Finding { time, withdrawn: true, ..finding.clone() }).collect();
    let found = rows.iter().filter(|row| row.cause != Cause::Broken.word()).map(|row| Finding {
        test: Pinned::new(row.name.clone(), &tree),
        title: row.title.clone(),
        time,
        runs: row.runs,
        failures: row.failures,
        cause: row.cause.into(),
        evidence: row.evidence.clone(),
        command: row.command.clone(),
        needs: row.needs.iter().map(|name| Pinned::new(name.clone(), &tree)).collect(),
        withdrawn: false,
    });
    withdrawn.into_iter().chain(found).for_each(|finding| findings.add(finding));
    findings.save(&project.store).err().map(|error| format!("cannot keep the results: {error}"))
}
