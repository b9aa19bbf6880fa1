//! `tia watch`. The file system's events only say when to look; comparing snapshots says what was saved.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver},
    },
    time::{Duration, Instant},
};

use notify::{Config, Event, RecommendedWatcher, RecursiveMode, Watcher};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use crate::{
    error::{Error, Result},
    map::{key::Kind, layer::Section},
    path,
    project::Project,
    select::Selector,
    tree::{IGNORED, Snapshot, Tree, observe::Observer},
};

/// Ruby handles signals only between requests, so a wait must be short.
const WAIT: Duration = Duration::from_millis(250);
/// An editor or a checkout writes in bursts.
const QUIET: Duration = Duration::from_millis(60);
const LONGEST_BURST: Duration = Duration::from_secs(1);

static WATCH: Mutex<Option<Watch>> = Mutex::new(None);

struct Watch {
    watcher: RecommendedWatcher,
    events: Receiver<()>,
    /// The root's folders that are being watched. One that is removed or replaced drops out.
    folders: Arc<Mutex<BTreeSet<PathBuf>>>,
    seen: Snapshot,
    /// The last run was started by changes made during the run before it.
    echoing: bool,
}

pub fn start(project: &Project) -> Result<Value> {
    let ((sender, events), folders) = (mpsc::sync_channel(1), Arc::new(Mutex::new(BTreeSet::new())));
    let watched = Arc::clone(&folders);
    // An error means that events were lost, which is also a reason to look.
    let handle = move |event: notify::Result<Event>| {
        if let Ok(event) = &event {
            if event.kind.is_access() {
                return;
            }
            let mut watched = watched.lock().unwrap_or_else(PoisonError::into_inner);
            watched.retain(|folder| !event.paths.contains(folder));
        }
        let _ = sender.try_send(());
    };
    let mut watcher =
        RecommendedWatcher::new(handle, Config::default().with_follow_symlinks(false)).map_err(refused)?;
    watcher.watch(&project.root, RecursiveMode::NonRecursive).map_err(refused)?;
    let mut watch = Watch { watcher, events, folders, seen: Snapshot::default(), echoing: false };
    watch.seen = watch.scan(project)?.snapshot;
    *WATCH.lock().unwrap_or_else(PoisonError::into_inner) = Some(watch);
    Ok(Value::Null)
}

/// The files saved since the last answer and whether any test is affected; null if none is saved within a moment.
pub fn wait(project: &Project, after_run: bool) -> Result<Value> {
    let mut watch = WATCH.lock().unwrap_or_else(PoisonError::into_inner);
    let watch = watch.as_mut().ok_or_else(|| Error::Message("nothing is being watched".into()))?;
    if !after_run && !watch.settle() {
        return Ok(Value::Null);
    }
    let tree = watch.scan(project)?;
    let changes = watch.seen.changes_to(&tree.snapshot).into_iter();
    let counts = |digest: Option<_>| digest.is_some_and(|digest| digest != IGNORED);
    let mut saved: Vec<_> =
        changes.filter(|change| counts(change.old) || counts(change.new)).map(|change| change.path).collect();
    if after_run && !saved.is_empty() {
        watch.drop_outputs(project, &mut saved);
    }
    watch.seen.clone_from(&tree.snapshot);
    watch.echoing = after_run && !saved.is_empty();
    if saved.is_empty() {
        return Ok(Value::Null);
    }
    let selection = Selector::new(project, &tree, &Observer::default()).select();
    let affected = selection.doubt.is_some() || selection.files.values().any(|file| file.reason().is_some());
    Ok(json!({ "saved": saved, "affected": affected }))
}

fn refused(error: notify::Error) -> Error {
    Error::Message(format!("cannot watch the project: {error}"))
}

impl Watch {
    /// Waits for a burst of events to end; false if none begins.
    fn settle(&self) -> bool {
        let (woken, start) = (self.events.recv_timeout(WAIT).is_ok(), Instant::now());
        while woken && start.elapsed() < LONGEST_BURST && self.events.recv_timeout(QUIET).is_ok() {}
        woken
    }

    /// Also watches the root's new folders. Those such as `.git` and `node_modules` would use up the system's watches.
    fn scan(&mut self, project: &Project) -> Result<Tree> {
        let (tree, mut grew) = (Tree::scan(project), false);
        for entry in project.root.read_dir().into_iter().flatten().flatten() {
            let (folder, name) = (entry.path(), path::encode(entry.file_name().as_ref()));
            let is_left_out = name == ".git"
                || tree.is_ignored_folder(&name)
                || project.config.ignore.covers(&name)
                || project.is_library(&folder);
            let is_wanted = !is_left_out && entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_wanted && self.folders.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.clone()) {
                match self.watcher.watch(&folder, RecursiveMode::Recursive) {
                    Err(error) if folder.exists() => return Err(refused(error)),
                    _ => grew = true,
                }
            }
        }
        // A file may have come between the scan and the watch.
        Ok(if grew { Tree::scan(project) } else { tree })
    }

    /// Of the files that changed during a run, keeps those that the user may have saved. A write by C code or another
    /// program is in no record, so a file that nothing reads gets one more run and no second.
    fn drop_outputs(&self, project: &Project, changed: &mut Vec<String>) {
        let contents = project.store.layers(&[Section::Names, Section::Keys, Section::Outputs]);
        let layers = || contents.layers.iter().map(|stored| &stored.layer);
        let outputs: FxHashSet<&str> = layers().flat_map(|layer| &layer.outputs).map(String::as_str).collect();
        let keys = layers().flat_map(|layer| layer.numbered_keys());
        let read: FxHashSet<&str> = keys.filter(|key| key.1 == Kind::File).map(|key| key.2).collect();
        changed.retain(|name| {
            let in_new_folder = |folder| outputs.contains(folder) && !self.seen.has_folder(folder);
            let is_output = outputs.contains(name.as_str()) || path::folders(name).any(in_new_folder);
            !is_output && (!self.echoing || path::is_ruby(name) || read.contains(name.as_str()))
        });
    }
}
