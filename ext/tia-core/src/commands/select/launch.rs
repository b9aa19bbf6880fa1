//! Prepares for `tia run`: freezes each process's share of the tests, and answers with its variables.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::pace::Pace;
use crate::{
    error::{Result, at},
    path,
    project::Project,
    select::{
        Selection, Selector,
        plan::{self, Plan},
        spares::{Frozen, Spares},
        split::{self, Shard, Share, Weights},
        tally::{count, runs},
    },
};

/// `GIT_CONFIG_*` variables would not reach the receiving side of a local push. Tests expect the folders to exist.
const TEMPLATE: &[(&str, &str)] = &[
    ("config", "[maintenance]\n\tauto = false\n[receive]\n\tautoGC = false\n"),
    ("info/exclude", ""),
    ("description", "Unnamed repository; edit this file 'description' to name the repository.\n"),
];

type Variables = BTreeMap<&'static str, String>;

#[derive(Deserialize)]
struct Options {
    /// Unique to this run.
    id: String,
    /// Whether no test will be skipped on a pass.
    all: bool,
    since: Option<String>,
    shard: Option<String>,
    plan: Option<String>,
    workers: Option<Workers>,
}

#[derive(Deserialize)]
struct Workers {
    /// `None` leaves the number to us.
    count: Option<usize>,
    /// Holds their files while they run.
    folder: String,
    /// The test command.
    words: Vec<String>,
}

#[derive(Serialize)]
struct Worker {
    variables: Variables,
    /// How many tests it was dealt, if that is known.
    tests: Option<usize>,
}

/// The work of this machine.
struct Work {
    share: Share,
    weights: Weights,
    together: Vec<(String, String)>,
    /// For each file whose tests are known, how many are selected.
    tests: BTreeMap<String, usize>,
}

pub fn answer(project: &Project, request: &Value) -> Result<Value> {
    let options = Options::deserialize(request)?;
    let shard: Option<Shard> = options.shard.as_deref().map(str::parse).transpose()?;
    let plan = options.plan.as_ref().map(|file| Plan::read(&path::decode(file))).transpose()?;
    let (mut variables, mut notes, mut workers) = (Variables::new(), Vec::new(), Vec::new());
    if shard.is_some() || plan.is_some() || options.workers.is_some() {
        let mut pace = options.workers.as_ref().map(|_| Pace::load(&project.store));
        let work = crate::commands::with_selector(project, |mut selector| {
            // Left to each process, an unknown ref would have every one of them run the whole suite.
            let doubt = selector.since(options.since.as_deref()).err();
            if let Some(error) = &doubt {
                notes.push(format!("{error}; running every test"));
                variables.extend([("TIA", "record".into()), ("TIA_SINCE", String::new())]);
            }
            survey(project, &selector, shard, plan, options.all || doubt.is_some(), &mut pace)
        });
        if let Some((wanted, pace)) = options.workers.as_ref().zip(pace) {
            workers = hire(project, work, wanted, &pace, &mut notes)?;
            // Without it, only the report and the next choice of workers are poorer.
            let _ = pace.save(&project.store);
        } else if !work.share.is_whole() {
            // Where the map is read-only it cannot change either, so each process can deal for itself.
            let file =
                project.store.scratch().and_then(|folder| freeze(work.share, Spares::default(), &folder, &options.id));
            variables.extend(file.ok().map(|file| ("TIA_SPLIT", file)));
        }
    }
    if project.config.quiet_git {
        match env::var_os("GIT_TEMPLATE_DIR").filter(|value| !value.is_empty()) {
            Some(_) => notes.push("quiet_git has no effect, because GIT_TEMPLATE_DIR is set already".into()),
            None => match git_template(project) {
                Ok(folder) => drop(variables.insert("GIT_TEMPLATE_DIR", path::encode(&folder))),
                Err(error) => notes.push(format!("quiet_git has no effect: {error}")),
            },
        }
    }
    variables.insert("TIA_RUN", runs::tagged(&options.id, shard, workers.len()));
    Ok(json!({ "variables": variables, "workers": workers, "notes": notes }))
}

fn survey(
    project: &Project,
    selector: &Selector,
    shard: Option<Shard>,
    plan: Option<Plan>,
    all: bool,
    pace: &mut Option<Pace>,
) -> Work {
    let mut layers = if plan.is_none() || pace.is_some() { split::judge(selector, shard).0 } else { Vec::new() };
    pace.iter_mut().for_each(|pace| pace.learn(project, &mut layers));
    if let Some(plan) = plan {
        let mut tests = BTreeMap::new();
        plan.tests.iter().for_each(|test| *tests.entry(test.file.clone()).or_default() += 1);
        plan.files.iter().filter(|file| !file.listed).for_each(|file| _ = tests.remove(&file.path));
        return Work { share: plan.share_of(shard), weights: plan.weights(), together: plan.together, tests };
    }
    plan::force(project, &mut layers, all);
    let selection = Selection::new(project, selector.tree(), &layers, Vec::new());
    let tests = selection.files.iter().filter(|(_, file)| file.listing.is_some()).map(|(name, file)| {
        (name.clone(), file.known().iter().filter(|(_, test)| test.is_none_or(|test| test.reason.is_some())).count())
    });
    let share = shard.map(|shard| Share::of(shard, project, selector.tree(), layers)).unwrap_or_default();
    Work { share, weights: split::weights(project, &selection), tests: tests.collect(), together: selection.together }
}

fn hire(
    project: &Project,
    mut work: Work,
    wanted: &Workers,
    pace: &Pace,
    notes: &mut Vec<String>,
) -> Result<Vec<Worker>> {
    // A command that names test files or folders runs only those, so only they are worth balancing.
    let named = wanted.words.iter().map(|word| Path::new(word.split([':', '[']).next().unwrap_or_default()));
    let named = named.filter(|path| path.components().count() > 1 || path.ends_with("spec") || path.is_file());
    let named = named.filter_map(|path| project.locate(path));
    let is_under = |file: &str, name: &str| Path::new(file).starts_with(name);
    let named: Vec<_> = named.filter(|name| work.weights.keys().any(|file| is_under(file, name))).collect();
    work.weights
        .retain(|file, _| work.share.owns(file) && (named.is_empty() || named.iter().any(|name| is_under(file, name))));

    let jobs = wanted.count.unwrap_or_else(|| {
        let (jobs, why) = pace.choose(&work.weights, std::thread::available_parallelism().map_or(1, usize::from));
        notes.push(format!("starting {}: {why}", count(jobs, "worker")));
        jobs
    });
    let folder = path::decode(&wanted.folder);
    let jobs = || Shard::each(jobs.min(work.weights.len()).max(1));
    let shares: Vec<_> = jobs().map(|job| work.share.clone().narrow(job, &work.weights, &work.together)).collect();
    // A file that was never listed may hold groups that run wherever it is loaded.
    let mut movable = work.tests.clone();
    work.together.iter().flat_map(|(first, second)| [first, second]).for_each(|file| _ = movable.remove(file));
    let spares = Spares::choose(&shares, &work.weights, &movable, &folder);
    let workers = jobs().zip(shares).zip(spares).map(|((job, share), spares)| {
        let events = folder.join(job.tag()).with_extension("events");
        fs::write(&events, "").map_err(at(&events))?;
        let files = work.weights.keys().filter(|file| share.owns(file));
        Ok(Worker {
            tests: files.map(|file| work.tests.get(file)).sum(),
            variables: [
                ("TIA_SPLIT", freeze(share, spares, &folder, &job.tag())?),
                ("TIA_EVENTS", path::encode(&events)),
            ]
            .into(),
        })
    });
    workers.collect()
}

fn freeze(share: Share, spares: Spares, folder: &Path, name: &str) -> Result<String> {
    let file = folder.join(name).with_extension("split");
    fs::write(&file, serde_json::to_vec(&Frozen { share, spares })?).map_err(at(&file))?;
    Ok(path::encode(&file))
}

fn git_template(project: &Project) -> Result<PathBuf> {
    let folder = project.store.scratch()?.join("git-template");
    // A map from a cache could bring hooks of its own, or a link that leads elsewhere.
    let is_plain = |path: &Path| !path.is_symlink();
    let has_hooks = folder.join("hooks").read_dir().is_ok_and(|mut hooks| hooks.next().is_some());
    let has_strangers = folder.read_dir().into_iter().flatten().flatten().any(|entry| {
        !is_plain(&entry.path())
            || !["config", "description", "hooks", "info"].iter().any(|&name| entry.file_name() == name)
    });
    if !is_plain(&folder) || has_hooks || has_strangers {
        fs::remove_dir_all(&folder).map_err(at(&folder))?;
    }
    for inner in ["hooks", "info"].map(|name| folder.join(name)) {
        fs::create_dir_all(&inner).map_err(at(&inner))?;
    }
    TEMPLATE.iter().try_for_each(|(name, text)| project.store.write(folder.join(name), text.as_bytes()))?;
    Ok(folder)
}
