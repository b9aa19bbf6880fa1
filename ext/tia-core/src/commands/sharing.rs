//! `tia merge`, `tia push`, `tia pull` and `tia forget`.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    error::{Error, Result, at},
    map::{
        forget::{self, Run},
        merge::{self, Merged},
        remote::{DEFAULT_REF, Remote},
        store::Store,
    },
    path,
    project::Project,
    select::tally::runs,
};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Options {
    folders: Vec<String>,
    remote: Option<String>,
    reference: Option<String>,
    runs: Vec<String>,
}

pub fn answer(project: &Project, command: &str, request: &Value) -> Option<Result<Value>> {
    let run: fn(&Project, &Options) -> Result<Value> = match command {
        "merge" => merge,
        "push" => push,
        "pull" => pull,
        "forget" => |project, options| Ok(describe(&forget::forget(&project.store, &options.runs)?)),
        "runs" => |project, _| Ok(describe(&forget::runs(&project.store))),
        _ => return None,
    };
    Some(Options::deserialize(request).map_err(Error::from).and_then(|options| run(project, &options)))
}

fn merge(project: &Project, options: &Options) -> Result<Value> {
    let (mut sources, mut warnings) = (Vec::new(), Vec::new());
    for folder in options.folders.iter().map(|name| path::decode(name)) {
        folder.read_dir().map_err(at(&folder))?;
        // A download may hold the map's folder rather than its files.
        match [folder.clone(), folder.join(".tia")].map(Store::new).into_iter().find(merge::is_map) {
            Some(source) => sources.push(source),
            None => warnings.push(format!("{} holds no map", folder.display())),
        }
    }
    let merged = merge::merge(&project.store, &sources)?;
    runs::prune(&project.store);
    warnings.extend(left_out(&merged, |path| path));
    Ok(json!({ "maps": sources.len(), "layers": merged.layers, "warnings": warnings }))
}

fn remote<'a>(project: &'a Project, options: &'a Options) -> Result<Remote<'a>> {
    let reference = options.reference.as_deref().unwrap_or(DEFAULT_REF);
    Remote::new(&project.root, options.remote.as_deref().unwrap_or("origin"), reference)
}

fn push(project: &Project, options: &Options) -> Result<Value> {
    let remote = remote(project, options)?;
    Ok(transferred(merge::is_map(&project.store).then(|| remote.push(&project.store)).transpose()?))
}

fn pull(project: &Project, options: &Options) -> Result<Value> {
    let merged = remote(project, options)?.pull(&project.store)?;
    runs::prune(&project.store);
    Ok(transferred(merged))
}

/// `layers` is null if there was no map to transfer.
fn transferred(merged: Option<Merged>) -> Value {
    let warnings = merged.as_ref().map(|merged| left_out(merged, |path| path.file_name().map_or(path, Path::new)));
    json!({ "layers": merged.map(|merged| merged.layers), "warnings": warnings.unwrap_or_default() })
}

fn left_out(merged: &Merged, name: fn(&Path) -> &Path) -> Vec<String> {
    merged.faults.iter().map(|(path, fault)| format!("{} {fault}, so it was left out", name(path).display())).collect()
}

fn describe(runs: &[Run]) -> Value {
    let describe = |run: &Run| {
        let time = jiff::Timestamp::from_millisecond(run.time as i64).unwrap_or_default();
        let mut value = json!(run);
        value["time"] = time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into();
        value
    };
    runs.iter().map(describe).collect()
}
