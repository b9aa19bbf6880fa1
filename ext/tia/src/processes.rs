//! The probes on methods that start, copy, replace or end a process.

use std::path::PathBuf;

use magnus::{Integer, RArray, RHash, Ruby, Value, prelude::*};
use tia_core::record::children::{self, Command};

use crate::{probes::Call, session, values, vm};

/// Reads the arguments of `Process.spawn`: an optional environment, the command, and optional settings.
fn command(call: &Call, popen: bool) -> Option<Command> {
    let first = call.arguments.iter().position(|&value| RHash::from_value(value).is_none())?;
    let list = RArray::from_value(call.arguments[first]);
    let parts = match list.filter(|_| popen) {
        Some(list) => list,
        None => {
            call.ruby.ary_new_from_values(&call.arguments[first..if popen { first + 1 } else { call.arguments.len() }])
        }
    };
    let path_of = |value| call.path_of(value);
    let option =
        |name| call.option(name).or_else(|| values::option(call.ruby, parts.entry(-1).ok()?, name)).and_then(path_of);
    // The program may come as a pair of its path and its name.
    let word = |part: Value| path_of(RArray::from_value(part).map_or(Ok(part), |pair| pair.entry(0)).ok()?);
    let words: Vec<_> = parts.into_iter().filter_map(word).map(|word| tia_core::path::encode(&word)).collect();
    let environment = [call.arguments[0]].into_iter().chain(parts.entry(0)).find_map(RHash::from_value);
    let path = environment.and_then(|variables| variables.get("PATH")).and_then(path_of);
    let command = Command {
        shell: words.len() == 1 && list.is_none(),
        folder: here().join(option("chdir").unwrap_or_default()),
        redirections: option("in").iter().map(|path| tia_core::path::encode(path)).collect(),
        path: path.map(PathBuf::into_os_string),
        words,
    };
    // `IO.popen("-")` forks.
    (command.words != ["-"]).then_some(command)
}

fn here() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

pub fn before_spawn(call: &Call, popen: bool) {
    command(call, popen).inspect(start);
}

pub fn start_line(line: &str) {
    start(&Command { words: vec![line.into()], shell: true, folder: here(), ..Command::default() });
}

fn start(command: &Command) {
    session::on_event(|session| {
        let reader = session.callers.reader(&session.recorder.project.config.ignore_reads_by, false);
        let site = session.site();
        session.recorder.before_spawn(command, &reader, site);
    });
}

pub fn after_spawn(call: &Call, result: Value) {
    // The program has ended, and the result is the block's.
    if call.ruby.block_given() {
        return;
    }
    let pid = match magnus::RFile::from_value(result) {
        Some(pipe) => call.keep_error(pipe.funcall::<_, _, Option<u32>>("pid", ())).flatten(),
        None => Integer::from_value(result).and_then(|pid| pid.to_u32().ok()),
    };
    pid.and_then(|pid| session::on_event(|session| session.recorder.after_spawn(pid)));
}

pub fn before_fork() {
    session::with(|session| session.recorder.before_fork());
}

pub fn after_fork(result: Value) {
    let Some(pid) = Integer::from_value(result).and_then(|pid| pid.to_u32().ok()) else { return };
    session::with(|session| {
        if pid == 0 {
            session.recorder.after_fork_in_child();
            session.memos.clear();
            if session.recorder.is_nested() {
                session.callers.forget_loads();
            }
            invite_children(session.recorder.report_path());
        } else {
            let site = session.site();
            session.recorder.after_fork_in_parent(pid, site);
        }
    });
}

pub fn invite_children(path: &std::path::Path) {
    vm::set_variable(children::VARIABLE, path.as_os_str());
}

pub fn before_exec(call: &Call) {
    let Some(command) = command(call, false) else { return };
    let parent = session::with(|session| session.recorder.before_exec(&command)).flatten();
    finish(call.ruby);
    parent.inspect(|path| invite_children(path));
}

/// The process is about to end without running its exit hooks.
pub fn finish(ruby: &Ruby) {
    let recorder = ruby
        .class_object()
        .const_get::<_, magnus::RModule>("Tia")
        .and_then(|tia| tia.const_get::<_, Value>("Recorder"));
    let _ = recorder.and_then(|recorder| recorder.funcall::<_, _, Value>("finish", ()));
}
