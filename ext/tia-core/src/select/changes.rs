//! What differs between a layer's world and the present one, other than inside Ruby source.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashSet;

use super::{
    Cause, Selector,
    edits::{self, Edit},
    seeds::Seeds,
};
use crate::{
    map::{
        key::{Kind, Node, SEPARATOR},
        layer::Layer,
        store::Stored,
    },
    parts::translations::STEP,
    path::{self, Globs},
    source::outline::Outline,
    tree::{Change, IGNORED, NOTHING},
};

/// These matter only to a test that is seen to read them.
const INERT: &[&str] = &[
    "**/*.{md,markdown,rdoc,adoc,rst,rbs,rbi}",
    "**/{README,LICENSE,LICENCE,MIT-LICENSE,COPYING,NOTICE,AUTHORS,CONTRIBUTORS,CHANGELOG,CHANGES,HISTORY,NEWS,CODEOWNERS}{,.txt}",
    "{doc,docs,changelog,sorbet,.github,.gitlab,.circleci,.buildkite,.vscode,.idea,.devcontainer}",
    "**/.{gitignore,gitattributes,gitkeep,keep,editorconfig,DS_Store,mailmap,git-blame-ignore-revs,yardopts,document}",
    "**/.{rubocop,standard,reek,codeclimate,gitlab-ci,travis,yamllint,markdownlint,eslint,prettier,stylelint,codespell}*",
];

pub fn is_inert(path: &str) -> bool {
    static GLOBS: LazyLock<Globs> = LazyLock::new(|| Globs::new(INERT).expect("the globs are valid"));
    GLOBS.covers(path)
}

/// The first of `paths` that a recorded glob matches. A glob that cannot be read matches anything.
pub fn first_match<'a>(glob: &str, paths: &[&'a str], with_contents: bool) -> Option<&'a str> {
    let fixed = path::fixed_part(glob);
    let mut near = paths.iter().copied().filter(|path| path.starts_with(fixed.trim_end_matches('/'))).peekable();
    near.peek()?;
    match Globs::new(&[glob]) {
        Ok(globs) => near.find(|path| if with_contents { globs.covers(path) } else { globs.matches(path) }),
        Err(_) => near.next(),
    }
}

/// What the map as a whole knows. A layer from a partial run has seen only some of the files that tests use.
pub struct Knowledge {
    outputs: FxHashSet<String>,
    /// The changed files that something is known to read.
    read: FxHashSet<String>,
}

impl Knowledge {
    pub fn new(layers: &[Stored], changes: &[Vec<Change>], forced: &[(String, Option<Arc<Outline>>)]) -> Self {
        let changed = changes.iter().flatten().map(|change| &change.path).chain(forced.iter().map(|file| &file.0));
        let changed: FxHashSet<&str> = changed.map(String::as_str).filter(|path| !path::is_ruby(path)).collect();
        let (mut read, mut globs) = (FxHashSet::default(), FxHashSet::default());
        for Stored { layer, .. } in layers.iter().filter(|_| !changed.is_empty()) {
            let (mut seen, mut unclaimed) = (Vec::new(), Vec::new());
            for (_, kind, name, _) in layer.numbered_keys() {
                match kind {
                    Kind::File | Kind::Load | Kind::Part => seen.extend(changed.get(file_of(name)).copied()),
                    Kind::Unclaimed => unclaimed.push(name),
                    Kind::Claim | Kind::Files if name != "**" => drop(globs.insert(name)),
                    _ => {}
                }
            }
            read.extend(seen.into_iter().filter(|name| !unclaimed.contains(name)).map(String::from));
        }
        let claimed = |path: &&&str| globs.iter().any(|glob| first_match(glob, &[path], true).is_some());
        read.extend(changed.iter().filter(claimed).map(|&path| path.to_owned()));
        Self { outputs: layers.iter().flat_map(|stored| stored.layer.outputs.iter().cloned()).collect(), read }
    }

    fn is_output(&self, path: &str) -> bool {
        // `mkdir_p` leaves no trace when the folder is there already, but what the test then writes in it does.
        let is_written_in = || self.outputs.iter().any(|output| output.starts_with(path.trim_end_matches(NOTHING)));
        let is_made = || path::folders(path).any(|folder| self.outputs.contains(folder)) || is_written_in();
        (self.outputs.contains(path) && !path::is_ruby(path)) || (path::base_name(path) == NOTHING && is_made())
    }
}

pub fn seeds(selector: &Selector, layer: &Layer, changes: &[Change], knowledge: &Knowledge) -> Vec<(Node, Cause)> {
    let mut seeds = Seeds::new(layer);
    let forced = selector.forced.iter().map(|(name, _)| name.as_str());
    let inputs = changes.iter().filter(|change| !knowledge.is_output(&change.path));
    let counts = |digest: Option<_>| digest.is_some_and(|digest| digest != IGNORED);
    let differing = inputs.clone().filter(|change| counts(change.old) || counts(change.new));
    let differing: Vec<&str> = differing.map(|change| change.path.as_str()).chain(forced).collect();
    let moved: Vec<&str> =
        inputs.filter(|change| change.old.is_none() || change.new.is_none()).map(|change| &*change.path).collect();

    answers(selector, &mut seeds, &differing, &moved, knowledge);
    // It has no outline to judge it by, and an optional `require` leaves no trace of having looked for it.
    for &path in
        moved.iter().filter(|path| path.ends_with(".rb") && !layer.snapshot.has_file(path) && !differing.contains(path))
    {
        if !knowledge.outputs.contains(path) {
            seeds.everything(&format!("{path} was added, and git ignores it").into());
        }
    }
    let edits: Vec<_> = sources(selector, layer, changes).collect();
    edits::apply(selector, &mut seeds, &edits);
    for &path in &differing {
        let is_source = edits.iter().any(|edit| edit.path == path);
        let unread =
            layer.snapshot.digest(path).is_some() && !is_source && !knowledge.read.contains(path) && !is_inert(path);
        if selector.project.config.run_all.covers(path) {
            seeds.everything(&format!("{path} changed, and is listed under run_all").into());
        } else if unread {
            seeds.everything(&format!("{path} changed, and no test was seen to read it").into());
        }
    }
    seeds.found
}

/// The changed files that are Ruby source: by name, or because some process loaded them.
fn sources<'a>(selector: &'a Selector, layer: &'a Layer, changes: &'a [Change]) -> impl Iterator<Item = Edit<'a>> {
    let stored = move |name: &str| selector.catalog().get(&layer.snapshot.digest(name)?);
    let current =
        move |name: &str| selector.catalog().read(selector.project, name, &selector.tree.snapshot.digest(name)?);
    let edit = move |path: &'a str, old| Edit { path, old, new: current(path), recorded: stored(path) };
    let changed = changes
        .iter()
        .map(|change| change.path.as_str())
        .filter(move |name| path::is_ruby(name) || stored(name).is_some());
    let forced = selector.forced.iter().filter(|(name, _)| path::is_ruby(name));
    changed.map(move |name| edit(name, stored(name))).chain(forced.map(move |(name, old)| edit(name, old.clone())))
}

/// Asks each recorded question again.
fn answers(selector: &Selector, seeds: &mut Seeds, differing: &[&str], moved: &[&str], knowledge: &Knowledge) {
    let (layer, now) = (seeds.layer, &selector.tree.snapshot);
    let outputs: FxHashSet<&str> = layer.outputs.iter().map(String::as_str).collect();
    let folders = moved.iter().flat_map(|path| path::folders(path));
    let folders = folders.filter(|folder| layer.snapshot.has_folder(folder) != now.has_folder(folder));
    let entries: Vec<&str> = moved.iter().copied().chain(folders).collect();
    let data: Vec<&str> = moved
        .iter()
        .copied()
        .filter(|path| {
            differing.contains(path) && !path::is_ruby(path) && !is_inert(path) && !knowledge.read.contains(*path)
        })
        .collect();
    let in_new_folder = |folder: &str| outputs.contains(folder) && !layer.snapshot.has_folder(folder);
    let is_output = |name: &str| outputs.contains(name) || path::folders(name).any(in_new_folder);
    let came_or_went = |path: &str| format!("{path} was added or removed");

    for (node, kind, name, id) in layer.numbered_keys() {
        let differs = || selector.observer.answer(selector.project, selector.tree, kind, name) != Some(id);
        let is_input = || !is_output(name) || layer.snapshot.digest(name).is_some();
        let is_forced = || selector.forced.iter().any(|file| file.0 == name);
        let cause = match kind {
            Kind::File => (is_input() && (differs() || is_forced())).then(|| format!("{name} changed")),
            Kind::Entry => (!is_output(name) && differs()).then(|| came_or_went(name)),
            Kind::Part => part_change(selector, layer, name, differing, differs),
            Kind::Folder => {
                let fixed = path::folder(path::fixed_part(name));
                let is_scratch = is_output(fixed) || outputs.iter().any(|output| output.starts_with(fixed));
                (!is_scratch && differs()).then(|| format!("the listing of {name} changed"))
            }
            Kind::Variable => differs().then(|| format!("the environment variable {name} changed")),
            Kind::Listing => first_match(name, &entries, false).map(came_or_went),
            Kind::CodeListing => first_match(name, &data, false).map(came_or_went),
            Kind::Files => first_match(name, differing, true).map(|path| format!("{path} changed")),
            Kind::Tree => {
                differing.first().map(|path| format!("it {name}, which may read any file, and {path} changed"))
            }
            Kind::Always => Some(name.to_owned()),
            _ => None,
        };
        seeds.found.extend(cause.map(|cause| (node, cause.into())));
    }
}

fn file_of(part: &str) -> &str {
    part.split(SEPARATOR).next().unwrap_or(part)
}

/// A file that is as it was need not be taken apart.
fn part_change(
    selector: &Selector,
    layer: &Layer,
    name: &str,
    differing: &[&str],
    differs: impl Fn() -> bool,
) -> Option<String> {
    let (file, part) = name.split_once(SEPARATOR)?;
    let may_differ = layer.snapshot.digest(file).is_none()
        || differing.contains(&file)
        || layer.outputs.iter().any(|output| output == file);
    let changed = selector.forced.iter().any(|forced| forced.0 == file) || (may_differ && differs());
    changed.then(|| {
        if part.is_empty() {
            format!("{file} changed")
        } else {
            format!("{} changed in {file}", part.replace(STEP, "."))
        }
    })
}
