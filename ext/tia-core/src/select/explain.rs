//! `tia explain`: why a test runs or is skipped, and who depends on a file.

use std::fmt::Write;

use super::{
    Judged, Selection, Selector,
    selection::{FileState, NEW, RecordAt, TestState},
    tally::{count, duration},
};
use crate::{
    error::{Error, Result},
    map::{
        key::{Key, Kind, SEPARATOR},
        layer::Layer,
    },
    path,
};

const MAX_TESTS: usize = 20;

impl Selector<'_> {
    /// `target` is a test file, a test as `tia select --format ids` prints it, part of a test's name, or any file.
    pub fn explain(mut self, target: &str) -> Result<String> {
        let (mut layers, warnings) = self.judge();
        super::plan::force(self.project, &mut layers, false);
        layers.iter_mut().for_each(Judged::read_titles);
        let selection = Selection::new(self.project, self.tree, &layers, warnings);
        let (written, id) = target.strip_suffix(']').and_then(|rest| rest.split_once('[')).unwrap_or((target, ""));
        let exists = |name: &String| self.project.absolute(name).is_some_and(|path| path.is_file());
        let name =
            self.project.locate(&path::decode(written)).filter(exists).or(Some(written.to_owned()).filter(exists));
        if let Some(name) = name.clone().filter(|name| !selection.files.contains_key(name)) {
            self.forced = vec![(name.clone(), None)];
            return Ok(self.dependents(&name));
        }
        let mut matches = Vec::new();
        for (file, state) in selection.files.iter().filter(|(file, _)| name.as_ref().is_none_or(|name| name == *file)) {
            let wanted = |(own, test): &(&str, Option<&TestState>)| match name {
                Some(_) => {
                    id.is_empty() || *own == id || own.strip_prefix(id).is_some_and(|rest| rest.starts_with(':'))
                }
                None => own.contains(target) || test.is_some_and(|test| title(&layers, test.record).contains(target)),
            };
            matches.extend(state.known().into_iter().filter(wanted).map(|(id, test)| (file, id, test)));
        }
        let mut out = String::new();
        if let Some((name, state)) = name.as_ref().and_then(|name| selection.files.get_key_value(name)) {
            self.listing(&mut out, name, state, &layers);
        }
        if matches.is_empty() && out.is_empty() && (name.is_none() || !id.is_empty()) {
            return Err(Error::Message(format!("no file or recorded test matches {target}")));
        }
        matches.sort_by_key(|(_, _, test)| test.is_some_and(|test| test.reason.is_none()));
        for (file, id, test) in matches.iter().take(MAX_TESTS) {
            let _ = writeln!(out, "{file}[{id}] {}", test.map_or("", |test| title(&layers, test.record)));
            self.verdict(&mut out, *test, &layers);
        }
        if matches.len() > MAX_TESTS {
            let _ = writeln!(out, "... and {}; name one to see it", count(matches.len() - MAX_TESTS, "more test"));
        }
        Ok(out)
    }

    fn listing(&self, out: &mut String, name: &str, state: &FileState, layers: &[Judged]) {
        if let Some(cause) = &state.unlisted {
            let _ = writeln!(out, "{name}\n  is loaded because {cause}");
            state.listing.inspect(|&record| self.chain(out, layers, record));
        } else if state.listed.is_empty() {
            let _ = writeln!(out, "{name}\n  has no tests");
        }
    }

    fn verdict(&self, out: &mut String, test: Option<&TestState>, layers: &[Judged]) {
        let Some(test) = test else { return out.push_str(&format!("  runs because {NEW}\n")) };
        if let Some(reason) = &test.reason {
            let _ = writeln!(out, "  runs because {reason}");
            if layers[test.record.0].cause(test.record.1) == Some(reason) {
                self.chain(out, layers, test.record);
            }
            return;
        }
        let head = &layers[test.record.0].stored.layer.head;
        let time =
            jiff::Timestamp::from_millisecond(head.time as i64).unwrap_or_default().strftime("%Y-%m-%d %H:%M UTC");
        let commit = head.commit.get(..10).map_or(String::new(), |commit| format!(" at commit {commit}"));
        let _ = writeln!(out, "  is skipped: it passed with these inputs on {time}{commit}, in run {}", head.run);
    }

    fn chain(&self, out: &mut String, layers: &[Judged], (layer, record): RecordAt) {
        let judged = &layers[layer];
        let nodes = judged.hits.get(record).copied().flatten().map(|node| judged.taint.chain(node)).unwrap_or_default();
        let steps =
            nodes.into_iter().filter_map(|node| self.describe(&judged.stored.layer, judged.stored.layer.key(node)));
        for (depth, step) in steps.enumerate() {
            let _ = writeln!(out, "    {} {step}", if depth == 0 { "it depends on" } else { "which depends on" });
        }
    }

    /// `None` for a node that only joins others.
    fn describe(&self, layer: &Layer, Key { kind, name, id }: Key) -> Option<String> {
        let unit = |number: u64| {
            let outline = layer.snapshot.digest(&name).and_then(|digest| self.catalog().get(&digest));
            let unit = outline.as_ref().and_then(|outline| Some((outline, outline.units.get(number as u32 as usize)?)));
            unit.map_or(format!("code in {name}"), |(outline, unit)| {
                format!("{} ({name}:{})", outline.label(unit), unit.line)
            })
        };
        let (first, second) = name.split_once(SEPARATOR).unwrap_or((&name, ""));
        Some(match kind {
            Kind::Boot => "boot, as every test does".into(),
            Kind::Load => format!("the loading of {name}"),
            Kind::TopLevel => format!("the top level of {name}"),
            Kind::Work => name,
            Kind::Child => "a child process".into(),
            Kind::Eval if name.is_empty() => "evaluated code".into(),
            Kind::Eval => format!("code compiled from {name}"),
            Kind::Memo => format!("a result kept by {}", unit(id)),
            Kind::Unit | Kind::Header => unit(id),
            Kind::Writer => "a write made at load".into(),
            Kind::Source => format!("all code in {name}"),
            Kind::State => format!("the class-level state of {name}"),
            Kind::Body => format!("the body of {name}"),
            Kind::Instance => format!("an object that is a {name}"),
            Kind::Heirs => format!("the descendants of {name}"),
            Kind::Constant => format!("the constant {name}"),
            Kind::Name => format!("which constants are named {name}"),
            Kind::Constants => format!("the list of constants in {name}"),
            Kind::Global | Kind::Variable => format!("the variable {name}"),
            Kind::Read if !second.is_empty() => format!("a read by {second}"),
            Kind::File => format!("the file {first}"),
            Kind::Entry => format!("whether {name} exists"),
            Kind::Listing | Kind::CodeListing => format!("the listing of {name}"),
            Kind::Files => format!("the files {name}"),
            Kind::Tree => "every file".into(),
            _ => return None,
        })
    }

    /// Judges the map as if all of the file were new to it.
    fn dependents(&self, name: &str) -> String {
        let (layers, _) = self.judge();
        let selection = Selection::new(self.project, self.tree, &layers, Vec::new());
        let unforced = Selector::new(self.project, self.tree, self.observer).select();
        let mut rows = Vec::new();
        for (file, state) in &selection.files {
            let depends = |(id, test): (&str, Option<&TestState>)| {
                let test = test.filter(|test| test.reason.is_some())?;
                let new = unforced.test(file, id).is_some_and(|before| before.reason.is_none());
                (new || layers[test.record.0].cause(test.record.1).is_some_and(|cause| cause.contains(name)))
                    .then_some(test.micros)
            };
            let times: Vec<u64> = state.known().into_iter().filter_map(depends).collect();
            if !times.is_empty() {
                rows.push((times.iter().sum::<u64>(), times.len(), file));
            }
        }
        if rows.is_empty() {
            return format!("No recorded test depends on {name}\n");
        }
        rows.sort_by(|a, b| b.0.cmp(&a.0).then(a.2.cmp(b.2)));
        let (micros, tests) = rows.iter().fold((0, 0), |sum, row| (sum.0 + row.0, sum.1 + row.1));
        let mut out = format!("An edit to {name} can select up to {} ({})\n", count(tests, "test"), duration(micros));
        for (micros, tests, file) in rows {
            let _ = writeln!(out, "  {file}: {} ({})", count(tests, "test"), duration(micros));
        }
        out
    }
}

pub fn title(layers: &[Judged], (layer, record): RecordAt) -> &str {
    layers[layer].stored.layer.titles.get(record).map_or("", String::as_str)
}
