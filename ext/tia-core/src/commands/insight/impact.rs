//! How much of the suite hangs on each file, reader, variable and program.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::reach::{Load, Probe, Reach};
use crate::{
    map::{
        key::{Kind, SEPARATOR},
        layer::Layer,
    },
    parallel,
    path::Globs,
    select::{Judged, Selection, selection::RecordAt},
    source::{catalog::Catalog, outline::Role},
    tree::Snapshot,
};

/// A change that could be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Subject<'a> {
    /// To anything at all.
    AnyFile,
    /// To a file, wherever in it.
    Bytes(&'a str),
    /// To all of a file.
    Whole(&'a str),
    /// To the body of one method.
    Method(&'a str, u64),
    Reader(&'a str),
    Variable(&'a str),
    Tree(&'a str),
    Always(&'a str),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FileImpact {
    /// What changing all of it would select.
    pub whole: Load,
    /// The mean time that changing one method's body would select; `None` if it has no methods.
    pub method_micros: Option<u64>,
}

/// Tests that share a reason to run, whatever their code.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub load: Load,
    pub records: Vec<RecordAt>,
}

#[derive(Debug, Default)]
pub struct Impact {
    /// The number of tests that have a record.
    pub tests: u64,
    /// What any edit selects. It is part of each file's figures.
    pub any_file: Load,
    /// The files that some test depends on by name.
    pub files: BTreeMap<String, FileImpact>,
    /// By the method that read.
    pub readers: BTreeMap<String, Load>,
    pub variables: BTreeMap<String, Load>,
    /// The tests that any edit selects, by reason.
    pub tree: BTreeMap<String, Group>,
    /// The tests that are never skipped, by reason.
    pub always: BTreeMap<String, Group>,
}

impl Impact {
    /// Each test counts once, by the record that the selection rests on.
    pub fn new(layers: &[Judged], selection: &Selection, now: &Snapshot, catalog: &Catalog) -> Self {
        let mut tests = vec![Vec::new(); layers.len()];
        for test in selection.files.values().flat_map(|file| file.known()).filter_map(|(_, test)| test) {
            tests[test.record.0].push((test.record.1, test.micros));
        }
        let mut impact = Self { tests: tests.iter().map(|tests| tests.len() as u64).sum(), ..Self::default() };
        let sweep = |(number, mut tests): (usize, Vec<_>)| {
            tests.sort_unstable();
            tests.dedup();
            let probes = Probes::new(&layers[number].stored.layer, now, catalog);
            Some((number, probes.subjects, probes.methods, probes.reach.sweep(&tests)?))
        };
        let swept: Vec<_> = parallel::run(|| {
            tests.into_par_iter().enumerate().filter(|(_, tests)| !tests.is_empty()).filter_map(sweep).collect()
        });

        let mut any_file = Load::default();
        // The part of `any_file` that is already in a file's figure, from the layers that name the file.
        let mut counted = FxHashMap::<&str, Load>::default();
        let mut means = FxHashMap::<&str, (f64, bool)>::default();
        for (number, subjects, methods, mut reached) in swept {
            let load_of = |subject| subjects.get(&subject).map_or(Load::default(), |&probe| reached[probe].load);
            let floor = load_of(Subject::AnyFile);
            any_file += floor;
            for (&subject, &probe) in &subjects {
                let load = reached[probe].load;
                match subject {
                    Subject::Whole(file) => {
                        entry(&mut impact.files, file).whole += load;
                        *counted.entry(file).or_default() += floor;
                        let mean = means.entry(file).or_default();
                        mean.0 += load_of(Subject::Bytes(file)).micros.saturating_sub(floor.micros) as f64;
                        mean.1 |= methods.get(file).is_some_and(|methods| !methods.is_empty());
                    }
                    Subject::Method(file, _) => {
                        let own = load.micros.saturating_sub(load_of(Subject::Bytes(file)).micros);
                        means.entry(file).or_default().0 += own as f64 / methods[file].len() as f64;
                    }
                    Subject::Reader(name) => *entry(&mut impact.readers, name) += load,
                    Subject::Variable(name) => *entry(&mut impact.variables, name) += load,
                    _ => {}
                }
            }
            for (subject, probe) in subjects {
                let group = match subject {
                    Subject::Tree(why) if reached[probe].load.tests > 0 => entry(&mut impact.tree, why),
                    Subject::Always(why) if reached[probe].load.tests > 0 => entry(&mut impact.always, why),
                    _ => continue,
                };
                group.load += reached[probe].load;
                group.records.extend(reached[probe].records.take().into_iter().flatten().map(|at| (number, at)));
            }
        }
        for (name, file) in &mut impact.files {
            let (counted, (mean, has_methods)) = (counted[name.as_str()], means[name.as_str()]);
            file.whole += Load { tests: any_file.tests - counted.tests, micros: any_file.micros - counted.micros };
            file.method_micros = has_methods.then(|| any_file.micros.saturating_add(mean as u64));
        }
        Self { any_file, ..impact }
    }
}

fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    map.entry(name.to_owned()).or_default()
}

/// The method in a frame's label, as `ignore_reads_by` names it.
pub fn reader_of(key_name: &str) -> Option<(&str, &str)> {
    let (file, label) = key_name.split_once(SEPARATOR)?;
    let method = label.rsplit_once(" in ").map_or(label, |(_, method)| method);
    (!method.is_empty() && !method.starts_with('<')).then_some((file, method))
}

/// The files of a snapshot that a recorded glob covers.
pub fn covered<'a>(glob: &str, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a str> + use<'a> {
    let fixed = glob[..glob.find(['*', '?', '[', '{', '\\']).unwrap_or(glob.len())].trim_end_matches('/');
    let rest = &snapshot.0[snapshot.0.partition_point(|entry| entry.0.as_str() < fixed)..];
    let near = &rest[..rest.partition_point(|entry| entry.0.starts_with(fixed))];
    let globs = Globs::new(&[glob]).ok();
    near.iter().map(|entry| entry.0.as_str()).filter(move |path| globs.as_ref().is_none_or(|globs| globs.covers(path)))
}

/// The subjects of one layer, each tied to the nodes that it would change.
struct Probes<'a> {
    reach: Reach<'a>,
    subjects: FxHashMap<Subject<'a>, Probe>,
    /// For each file, the numbers of the units that are methods.
    methods: FxHashMap<&'a str, FxHashSet<u64>>,
}

impl<'a> Probes<'a> {
    fn new(layer: &'a Layer, now: &'a Snapshot, catalog: &Catalog) -> Self {
        let mut probes =
            Self { reach: Reach::new(layer), subjects: FxHashMap::default(), methods: FxHashMap::default() };
        let methods_of = |file: &str| {
            let outline = layer.snapshot.digest(file).and_then(|digest| catalog.get(&digest));
            let units = outline.iter().flat_map(|outline| outline.numbered());
            units.filter(|(_, unit)| matches!(unit.role, Role::Method(_))).map(|(number, _)| number.into()).collect()
        };
        for (node, kind, name, id) in layer.numbered_keys() {
            let subjects = match kind {
                Kind::Unit if probes.methods.entry(name).or_insert_with(|| methods_of(name)).contains(&id) => {
                    vec![Subject::Method(name, id)]
                }
                Kind::Unit | Kind::Header | Kind::Load => vec![Subject::Whole(name)],
                Kind::File | Kind::Source => vec![Subject::Bytes(name)],
                Kind::Part => vec![Subject::Whole(name.split(SEPARATOR).next().unwrap_or(name))],
                Kind::Files if name == "**" => vec![Subject::AnyFile],
                Kind::Files => covered(name, now).map(Subject::Bytes).collect(),
                Kind::Read => reader_of(name).map(|(_, method)| Subject::Reader(method)).into_iter().collect(),
                Kind::Variable => vec![Subject::Variable(name)],
                Kind::Tree => vec![Subject::Tree(name), Subject::AnyFile],
                Kind::Always => vec![Subject::Always(name)],
                _ => continue,
            };
            for subject in subjects {
                let probe = probes.of(subject);
                probes.reach.seed(probe, node);
            }
        }
        probes
    }

    fn of(&mut self, subject: Subject<'a>) -> Probe {
        if let Some(&probe) = self.subjects.get(&subject) {
            return probe;
        }
        let probe = self.reach.probe(matches!(subject, Subject::Tree(_) | Subject::Always(_)));
        self.subjects.insert(subject, probe);
        let (part, file) = match subject {
            Subject::Bytes(file) => (Subject::AnyFile, file),
            Subject::Method(file, _) | Subject::Whole(file) => (Subject::Bytes(file), file),
            _ => return probe,
        };
        let (part, whole) = (self.of(part), self.of(Subject::Whole(file)));
        self.reach.include(probe, part);
        self.reach.include(whole, probe);
        probe
    }
}
