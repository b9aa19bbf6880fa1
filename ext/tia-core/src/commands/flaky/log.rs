//! What `lib/tia/flaky/witness.rb` saw of one run. All its processes append to one file, so the order of the events
//! shows which tests overlapped.

use std::{collections::BTreeSet, ffi::OsStr, fs, ops::Range, os::unix::ffi::OsStrExt, path::Path};

use rustc_hash::FxHashMap;

use crate::{path, project::Project, select::selection::findings::Name};

const EVENT_END: u8 = 0x1e;
const FIELD_END: u8 = 0x1f;

#[derive(Clone, Debug)]
pub struct Attempt {
    pub name: Name,
    pub title: String,
    pub process: String,
    pub seed: Option<u64>,
    /// Both are true if a retry turned it green, and neither if it was skipped.
    pub failed: bool,
    pub passed: bool,
    pub wrote: BTreeSet<String>,
    /// Each call that read a clock or slept, with its place.
    pub clocks: BTreeSet<String>,
    /// The numbers of its first and last events.
    span: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Log {
    /// In the order of their beginnings.
    pub attempts: Vec<Attempt>,
}

impl Log {
    /// `None` if the run has yet to be made.
    pub fn read(project: &Project, file: &Path) -> Option<Self> {
        let bytes = fs::read(file).ok()?;
        let (mut attempts, mut numbers) = (Vec::<Attempt>::new(), FxHashMap::default());
        let mut names = FxHashMap::<String, String>::default();
        let mut locate = |written: &String| {
            let name = || project.locate(&path::decode(written)).unwrap_or_else(|| written.clone());
            names.entry(written.clone()).or_insert_with(name).clone()
        };
        for (number, event) in bytes.split(|&byte| byte == EVENT_END).enumerate() {
            let text = |field| path::encode(OsStr::from_bytes(field).as_ref());
            let fields: Vec<_> = event.split(|&byte| byte == FIELD_END).map(text).collect();
            let [kind, token, details @ ..] = &fields[..] else { continue };
            if let ("begin", [process, seed, file, id, title]) = (kind.as_str(), details) {
                numbers.insert(token.clone(), attempts.len());
                attempts.push(Attempt {
                    name: Name { file: locate(file), id: id.clone() },
                    title: title.clone(),
                    process: process.clone(),
                    seed: seed.parse().ok(),
                    // A test that never ends has crashed its process.
                    failed: true,
                    passed: false,
                    wrote: BTreeSet::new(),
                    clocks: BTreeSet::new(),
                    span: number..usize::MAX,
                });
            }
            let Some(attempt) = numbers.get(token).map(|&index| &mut attempts[index]) else { continue };
            match (kind.as_str(), details) {
                ("end", [outcome]) => {
                    attempt.failed = matches!(outcome.as_str(), "failed" | "retried");
                    attempt.passed = matches!(outcome.as_str(), "passed" | "retried");
                    attempt.span.end = number;
                }
                ("wrote", [path]) => drop(attempt.wrote.insert(locate(path))),
                ("clock", [call, file, line]) => {
                    attempt.clocks.insert(format!("{call} at {}:{line}", locate(file)));
                }
                _ => {}
            }
        }
        Some(Self { attempts })
    }

    pub fn of<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = &'a Attempt> {
        self.attempts.iter().filter(move |attempt| attempt.name == *name)
    }

    /// The other tests that its process began earlier, in order.
    pub fn before(&self, attempt: &Attempt) -> Vec<Name> {
        let earlier = self.attempts.iter().take_while(|other| other.span.start < attempt.span.start);
        let others = earlier.filter(|other| other.process == attempt.process && other.name != attempt.name);
        let mut names: Vec<_> = others.map(|other| other.name.clone()).collect();
        names.dedup();
        names
    }

    /// The other tests that were running at some moment during this one.
    pub fn beside<'a>(&'a self, attempt: &'a Attempt) -> impl Iterator<Item = &'a Attempt> {
        self.attempts.iter().filter(move |other| {
            other.name != attempt.name && other.span.start < attempt.span.end && attempt.span.start < other.span.end
        })
    }
}
