//! What a call to a probed method means for the recorder. `lib/tia/probes.rb` says which methods are probed.

use std::{
    cell::Cell,
    path::{Path, PathBuf},
};

use magnus::{Error, Integer, RArray, Ruby, Value, prelude::*};
use serde::Deserialize;
use tia_core::{
    map::key::{Key, Kind},
    path,
    record::inputs::Access,
    tree::observe::ALL_VARIABLES,
};

use crate::{
    classes, hooks, processes, reflection, session,
    values::{self, option},
    vm::Object,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    /// The first argument is a path.
    Read,
    /// Bootsnap's cache, which stands in for reading a data file.
    Fetch,
    Check,
    /// A check that gives the size too.
    Status,
    List,
    Write,
    /// A path, then a mode.
    Open,
    /// Every argument is a path.
    Remove,
    /// The first argument is read, and both are replaced.
    Rename,
    /// The second argument is made from the first.
    Copy,
    Link,
    Glob,
    /// The first argument is a variable's name.
    Variable,
    /// Every argument is.
    Variables,
    /// Goes through all variables.
    Environment,
    ConstantGet,
    ConstantSet,
    Constants,
    Heirs,
    /// Goes through all classes.
    Classes,
    /// Asks a module about one of its instance methods.
    HasMethod,
    InstanceMethod,
    InstanceMethods,
    PrivateInstanceMethods,
    Methods,
    PrivateMethods,
    /// The receiver is a method.
    Parameters,
    /// The methods of every argument are copied.
    CopyMethods,
    Include,
    Extend,
    Spawn,
    Popen,
    Exec,
    Fork,
    Exit,
    Ractor,
    Trace,
}

impl Probe {
    /// Whether the method does nothing with its first argument but take it for a path.
    pub fn takes_path(self) -> bool {
        matches!(self, Self::Read | Self::Check | Self::Status | Self::List | Self::Write)
    }
}

pub struct Call<'a> {
    pub ruby: &'a Ruby,
    pub receiver: Value,
    pub arguments: &'a [Value],
    /// What a call into Ruby raised. It may be a timeout or a signal, so it must reach the program.
    pub error: Cell<Option<Error>>,
}

impl Call<'_> {
    pub fn keep_error<T>(&self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.error.set(Some(error))).ok()
    }

    pub fn path_of(&self, value: Value) -> Option<PathBuf> {
        // Ruby may never ask an object for a path that it does not claim to have, so its refusal is no error.
        let has_path = values::may_have_path(value) && self.keep_error(value.respond_to("to_path", true))?;
        if has_path { self.keep_error(values::try_path(value))? } else { values::path(value) }
    }

    fn path(&self, position: usize) -> Option<PathBuf> {
        self.path_of(*self.arguments.get(position)?)
    }

    pub fn text(&self, position: usize) -> Option<String> {
        values::text(*self.arguments.get(position)?)
    }

    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.arguments.iter().filter_map(|&argument| self.path_of(argument))
    }

    pub fn option(&self, name: &str) -> Option<Value> {
        option(self.ruby, *self.arguments.last()?, name)
    }

    fn module(&self) -> String {
        Object::of(self.receiver).chain().find_map(Object::module_name).unwrap_or("").to_owned()
    }
}

pub fn before(probe: Probe, call: &Call) {
    match probe {
        Probe::Fork => processes::before_fork(),
        Probe::Exit => processes::finish(call.ruby),
        Probe::Exec => processes::before_exec(call),
        _ if !session::is_watching() => {}
        Probe::Spawn | Probe::Popen => processes::before_spawn(call, probe == Probe::Popen),
        Probe::Read => access(Access::Read, call.path(0)),
        Probe::Fetch => call
            .paths()
            .filter(|path| path.extension().is_none_or(|end| end != "rb") && path.is_file())
            .for_each(|path| fetch(&path)),
        Probe::Check => access(Access::Check, call.path(0)),
        Probe::Status => {
            let by_project = session::on_event(|session| session.callers.is_project()) == Some(true);
            access(if by_project { Access::Read } else { Access::Check }, call.path(0));
        }
        Probe::Environment => variable(Some(ALL_VARIABLES.into())),
        Probe::HasMethod | Probe::InstanceMethod | Probe::InstanceMethods | Probe::PrivateInstanceMethods => {
            reflection::ask_module(probe, call)
        }
        Probe::Methods | Probe::PrivateMethods => reflection::list_methods(call, probe == Probe::PrivateMethods),
        Probe::Parameters => reflection::ask_parameters(call),
        Probe::CopyMethods => reflection::copy_methods(call),
        Probe::List => access(Access::List, call.path(0)),
        Probe::Write => access(call.option("mode").map_or(Access::Write, open_access), call.path(0)),
        Probe::Open => access(
            call.option("mode").or(call.arguments.get(1).copied()).map_or(Access::Read, open_access),
            call.path(0),
        ),
        Probe::Remove => call.paths().for_each(|path| access(Access::Write, Some(path))),
        Probe::Rename => {
            access(Access::Update, call.path(0));
            access(Access::Write, call.path(1));
        }
        Probe::Copy | Probe::Link => {
            let folder = call.path(1).filter(|_| probe == Probe::Link).and_then(|link| Some(link.parent()?.to_owned()));
            access(Access::Read, call.path(0).map(|source| folder.unwrap_or_default().join(source)));
            access(Access::Write, call.path(1));
        }
        Probe::Glob => glob(call),
        Probe::Variable => variable(call.text(0)),
        Probe::Variables => (0..call.arguments.len()).for_each(|position| variable(call.text(position))),
        Probe::ConstantGet | Probe::ConstantSet | Probe::Constants | Probe::Heirs | Probe::Classes => {
            constant(probe, call)
        }
        Probe::Ractor => {
            session::with(|session| session.recorder.go_blind("runs after a Ractor has started"));
            hooks::stop();
        }
        // No event fires inside another TracePoint's handler.
        Probe::Trace => drop(session::on_event(|session| {
            if session.callers.is_project() {
                let site = session.site();
                session.recorder.depend(&Key::new(Kind::Tree, "enables a TracePoint", 0), site);
            }
        })),
        Probe::Include | Probe::Extend => {}
    }
}

pub fn after(probe: Probe, call: &Call, result: Value) {
    match probe {
        Probe::Fork => processes::after_fork(result),
        _ if !session::is_watching() => {}
        Probe::Spawn | Probe::Popen => processes::after_spawn(call, result),
        Probe::Include | Probe::Extend => call.arguments.iter().for_each(|&base| {
            mix_in(call, base, probe == Probe::Extend);
            reflection::mix_in(call, base, probe == Probe::Extend);
        }),
        _ => {}
    }
}

fn open_access(mode: Value) -> Access {
    if let Some(flags) = Integer::from_value(mode).and_then(|flags| flags.to_u32().ok()) {
        let truncates = if cfg!(target_os = "macos") { 0x400 } else { 0x200 };
        return match flags & 0b11 {
            0 => Access::Read,
            _ if flags & truncates != 0 => Access::Write,
            _ => Access::Update,
        };
    }
    match values::text(mode).unwrap_or_default().split(':').next() {
        Some(mode) if mode.starts_with('w') => Access::Write,
        Some(mode) if mode.starts_with('a') || mode.contains('+') => Access::Update,
        _ => Access::Read,
    }
}

fn access(access: Access, path: Option<PathBuf>) {
    let Some(path) = path else { return };
    if let Some(line) = path.to_str().and_then(|text| text.strip_prefix('|')) {
        return processes::start_line(line);
    }
    session::on_event(|session| {
        let Some(name) = session.recorder.input_name(&path) else { return };
        let reader = session.callers.reader(&session.recorder.project.config.ignore_reads_by, access == Access::Read);
        let site = session.site();
        session.recorder.access(access, &name, &reader, site);
    });
}

fn fetch(path: &Path) {
    session::on_event(|session| {
        let site = session.site();
        session
            .recorder
            .input_name(path)
            .inspect(|name| session.recorder.access(Access::Read, name, &Default::default(), site));
    });
}

fn glob(call: &Call) {
    let base = call.option("base").and_then(|base| call.path_of(base)).unwrap_or_default();
    let patterns = |&argument: &Value| match RArray::from_value(argument) {
        Some(list) => list.into_iter().filter_map(|pattern| call.path_of(pattern)).collect(),
        None => Vec::from_iter(call.path_of(argument)),
    };
    for pattern in call.arguments.iter().flat_map(patterns) {
        alternatives(&path::encode(&pattern))
            .iter()
            .for_each(|one| access(Access::Glob, Some(base.join(path::decode(one)))));
    }
}

/// Spells out braces at the start of a glob, since those may hold whole paths: `{/a,/b}/*.yml`.
fn alternatives(glob: &str) -> Vec<String> {
    match glob.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
        Some((choices, _)) if choices.contains('{') => vec!["**".into()],
        Some((choices, rest)) => choices.split(',').map(|choice| format!("{choice}{rest}")).collect(),
        None => vec![glob.into()],
    }
}

fn variable(name: Option<String>) {
    let Some(name) = name else { return };
    session::on_event(|session| {
        let (by_project, by_gem) = session.recorder.variable_counts(&name);
        if if by_gem { session.callers.has_project() } else { by_project && session.callers.is_project() } {
            let site = session.site();
            session.recorder.depend(&Key::new(Kind::Variable, name, 0), site);
        }
    });
}

fn constant(probe: Probe, call: &Call) {
    let (module, name) = (call.module(), call.text(0).unwrap_or_default());
    session::on_event(|session| {
        // RSpec keeps constants of its own on every group.
        if module.starts_with("RSpec::") || session.callers.is_loader() {
            return;
        }
        let site = session.site();
        match probe {
            Probe::ConstantGet => {
                session.recorder.look_up(&classes::of_instances(Object::of(call.receiver)), &name, site)
            }
            // What a gem adds to a module is reached through that module.
            Probe::ConstantSet if module != "Object" && !session.callers.is_project() => {}
            Probe::ConstantSet => session.recorder.set_constant(&module, &name, site),
            Probe::Constants => session.recorder.reflect(Kind::Constants, &module, site),
            // Rails asks for descendants only to keep them up to date.
            _ if !session.callers.is_project_past(&["/descendants_tracker.rb", "/class/subclasses.rb"]) => {}
            Probe::Classes => session.recorder.reflect(Kind::Heirs, "", site),
            _ => session.recorder.reflect(Kind::Heirs, &module, site),
        }
    });
}

fn mix_in(call: &Call, base: Value, extends: bool) {
    let Some(module) = Object::of(call.receiver).module_name().map(String::from) else { return };
    if session::on_event(|session| session.recorder.defines(&module)) != Some(true) {
        return;
    }
    let attached = Object::of(base).attached().filter(|_| !extends);
    session::on_event(|session| {
        let ancestry = match attached.or(extends.then(|| Object::of(base))) {
            Some(object) if object.module_name().is_some() => classes::ancestry(object),
            Some(_) => Default::default(),
            None => classes::of_instances(Object::of(base)),
        };
        let is_named = ancestry.singleton || Object::of(base).module_name().is_some();
        session.recorder.mix_in(&module, &if is_named { ancestry } else { Default::default() });
        session.classes.extended(attached.unwrap_or(Object::of(base)));
    });
}
