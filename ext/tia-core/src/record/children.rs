//! Child processes. Forks and Ruby children report to their parent; other programs are judged by name.
//!
//! A child reports each event at once, since it may be killed. The exception is a program started outside any
//! test, which is most often a worker with tests of its own: it reports only if it ends without any.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use rustix::process::{Pid, test_kill_process};

pub use super::programs::Command;
use super::{
    Recorder, Site,
    inputs::{Access, Reader},
    programs::{Program, base_name},
    reports::{self, Inbox, Report},
};
use crate::{
    map::key::{Key, Kind, Node},
    project::Project,
};

/// Names the file that children report to.
pub const VARIABLE: &str = "TIA_PARENT";

pub(super) struct Family {
    parent: Option<Parent>,
    inbox: Inbox,
    /// Children that should have said hello and have not.
    silent: i64,
    /// A Ruby program was started since the last test.
    spawned: bool,
    /// Children that may still be running, each with the node that its time counts for.
    alive: Vec<(u32, Node)>,
    /// The node for the program that is being started.
    starting: Option<Node>,
    /// The nodes of the unknown programs so far.
    unknown: FxHashSet<Node>,
}

struct Parent {
    path: PathBuf,
    /// It was in a test when this process started.
    testing: bool,
    prompt: bool,
    edges_sent: usize,
    outputs_sent: usize,
    sightings_sent: usize,
    waiting: Vec<Report>,
}

impl Family {
    pub fn new(project: &Project) -> Self {
        let parent = std::env::var_os(VARIABLE).map(PathBuf::from).filter(|path| path.exists());
        let parent = parent.map(|path| {
            let (testing, waiting) = (reports::is_testing(&path), vec![Report::Hello(std::process::id())]);
            Parent { path, testing, prompt: testing, edges_sent: 0, outputs_sent: 0, sightings_sent: 0, waiting }
        });
        Self::of(project, parent)
    }

    fn of(project: &Project, parent: Option<Parent>) -> Self {
        Self {
            parent,
            inbox: Inbox::new(&project.store.folder.join("tmp")),
            silent: 0,
            spawned: false,
            alive: Vec::new(),
            starting: None,
            unknown: FxHashSet::default(),
        }
    }
}

impl Recorder {
    /// Whether a test started this process, which then neither records nor skips tests of its own.
    #[inline]
    pub fn is_nested(&self) -> bool {
        self.family.parent.as_ref().is_some_and(|parent| parent.testing)
    }

    /// The value of [`VARIABLE`] for this process's children.
    pub fn report_path(&self) -> &Path {
        self.family
            .parent
            .as_ref()
            .filter(|parent| parent.testing)
            .map_or(&self.family.inbox.path, |parent| &parent.path)
    }

    pub(super) fn introduce(&mut self) {
        if self.is_nested() {
            self.root = self.graph.node(Kind::Child, "", std::process::id().into());
            self.report();
        }
    }

    #[inline]
    pub(super) fn report_promptly(&mut self) {
        if self.family.parent.as_ref().is_some_and(|parent| parent.prompt) {
            self.report();
        }
    }

    pub(super) fn report_load(&mut self, name: &str) {
        if let (Some(parent), Some(digest)) = (&mut self.family.parent, self.tree.snapshot.digest(name)) {
            parent.waiting.push(Report::Loaded(name.into(), digest));
            self.report_promptly();
        }
    }

    pub(super) fn report(&mut self) {
        self.settle_boot();
        let (Some(parent), layer) = (&mut self.family.parent, &self.graph.layer) else { return };
        let child = || Key::new(Kind::Child, "", std::process::id().into());
        let link = |&(from, to): &(Node, Node)| match (layer.key(from), layer.key(to)) {
            // What a child writes or loads stays in the child.
            (from, to) if from.kind == Kind::Boot || matches!(to.kind, Kind::Writer | Kind::Load) => {
                Report::Link(child(), to)
            }
            (from, to) if to.kind == Kind::Boot => Report::Link(from, child()),
            (from, to) => Report::Link(from, to),
        };
        let links = layer.edges[parent.edges_sent..].iter().map(link);
        parent.waiting.extend(links.chain(layer.outputs[parent.outputs_sent..].iter().cloned().map(Report::Wrote)));
        (parent.edges_sent, parent.outputs_sent) = (layer.edges.len(), layer.outputs.len());
        let sightings = &layer.sightings[std::mem::replace(&mut parent.sightings_sent, layer.sightings.len())..];
        parent.waiting.extend((!sightings.is_empty()).then(|| Report::Sighted(sightings.into())));
        if !parent.waiting.is_empty() {
            reports::send(&parent.path, &std::mem::take(&mut parent.waiting));
        }
    }

    /// This process runs tests, so what it did is its own boot and no business of its parent's.
    pub(super) fn leave_parent(&mut self) {
        self.family.parent = None;
    }

    /// Tells the process that collects for this one. That is this process, unless a test started it.
    fn announce(&mut self, reports: &[Report]) {
        if !self.is_nested() {
            let _ = self.project.store.scratch();
            self.family.inbox.open(self.results.running > 0);
        }
        reports::send(self.report_path(), reports);
    }

    pub fn before_fork(&mut self) {
        self.announce(&[]);
    }

    pub fn after_fork_in_parent(&mut self, pid: u32, site: Option<Site>) {
        self.announce(&[Report::Expect, Report::Hello(pid)]);
        self.depend(&Key::new(Kind::Child, "", pid.into()), site);
    }

    pub fn after_fork_in_child(&mut self) {
        let (testing, path, layer) = (self.is_testing(), self.report_path().to_owned(), &self.graph.layer);
        let (edges_sent, outputs_sent, sightings_sent) =
            (layer.edges.len(), layer.outputs.len(), layer.sightings.len());
        let parent =
            Parent { path, testing, prompt: true, edges_sent, outputs_sent, sightings_sent, waiting: Vec::new() };
        self.family = Family::of(&self.project, Some(parent));
        self.disown_results();
        if testing {
            self.window.reset();
        }
        self.introduce();
    }

    pub fn before_spawn(&mut self, command: &Command, reader: &Reader, site: Option<Site>) {
        self.note_spawn(command);
        self.family.starting = None;
        let mut arguments = command.redirections.clone();
        for program in command.programs() {
            match program {
                Program::Ruby => {
                    self.family.spawned = true;
                    self.announce(&[Report::Expect]);
                }
                Program::Lister => self.access(Access::Glob, "**", reader, site),
                Program::Known(words) => arguments.extend(words),
                Program::Other(words) => self.start_other(command, words, &mut arguments, site),
            }
        }
        for argument in &arguments {
            // `--file=data.csv`, and ImageMagick's `photo.png[0]`.
            let path =
                command.folder.join(argument.rsplit('=').next().and_then(|rest| rest.split('[').next()).unwrap_or(""));
            match self.input_name(&path).filter(|name| !self.is_output(name) && !argument.is_empty()) {
                Some(name) if path.is_dir() || (command.shell && argument.contains(['*', '?', '{'])) => {
                    self.declare(&name, site)
                }
                Some(name) if path.exists() => self.access(Access::Read, &name, reader, site),
                Some(name) if !argument.starts_with('-') && !argument.contains(' ') => {
                    self.access(Access::Check, &name, reader, site)
                }
                _ => {}
            }
        }
    }

    fn start_other(&mut self, command: &Command, words: Vec<String>, arguments: &mut Vec<String>, site: Option<Site>) {
        let (program, name) = (words[0].clone(), base_name(&words[0]).to_owned());
        let declared = self.project.config.programs.iter().find(|(known, _)| *known == name || *known == program);
        let elsewhere = self.project.locate(&command.folder).is_none();
        match (declared.map(|(_, inputs)| inputs.clone()), command.find(&program)) {
            (Some(inputs), _) => inputs.iter().for_each(|pattern| self.declare(pattern, site)),
            // Git in a scratch folder knows only that folder.
            (None, _) if name == "git" && elsewhere => {}
            // It is not installed, which the environment must answer for.
            (None, None) if !program.contains('/') && !is_shell_word(&name) => return,
            (None, found) => {
                let node = self.graph.node(Kind::Tree, &format!("starts the program {name}"), 0);
                self.family.starting = Some(node);
                if self.family.unknown.insert(node) {
                    self.link_ignored_files(node);
                }
                let script = found.filter(|path| self.project.locate(path).is_some());
                for variable in command
                    .variables(script.as_deref())
                    .into_iter()
                    .filter(|name| self.variable_counts(name).1)
                    .collect::<Vec<_>>()
                {
                    self.depend(&Key::new(Kind::Variable, variable, 0), site);
                }
                return self.touch(node, site);
            }
        }
        arguments.extend(words);
    }

    /// The program that was started is still running, and may serve later tests.
    pub fn after_spawn(&mut self, pid: u32) {
        self.family.alive.extend(self.family.starting.take().map(|node| (pid, node)));
    }

    /// Prepares for `exec`, which ends this recording. Returns the value of [`VARIABLE`] for the new program.
    pub fn before_exec(&mut self, command: &Command) -> Option<PathBuf> {
        let parent = self.family.parent.as_ref()?.path.clone();
        for program in command.programs() {
            match (program, &mut self.family.parent) {
                (Program::Ruby, Some(parent)) => parent.waiting.push(Report::Expect),
                (Program::Known(_), _) => {}
                _ => self.depend(&Key::new(Kind::Tree, "replaces itself with another program", 0), None),
            }
        }
        Some(parent)
    }

    /// Takes in what children have reported. They count for whatever is running.
    fn collect_children(&mut self) {
        for report in self.family.inbox.receive() {
            match report {
                Report::Hello(pid) => {
                    let node = self.graph.node(Kind::Child, "", pid.into());
                    self.family.silent -= 1;
                    self.family.alive.push((pid, node));
                }
                Report::Expect => self.family.silent += 1,
                Report::Loaded(name, digest) => {
                    if self.tree.snapshot.digest(&name) != Some(digest) || self.source(&name).is_none() {
                        self.depend(&Key::new(Kind::Always, format!("{name} changed while the tests ran"), 0), None);
                    }
                }
                Report::Link(from, to) => {
                    // A child's variables are the parent's, or else are set by the test.
                    let to = if to.kind == Kind::Variable { self.node(&to) } else { self.graph.intern(&to) };
                    let from = self.graph.intern(&from);
                    self.graph.link(from, to);
                }
                Report::Wrote(name) => self.add_output(&name),
                Report::Sighted(codes) => codes.into_iter().for_each(|code| self.sight_code(code)),
            }
        }
        for (_, node) in self.family.alive.clone() {
            self.touch(node, None);
        }
        self.family
            .alive
            .retain(|&(pid, _)| Pid::from_raw(pid as i32).is_some_and(|pid| test_kill_process(pid).is_ok()));
    }

    /// At the end of a test or of boot, a child that has not reported never will in time.
    pub(super) fn close_children(&mut self) {
        self.family.spawned = false;
        self.collect_children();
        if std::mem::take(&mut self.family.silent) > 0 {
            self.depend(&Key::new(Kind::Tree, "starts a Ruby process that tia cannot follow", 0), None);
        }
    }

    /// Children that an earlier test left running are no part of boot.
    pub(super) fn close_boot_children(&mut self) {
        if self.family.spawned {
            self.close_children();
        }
    }

    pub(super) fn remove_inbox(&mut self) {
        self.family.inbox.remove();
    }
}

/// Words that the shell handles itself, so that they are in no folder.
fn is_shell_word(word: &str) -> bool {
    ["cd", ".", "source", "eval", "for", "if", "while", "until", "case", "test", "read", "!"].contains(&word)
        || !word.starts_with(char::is_alphanumeric)
        || word.contains(['*', '?', '[', '{'])
}
