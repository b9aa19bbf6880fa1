//! `Tia::Native`. Only `lib/tia` calls it.

use std::{
    os::unix::ffi::OsStrExt,
    panic::{AssertUnwindSafe, catch_unwind},
};

use magnus::{Error, ExceptionClass, RArray, RModule, Ruby, Symbol, Value, function, prelude::*};
use serde_json::json;
use tia_core::{
    commands,
    config::Granularity,
    map::key::{Key, Kind},
    project::Project,
    record::{
        Recorder,
        loads::{Loaded, Manner},
        results::Test,
    },
};

use crate::{
    bytecode, entries,
    hooks::{self, memo_tracer},
    jit::enable_on_new_code,
    methods, processes, rails,
    session::{self, Session},
    trampoline,
    values::{self, from_ruby, to_ruby},
    vm,
};

pub fn define(native: RModule) -> Result<(), Error> {
    macro_rules! functions {
        ($($name:ident / $arity:tt),*) => { $(native.define_singleton_method(stringify!($name), function!($name, $arity))?;)* };
    }
    native.define_class("CompactionWitness", Ruby::get_with(native).class_object())?;
    functions!(
        answer / 2,
        attach / 1,
        state / 0,
        failure / 0,
        fail / 1,
        finish / 0,
        probe / 4,
        live_bytecode / 1,
        loaded / 3,
        tracer / 1,
        enable_on_new_code / 2,
        memo_sites / 1,
        memo_tracer / 3,
        trace_files / 0,
        follows / 1,
        evaluated / 2,
        is_project_file / 1,
        project_name / 1,
        namespaces / 0,
        add_foreign / 1,
        skips / 2,
        prune / 1,
        defer / 1,
        is_taken / 1,
        list / 2,
        begin_test / 4,
        bequeath / 1,
        end_test / 2,
        has_results / 0,
        begin_work / 2,
        end_work / 1,
        depend / 1,
        link / 2,
        declare / 1,
        scan_source / 1
    );
    rails::define(native)
}

/// Runs core code for a caller that can take a `Tia::Error`.
fn attempt<T>(ruby: &Ruby, work: impl FnOnce() -> tia_core::error::Result<T>) -> Result<T, Error> {
    let message = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => tia_core::path::decode(&error.to_string()).to_string_lossy().into_owned(),
        Err(panic) => session::describe(&*panic),
    };
    Err(Error::new(ruby.define_module("Tia")?.const_get::<_, ExceptionClass>("Error")?, message))
}

/// Runs recorder code for a caller that must go on whatever happens.
fn record<T>(work: impl FnOnce(&mut Session) -> tia_core::error::Result<T>) -> Option<T> {
    session::with(work)?.map_err(|error| session::fail(error.to_string())).ok()
}

fn answer(ruby: &Ruby, runtime: Value, request: Value) -> Result<Value, Error> {
    let (runtime, request) = (from_ruby(ruby, runtime)?, from_ruby(ruby, request)?);
    to_ruby(ruby, &attempt(ruby, || commands::answer(&Project::find(runtime)?, &request))?)
}

/// Returns the project's root.
fn attach(ruby: &Ruby, runtime: Value) -> Result<Value, Error> {
    let runtime = from_ruby(ruby, runtime)?;
    let recorder = attempt(ruby, || Ok(Recorder::new(Project::find(runtime)?)))?;
    let root = tia_core::path::encode(&recorder.project.root);
    processes::invite_children(recorder.report_path());
    vm::set_variable("TIA_ROOT", recorder.project.root.as_os_str());
    vm::watch_compaction(ruby);
    session::start(recorder);
    entries::start();
    hooks::trace_allocations();
    methods::start(ruby);
    to_ruby(ruby, &json!(root))
}

fn state(ruby: &Ruby) -> Symbol {
    ruby.to_symbol(
        session::with(|session| if session.recorder.is_nested() { "nested" } else { "recording" }).unwrap_or("off"),
    )
}

fn failure() -> Option<String> {
    session::take_failure()
}

fn fail(reason: String) {
    session::fail(reason);
}

/// Returns the lines to tell the user.
fn finish() -> Vec<String> {
    let lines = session::with(|session| {
        session.classes.methods.catch_up(&mut session.recorder);
        session.recorder.finish()
    });
    // A child goes on reporting through the exit hooks that are left.
    if session::with(|session| session.recorder.is_nested()) != Some(true) {
        hooks::stop();
        std::mem::forget(session::take());
    }
    lines.unwrap_or_default()
}

fn probe(ruby: &Ruby, owner: Value, name: Symbol, original: Value, kind: Value) -> Result<(), Error> {
    trampoline::install(ruby, owner, name, original, from_ruby(ruby, kind)?)
}

fn live_bytecode(ruby: &Ruby, sample: Value) -> RArray {
    vm::live_bytecode(ruby, sample)
}

/// Announces a file. Returns its number, `true` for project code that has no outline, or `nil`. `method` is the
/// one that loads it, or `nil` if the load was not seen; `running` says that its top level has yet to end.
fn loaded(ruby: &Ruby, path: Value, method: Value, running: bool) -> Result<Value, Error> {
    let (Some(path), method) = (values::path(path), values::text(method)) else { return to_ruby(ruby, &json!(null)) };
    let loaded = session::on_event(|session| {
        let manner = match method.as_deref() {
            None => Manner::Unseen,
            Some("load") if session.callers.is_project_past(&["/lib/tia/", "/bootsnap/"]) => Manner::Repeated,
            Some(_) => Manner::Required,
        };
        session.recorder.sight_file(&path);
        let site = session.site();
        let loaded = session.recorder.load(&path, manner, site);
        let file = if let Loaded::Source(file) = loaded { Some(file) } else { None };
        if loaded != Loaded::Elsewhere {
            session.callers.add(path.as_os_str().as_bytes(), file);
            session.classes.forget();
        }
        // All that a test's child does is that test's, so its loads need no watching.
        file.filter(|_| running && !session.recorder.is_nested()).inspect(|&file| session.callers.begin_load(file));
        loaded
    });
    let answer = match loaded {
        Some(Loaded::Source(file)) => json!(file),
        Some(Loaded::Opaque) => json!(true),
        _ => json!(null),
    };
    to_ruby(ruby, &answer)
}

fn tracer(file: u32) -> Option<Value> {
    Some(match session::on_event(|session| session.recorder.project.config.granularity)? {
        Granularity::Method => hooks::method_tracer(file),
        Granularity::File => hooks::file_tracer(file),
    })
}

fn memo_sites(file: u32) -> Vec<(u32, u32, bool)> {
    session::on_event(|session| session.recorder.memo_sites(file)).unwrap_or_default()
}

fn trace_files() {
    if session::is_watching() {
        hooks::trace_files();
    }
}

/// Whether the path is that of project code that was announced.
fn follows(path: Value) -> bool {
    values::path(path).and_then(|path| session::with(|session| session.callers.knows(path.as_os_str().as_bytes())))
        == Some(true)
}

fn is_project_file(path: Value) -> bool {
    values::path(path).and_then(|path| session::with(|session| session.recorder.project_file(&path))?).is_some()
}

fn project_name(path: Value) -> Option<String> {
    values::path(path).and_then(|path| session::with(|session| session.recorder.input_name(&path))?)
}

/// Announces evaluated code. Returns the TracePoints that calls into it need.
fn evaluated(path: Value, code: RArray) -> Option<(Option<Value>, Option<Value>, Option<Value>)> {
    let (path, scan) = (values::path(path)?, bytecode::scan(code));
    let (node, traced, memoises, by_file) = session::on_event(|session| {
        let (file, site) = (session.recorder.project_file(&path), session.site());
        let template = file.as_ref().is_some_and(|name| !session.recorder.has_outline(name));
        let node = session.recorder.eval(file.as_deref(), session.callers.nearest(), &scan.constants, site);
        if file.is_some() {
            session.callers.add(path.as_os_str().as_bytes(), None);
        }
        let calls = file.as_ref().and_then(|file| session.recorder.matcher_calls(file, &scan.methods, node));
        // What a statement evaluates is part of that statement.
        let outlives = !scan.methods.is_empty() && (template || site.is_none() || scan.memoises() || calls.is_some());
        let node = calls.unwrap_or(node);
        let traced = outlives && session.recorder.may_trace_eval(node);
        // Its lines count as those of the file that it claims to be from.
        let by_file = file.is_some() && !template && session.recorder.project.config.granularity == Granularity::File;
        (node, traced, scan.memoises() && !template, by_file.then(|| session.recorder.may_trace_eval_lines()))
    })?;
    if by_file == Some(false) {
        hooks::trace_files();
    }
    Some((
        (by_file == Some(true)).then(|| hooks::file_tracer(hooks::EVALUATED)),
        traced.then(|| hooks::eval_tracer(node)),
        (traced && memoises).then(|| memo_tracer(hooks::EVALUATED, node, false)),
    ))
}

fn scan_source(source: Value) {
    session::on_event(|session| vm::Object::of(source).bytes().map(|bytes| session.recorder.sight_source(bytes)));
}

fn namespaces() -> Vec<String> {
    session::with(|session| session.recorder.namespaces()).unwrap_or_default()
}

fn add_foreign(names: RArray) {
    let names = names.into_iter().filter_map(values::text).collect();
    session::with(|session| session.recorder.add_foreign(names));
}

/// Runs `work` with the map's name for a test file, if its tests are recorded.
fn in_file<T>(file: Value, work: impl FnOnce(&mut Session, String) -> tia_core::error::Result<T>) -> Option<T> {
    let path = values::path(file)?;
    record(|session| session.recorder.test_file(&path).map(|name| work(session, name)).transpose())?
}

fn skips(file: Value, id: Value) -> bool {
    values::text(id).and_then(|id| in_file(file, |session, file| session.recorder.skips(&file, &id))) == Some(true)
}

fn prune(file: Value) -> Option<Vec<(bool, String)>> {
    in_file(file, |session, file| session.recorder.prune(&file))?
}

fn defer(file: Value) -> Option<usize> {
    in_file(file, |session, file| session.recorder.defer(&file))?
}

fn is_taken(file: Value) -> bool {
    in_file(file, |session, file| session.recorder.is_taken(&file)) == Some(true)
}

fn list(file: Value, ids: RArray) {
    let ids = ids.into_iter().filter_map(values::text).collect();
    in_file(file, |session, file| {
        session.recorder.list(&file, ids);
        Ok(())
    });
}

/// A key is a pair of a kind and a name.
fn key(ruby: &Ruby, pair: Value) -> Result<Key, Error> {
    let (kind, name): (Kind, String) = from_ruby(ruby, pair)?;
    Ok(Key::new(kind, name, 0))
}

fn begin_test(ruby: &Ruby, file: Value, id: Value, title: Value, inherits: RArray) -> Result<Option<u64>, Error> {
    let inherits = inherits.into_iter().map(|pair| key(ruby, pair)).collect::<Result<_, _>>()?;
    let (id, title) = (values::text(id).unwrap_or_default(), values::text(title).unwrap_or_default());
    Ok(in_file(file, |session, file| {
        session.between_tests();
        Ok(session.recorder.begin_test(Test { file, id, title, inherits }))
    }))
}

fn bequeath(ruby: &Ruby, pair: Value) -> Result<(), Error> {
    let key = key(ruby, pair)?;
    session::with(|session| session.recorder.bequeath(&key));
    Ok(())
}

fn end_test(ruby: &Ruby, handle: u64, outcome: Value) -> Result<(), Error> {
    let outcome = from_ruby(ruby, outcome)?;
    session::with(|session| {
        session.classes.methods.catch_up(&mut session.recorder);
        session.recorder.end_test(handle, outcome);
        session.between_tests();
    });
    Ok(())
}

fn has_results() -> bool {
    session::with(|session| session.recorder.has_results()) == Some(true)
}

fn begin_work(ruby: &Ruby, pair: Value, exclusive: bool) -> Result<Option<u64>, Error> {
    let key = key(ruby, pair)?;
    Ok(session::with(|session| {
        let site = session.site();
        session.recorder.begin_work(&key, exclusive, site)
    }))
}

fn end_work(handle: u64) {
    session::with(|session| session.recorder.end_work(handle));
}

fn depend(ruby: &Ruby, pair: Value) -> Result<(), Error> {
    let key = key(ruby, pair)?;
    session::with(|session| {
        let site = session.site();
        session.recorder.depend(&key, site);
    });
    Ok(())
}

fn link(ruby: &Ruby, from: Value, to: Value) -> Result<(), Error> {
    let (from, to) = (key(ruby, from)?, key(ruby, to)?);
    session::with(|session| session.recorder.link(&from, &to));
    Ok(())
}

fn declare(pattern: Value) {
    let Some(pattern) = values::path(pattern).map(|path| tia_core::path::encode(&path)) else { return };
    session::with(|session| {
        let site = session.site();
        session.recorder.declare(&pattern, site);
    });
}
