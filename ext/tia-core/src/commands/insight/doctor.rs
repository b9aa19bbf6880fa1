//! `tia doctor`: what keeps tests from being skipped, and the remedy for each.

use std::{cmp::Reverse, collections::BTreeMap};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::{impact::reader_of, reach::Load, survey::Survey};
use crate::{
    config::{self, Granularity},
    map::{
        key::Kind,
        layer::{Layer, Outcome},
    },
    path,
    select::tally::{count, duration},
    tree::observe::Observer,
};

/// The share of the suite from which a cause is a problem.
const LARGE_SHARE: f64 = 0.1;
/// A method that reads this many source files is taking a checksum or scanning them.
const MANY_SOURCES: usize = 10;
/// A file with this many versions in the map keeps changing.
const MANY_VERSIONS: usize = 3;
const MAX_DETAILS: usize = 8;

#[derive(Debug, Serialize)]
pub struct Finding {
    /// A problem costs much of the saving and has a cure. Anything else is a note.
    problem: bool,
    title: String,
    details: Vec<String>,
    remedy: String,
    /// For `.tia.yml`.
    setting: Option<String>,
}

impl Finding {
    fn new(problem: bool, title: impl Into<String>, mut details: Vec<String>, remedy: impl Into<String>) -> Self {
        if details.len() > MAX_DETAILS + 1 {
            let rest = details.split_off(MAX_DETAILS).len();
            details.push(format!("and {rest} more"));
        }
        Self { problem, title: title.into(), details, remedy: remedy.into(), setting: None }
    }

    fn setting(self, key: &str, value: String) -> Self {
        Self { setting: Some(format!("{key}: {value}")), ..self }
    }
}

/// Problems first.
pub fn findings(survey: &Survey) -> Vec<Finding> {
    let checks = [
        Survey::damage,
        Survey::no_map,
        Survey::attached_late,
        Survey::readers,
        Survey::variables,
        Survey::programs,
        Survey::blind_tests,
        Survey::changing_files,
        Survey::unread_files,
        Survey::never_skipped,
        Survey::unrecorded,
    ];
    let mut findings: Vec<_> = checks.iter().filter_map(|check| check(survey)).collect();
    findings.sort_by_key(|finding| !finding.problem);
    findings
}

/// JSON's strings are also YAML's.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", items.into_iter().map(quoted).collect::<Vec<_>>().join(", "))
}

fn some<T>(items: Vec<T>) -> Option<Vec<T>> {
    Some(items).filter(|items| !items.is_empty())
}

impl Survey<'_> {
    fn is_large(&self, load: Load) -> bool {
        let exceeds = |part: u64, whole: u64| part > 0 && part as f64 >= whole as f64 * LARGE_SHARE;
        exceeds(load.micros, self.total.micros) || exceeds(load.tests, self.total.tests)
    }

    fn cost(&self, load: Load) -> String {
        let share = load.micros as f64 * 100.0 / self.total.micros.max(1) as f64;
        let share = if share < 1.0 { "under 1".into() } else { format!("{share:.0}") };
        format!("{}, {}, {share}% of test time", count(load.tests as usize, "test"), duration(load.micros))
    }

    fn damage(&self) -> Option<Finding> {
        let remedy = "Delete a damaged file; the next run records its tests again.";
        Some(Finding::new(true, "Part of the map cannot be used", some(self.selection.warnings.clone())?, remedy))
    }

    fn no_map(&self) -> Option<Finding> {
        if self.layers.is_empty() {
            let remedy = "Record one with `tia run -- rspec` (or your test command), or fetch one with `tia pull`.";
            return Some(Finding::new(true, "There is no map, so every test runs", Vec::new(), remedy));
        }
        let cause = self.void.as_ref()?;
        let remedy = "Run tia with the Ruby, gems, time zone (TZ) and locale (LANG) that recorded it, or record again.";
        Some(Finding::new(true, "No record in the map counts here", vec![cause.to_string()], remedy))
    }

    /// Under the method tracer, boot depends on all of a file only if it was loaded unseen.
    fn attached_late(&self) -> Option<Finding> {
        let layer = self.recorded().next().filter(|_| self.project.config.granularity == Granularity::Method)?;
        let kind = |node: u32| layer.keys[node as usize].0;
        let edges = layer.edges.iter().filter(|edge| kind(edge.0) == Kind::Boot && kind(edge.1) == Kind::Source);
        let mut files = some(edges.map(|edge| layer.key(edge.1).name).collect())?;
        files.sort_unstable();
        files.dedup();
        let title =
            format!("tia attached late: any edit to {} loaded before it runs everything", count(files.len(), "file"));
        let remedy = "Start the tests with `tia run -- COMMAND`, or require tia on the first line of the test helper.";
        Some(Finding::new(true, title, files, remedy))
    }

    fn readers(&self) -> Option<Finding> {
        let (config, mut sources) = (&self.project.config, FxHashMap::<&str, FxHashSet<&str>>::default());
        let reads = self.recorded().flat_map(Layer::numbered_keys).filter(|key| key.1 == Kind::Read);
        for (file, method) in reads.filter_map(|key| reader_of(key.2)).filter(|read| path::is_ruby(read.0)) {
            sources.entry(method).or_default().insert(file);
        }
        let wide = self.impact.readers.iter().filter_map(|(method, &load)| {
            let files = sources.get(method.as_str())?.len();
            let is_new = !config.ignore_reads_by.contains(method);
            (is_new && files >= MANY_SOURCES && self.is_large(load)).then_some((method.as_str(), files, load))
        });
        let mut wide = some(wide.collect())?;
        wide.sort_by_key(|reader| Reverse(reader.2.micros));
        let details = wide.iter().map(|(method, files, load)| {
            format!("{method} reads {} for {}", count(*files, "source file"), self.cost(*load))
        });
        let title = "Source files are read as data, so any edit to one, even to a comment, selects many tests";
        let remedy = "If what is read cannot alter a result, as with a checksum for a cache key, excuse the reader.";
        let methods = config.ignore_reads_by.iter().map(String::as_str).chain(wide.iter().map(|reader| reader.0));
        Some(Finding::new(true, title, details.collect(), remedy).setting("ignore_reads_by", list(methods)))
    }

    fn variables(&self) -> Option<Finding> {
        let mut values = BTreeMap::<&str, FxHashSet<u64>>::new();
        for (_, _, name, id) in self.recorded().flat_map(Layer::numbered_keys).filter(|key| key.1 == Kind::Variable) {
            values.entry(name).or_default().insert(id);
        }
        let observer = Observer::default();
        let changing = values.into_iter().filter_map(|(name, mut values)| {
            values.extend(observer.answer(self.project, self.tree, Kind::Variable, name));
            let load = *self.impact.variables.get(name).filter(|_| !self.project.config.ignore_env.matches(name))?;
            (values.len() > 1 && self.is_large(load)).then_some((name, values.len(), load))
        });
        let changing = some(changing.collect())?;
        let details =
            changing.iter().map(|(name, values, load)| format!("{name} has had {values} values: {}", self.cost(*load)));
        let remedy = "Give each the same value in every run, or ignore those that cannot alter a result.";
        let finding = Finding::new(true, "Environment variables differ between runs", details.collect(), remedy);
        Some(finding.setting("ignore_env", list(changing.iter().map(|variable| variable.0))))
    }

    fn programs(&self) -> Option<Finding> {
        let started = self.impact.tree.iter().filter_map(|(why, group)| Some((program_in(why)?, group.load)));
        let started = some(started.collect())?;
        let details = started.iter().map(|(name, load)| format!("{name}: {}", self.cost(*load)));
        let title = "Tests start programs that may read any file, so every edit selects them";
        let remedy = "Between the brackets, list as globs the project's files that each program reads, if any.";
        let finding =
            Finding::new(started.iter().any(|program| self.is_large(program.1)), title, details.collect(), remedy);
        let declared = self.project.config.programs.iter().map(|(name, globs)| (name.as_str(), globs.as_slice()));
        let programs: BTreeMap<_, _> = started.iter().map(|program| (program.0, &[][..])).chain(declared).collect();
        let entries = programs
            .iter()
            .map(|(name, globs)| format!("{}: {}", quoted(name), list(globs.iter().map(String::as_str))));
        Some(finding.setting("programs", format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))))
    }

    fn blind_tests(&self) -> Option<Finding> {
        let blind = some(self.impact.tree.iter().filter(|(why, _)| program_in(why).is_none()).collect())?;
        let details = blind.iter().map(|(why, group)| format!("it {why}: {}", self.cost(group.load)));
        let title = "Tests do what tia cannot follow, so every edit selects them";
        let remedy =
            "Keep RUBYOPT for Ruby child processes, and run tests that start a Ractor in a process of their own.";
        Some(Finding::new(blind.iter().any(|(_, group)| self.is_large(group.load)), title, details.collect(), remedy))
    }

    /// The map's snapshots serve as the history of the files that run everything.
    fn changing_files(&self) -> Option<Finding> {
        let read = self.impact.files.iter().filter(|(_, file)| file.whole.tests >= self.impact.tests);
        let read = read.filter(|(name, file)| file.method_micros.is_none() && !self.project.config.is_test_file(name));
        let files = read.map(|(name, _)| (name.as_str(), true)).chain(self.unread.iter().map(|&name| (name, false)));
        let changing = files.filter_map(|(name, is_read)| {
            let snapshots = self.recorded().map(|layer| &layer.snapshot).chain([&self.tree.snapshot]);
            let versions = snapshots.filter_map(|snapshot| snapshot.digest(name)).collect::<FxHashSet<_>>().len();
            (versions >= MANY_VERSIONS && name != config::FILE).then_some((name, is_read, versions))
        });
        let mut changing = some(changing.collect())?;
        changing.sort_by_key(|file| Reverse(file.2));
        let details = changing.iter().map(|(name, is_read, versions)| {
            let why = if *is_read { "every test depends on it" } else { "no test was seen to read it" };
            format!("{name} has had {versions} versions, and {why}")
        });
        let unread: Vec<_> = changing.iter().filter(|file| !file.1).map(|file| globset::escape(file.0)).collect();
        let remedy =
            "Ignore a file that cannot alter a result. Move what changes often out of boot, to be read on use.";
        let title = "Files that run everything keep changing";
        let finding = Finding::new(!unread.is_empty(), title, details.collect(), remedy);
        Some(if unread.is_empty() {
            finding
        } else {
            finding.setting("ignore", list(unread.iter().map(String::as_str)))
        })
    }

    fn unread_files(&self) -> Option<Finding> {
        let mut folders = BTreeMap::<&str, Vec<&str>>::new();
        for &name in &self.unread {
            let folder = name.match_indices('/').take(2).last().map_or(name, |(end, _)| &name[..=end]);
            folders.entry(folder).or_default().push(name);
        }
        let mut folders = some(folders.into_iter().collect())?;
        folders.sort_by_key(|(_, files)| Reverse(files.len()));
        let details = folders.iter().map(|(folder, files)| match files[..] {
            [only] => only.to_owned(),
            _ => format!("{folder} ({} files)", files.len()),
        });
        let title = format!(
            "No test was seen to read {}, so a change to one runs everything",
            count(self.unread.len(), "file")
        );
        let remedy =
            "List under `ignore` those that no test uses, and under `inputs` those that a browser or C code reads.";
        Some(Finding::new(false, title, details.collect(), remedy))
    }

    fn never_skipped(&self) -> Option<Finding> {
        let ended = |outcome| self.load_of(|test| test.is_some_and(|test| self.outcome(test) == outcome));
        let outcomes = [
            ("it failed", ended(Outcome::Failed)),
            ("it is skipped or pending", ended(Outcome::Skipped)),
            ("it is flaky (see `tia flaky`)", self.load_of(|test| test.is_some_and(|test| test.flaky))),
        ];
        let groups = self.impact.always.iter().map(|(why, group)| (why.as_str(), group.load)).chain(outcomes);
        let groups = groups.filter(|(_, load)| load.tests > 0);
        let details = some(groups.map(|(why, load)| format!("{why}: {}", self.cost(load))).collect())?;
        let remedy =
            "Only a pass lets a test be skipped. Fix these, or drop a tag that is not needed; `tia report` lists them.";
        Some(Finding::new(false, "Some tests run every time", details, remedy))
    }

    fn unrecorded(&self) -> Option<Finding> {
        let files = self.selection.files.iter().filter(|(_, file)| file.listing.is_none() && !self.layers.is_empty());
        let files = some(files.map(|(name, _)| name.clone()).collect())?;
        let title = format!("The map lacks {}, which `tia select` will always print", count(files.len(), "test file"));
        let remedy = "Run them once under tia. If they are not part of the suite, narrow the `tests` setting.";
        Some(Finding::new(false, title, files, remedy))
    }
}

fn program_in(reason: &str) -> Option<&str> {
    reason.strip_prefix("starts the program ")
}
