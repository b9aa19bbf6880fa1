//! `tia verify`: whether the map holds a result for every test of a plan.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use crate::{
    error::Result,
    map::layer::{Layer, Outcome, Section},
    path,
    project::Project,
    select::{
        plan::{Basis, Plan, environment_digest},
        split,
        tally::{label, plain},
    },
};

/// What the runs since the plan did with one file.
#[derive(Default)]
struct Done<'a> {
    listed: Option<&'a [String]>,
    outcomes: FxHashMap<&'a str, Outcome>,
}

pub fn answer(project: &Project, request: &Value) -> Result<Value> {
    let plan = Plan::read(&path::decode(request["plan"].as_str().unwrap_or_default()))?;
    let stored = project.store.layers(&[Section::Snapshot, Section::Names, Section::Records]).layers;
    let later = stored.iter().map(|stored| &stored.layer).filter(|layer| layer.head.time > plan.basis.map);
    let (layers, others): (Vec<_>, Vec<_>) = later.partition(|layer| follows(layer, &plan.basis));
    let done = results(&layers);

    let mut planned = BTreeMap::<&str, Vec<&str>>::new();
    plan.tests.iter().for_each(|test| planned.entry(&test.file).or_default().push(&test.id));
    let skips: FxHashSet<_> =
        plan.skips.iter().flat_map(|skips| skips.ids.iter().map(|id| (&skips.file, id))).collect();
    let (mut missing, mut finished, mut failed) = (Vec::new(), 0, 0);
    for file in &plan.files {
        let known = || planned.get(file.path.as_str()).cloned().unwrap_or_default();
        let ids = match (done.get(file.path.as_str()), file.listed) {
            (_, true) => known(),
            // Its tests were not all known then. The run that loaded it has listed them.
            (Some(Done { listed: Some(ids), .. }), false) => {
                ids.iter().filter(|&id| !skips.contains(&(&file.path, id))).map(String::as_str).collect()
            }
            (Some(done), false) => done.outcomes.keys().copied().collect(),
            (None, false) => {
                missing.push(plain(&file.path));
                continue;
            }
        };
        for id in ids {
            match done.get(file.path.as_str()).and_then(|done| done.outcomes.get(id)) {
                Some(&outcome) => (finished, failed) = (finished + 1, failed + usize::from(outcome == Outcome::Failed)),
                None => missing.push(plain(&label(&file.path, id))),
            }
        }
    }
    Ok(json!({ "finished": finished, "failed": failed, "missing": missing, "others": others.len() }))
}

/// A job may rewrite a Ruby file, such as a schema, before its tests start. Then the commit speaks for it.
fn follows(layer: &Layer, basis: &Basis) -> bool {
    let same_commit = !basis.commit.is_empty() && layer.head.commit == basis.commit;
    environment_digest(&layer.head.environment) == basis.environment
        && (same_commit || split::code_digest(&layer.snapshot) == basis.code)
}

/// The latest of each, from layers that come newest first.
fn results<'a>(layers: &[&'a Layer]) -> FxHashMap<&'a str, Done<'a>> {
    let mut files = FxHashMap::<_, Done>::default();
    for layer in layers {
        for record in layer.records.iter().rev() {
            let done = files.entry(layer.name(record.file)).or_default();
            if record.id.is_empty() {
                done.listed.get_or_insert(&record.listed);
            } else {
                done.outcomes.entry(&record.id).or_insert(record.outcome);
            }
        }
    }
    files
}
