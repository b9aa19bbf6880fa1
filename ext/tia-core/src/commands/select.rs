//! `tia select`, and what `tia run`, `tia verify` and `tia audit` ask.

mod conclude;
mod launch;
mod pace;
mod verify;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    error::Result,
    project::Project,
    select::{
        Judged, Selection, Selector,
        explain::title,
        plan::{self, Basis, File, Plan, Skips, Test},
        selection::NEW,
        split::{self, Shard, Share},
        tally::audit,
    },
};

/// Below this, starting a machine costs about as much as it saves.
const MACHINE_SECONDS: f64 = 60.0;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Options {
    since: Option<String>,
    shard: Option<String>,
    all: bool,
    /// Whether to list single tests as well as files.
    tests: bool,
    /// Whether to answer with the whole plan as text, under `json`, in place of its long lists.
    json: bool,
    machine_seconds: Option<f64>,
    max_machines: Option<usize>,
}

pub fn answer(project: &Project, command: &str, request: &Value) -> Option<Result<Value>> {
    let answer: fn(&Project, &Value) -> Result<Value> = match command {
        "select" => select,
        "launch" => launch::answer,
        "conclude" => conclude::answer,
        "verify" => verify::answer,
        "audit" => audits,
        _ => return None,
    };
    Some(answer(project, request))
}

fn audits(project: &Project, _request: &Value) -> Result<Value> {
    let summary = audit::summary(&project.store);
    Ok(json!({ "runs": summary.runs, "lines": summary.lines(), "json": serde_json::to_string_pretty(&summary)? }))
}

fn select(project: &Project, request: &Value) -> Result<Value> {
    let options = Options::deserialize(request)?;
    let shard = options.shard.as_deref().map(str::parse).transpose()?;
    let plan = super::with_selector(project, |selector| make(project, selector, shard, &options))?;
    if !options.json {
        return Ok(serde_json::to_value(plan)?);
    }
    let text = serde_json::to_string_pretty(&plan)?;
    let mut answer = serde_json::to_value(Plan { tests: Vec::new(), skips: Vec::new(), ..plan })?;
    answer["json"] = text.into();
    Ok(answer)
}

fn make(project: &Project, mut selector: Selector, shard: Option<Shard>, options: &Options) -> Result<Plan> {
    selector.since(options.since.as_deref())?;
    let (mut layers, warnings) = split::judge(&selector, shard);
    plan::force(project, &mut layers, options.all);
    let tree = selector.tree();
    let selection = Selection::new(project, tree, &layers, warnings);
    let mut plan = Plan {
        version: plan::VERSION,
        total_files: selection.files.len(),
        everything: selection.everything().as_deref().map(String::from),
        warnings: selection.warnings.clone(),
        together: selection.together.clone(),
        basis: if options.json { Basis::new(project, tree, &layers) } else { Basis::default() },
        ..Plan::default()
    };
    let mut weights = split::weights(project, &selection);
    if options.tests {
        layers.iter_mut().for_each(Judged::read_titles);
        plan.tests = tests(&selection, &layers);
    }
    plan.share = shard.map(|shard| Share::of(shard, project, tree, layers)).unwrap_or_default();
    plan.tests.retain(|test| plan.share.owns(&test.file));

    // Something must be loaded for a load error to show. The quickest file will do.
    if let (true, Some(doubt)) = (weights.is_empty(), &selection.doubt) {
        let with_tests = selection.files.iter().filter(|(_, file)| !file.listed.is_empty());
        let quickest = with_tests.min_by_key(|(_, file)| split::total(file.tests.values().map(|test| test.micros)));
        if let Some((path, _)) = quickest.filter(|(path, _)| plan.share.owns(path)) {
            let (path, reason) = (path.clone(), format!("the suite may no longer load: {doubt}"));
            weights.insert(path.clone(), 0);
            plan.files.push(File { path, reason, seconds: 0.0, estimated_seconds: 0.0, listed: false });
        }
    }
    weights.retain(|path, _| plan.share.owns(path));
    add_files(&mut plan, &selection, &weights, options.json);

    let target = (options.machine_seconds.unwrap_or(MACHINE_SECONDS) * 1e6) as u64;
    plan.machines = split::machines(&weights, target).min(options.max_machines.unwrap_or(split::MAX_SHARDS));
    plan.shards = Shard::each(plan.machines).map(String::from).collect();
    plan.estimated_seconds = seconds(split::total(weights.into_values()));
    Ok(plan)
}

fn seconds(micros: u64) -> f64 {
    micros as f64 / 1e6
}

fn tests(selection: &Selection, layers: &[Judged]) -> Vec<Test> {
    let known = selection.files.iter().flat_map(|(path, file)| file.known().into_iter().map(move |test| (path, test)));
    let selected = known.filter_map(|(path, (id, test))| {
        Some(Test {
            reason: test.map_or(Some(NEW), |test| test.reason.as_deref())?.into(),
            file: path.clone(),
            id: id.into(),
            title: test.map_or("", |test| title(layers, test.record)).into(),
            seconds: seconds(test.map_or(0, |test| test.micros)),
        })
    });
    selected.collect()
}

fn add_files(plan: &mut Plan, selection: &Selection, weights: &split::Weights, with_skips: bool) {
    for (path, file) in selection.files.iter().filter(|(path, _)| plan.share.owns(path)) {
        let (skipped, selected): (Vec<_>, Vec<_>) =
            file.known().into_iter().partition(|(_, test)| test.is_some_and(|test| test.reason.is_none()));
        let [saved, spent] = [&skipped, &selected]
            .map(|tests| seconds(split::total(tests.iter().filter_map(|(_, test)| test.map(|test| test.micros)))));
        (plan.skipped, plan.skipped_seconds) = (plan.skipped + skipped.len(), plan.skipped_seconds + saved);
        (plan.selected, plan.selected_seconds) = (plan.selected + selected.len(), plan.selected_seconds + spent);
        if with_skips && !skipped.is_empty() {
            let ids = skipped.iter().map(|&(id, _)| id.into()).collect();
            plan.skips.push(Skips { file: path.clone(), seconds: saved, ids });
        }
        plan.files.extend(file.reason().map(|reason| File {
            path: path.clone(),
            reason: reason.to_string(),
            seconds: spent,
            estimated_seconds: seconds(weights.get(path).copied().unwrap_or_default()),
            listed: file.unlisted.is_none(),
        }));
    }
}
