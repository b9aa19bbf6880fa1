//! Notes what the process sees of methods without calling them.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::{
    Recorder, Site,
    code::{Ancestry, is_core},
};
use crate::{
    map::{
        key::{Kind, Node},
        sighting::{Sighting, list_name},
    },
    source::members::matcher_id,
};

/// A suite that makes symbols of its data has no end of names.
const MAX_SIGHTINGS: usize = 100_000;
/// How far the argument of `defined?` is followed.
const MAX_ARGUMENT_BYTES: usize = 400;

#[derive(Default)]
pub(super) struct Tables {
    codes: FxHashSet<u32>,
}

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_?!=".contains(byte)
}

impl Recorder {
    pub fn sight(&mut self, sighting: Sighting) {
        self.sight_code(sighting.code());
        self.report_promptly();
    }

    /// For sightings that come in bulk, ahead of an event with which a child reports them.
    pub(super) fn sight_code(&mut self, code: u32) {
        let code = if self.sightings.codes.len() < MAX_SIGHTINGS { code } else { Sighting::Blind.code() };
        if self.sightings.codes.insert(code) {
            self.graph.layer.sightings.push(code);
        }
    }

    /// A symbol was made or an error raised, which is the only trace that the lookup of an unknown name leaves.
    pub fn sight_symbol(&mut self, name: &str) {
        if name.as_bytes().iter().all(is_in_name) {
            self.sight(Sighting::Name(name));
        }
    }

    /// An ancestor of some class of the project has this method. A plain `def` is left to the outlines.
    pub fn sight_definition(&mut self, owner: Option<&str>, name: &str, singleton: bool) {
        if !owner.is_some_and(|owner| !is_core(owner) && self.index.has_def(owner, name, singleton)) {
            self.sight_code(Sighting::Name(name).code());
        }
    }

    /// A list may be kept, but whoever uses it then uses the class that was asked. Without such a class, a new method
    /// must count for all that use its module. A load of the project's at `site` may hand the list to anyone.
    pub fn sight_listing(&mut self, ancestry: &Ancestry, asked: Option<&str>, private: bool, site: Option<Site>) {
        let asked = asked.filter(|name| self.index.defines(name) && !is_core(name));
        let part =
            asked.map(|name| self.graph.node(if ancestry.singleton { Kind::State } else { Kind::Body }, name, 0));
        let classes = ancestry.classes.iter().map(|&module| (module, ancestry.singleton));
        let modules = classes.chain(ancestry.mixins.iter().map(|&module| (module, false)));
        for (module, singleton) in modules.filter(|entry| self.index.defines(entry.0)).collect::<Vec<_>>() {
            let list = self.graph.node(Kind::Work, &list_name(module, singleton, private), 0);
            site.into_iter().for_each(|site| self.touch(list, Some(site)));
            match part {
                Some(part) => self.graph.link(part, list),
                None => self.sight_code(Sighting::Listed { module, singleton, private }.code()),
            }
        }
        self.report_promptly();
    }

    pub fn sight_file(&mut self, path: &Path) {
        if path.extension().is_none_or(|extension| extension != "so" && extension != "bundle") {
            self.sight_source(&std::fs::read(path).unwrap_or_default());
        }
    }

    /// `defined?(object.name)` is the one lookup that leaves no trace in the VM, so it is found in the source.
    pub fn sight_source(&mut self, source: &[u8]) {
        for start in memchr::memmem::find_iter(source, b"defined?") {
            let argument = argument(&source[start + b"defined?".len()..]);
            for called in argument.split(|byte| b".:".contains(byte)).skip(1).map(<[u8]>::trim_ascii_start) {
                let name = called.split(|byte| !is_in_name(byte) || *byte == b'=').next().unwrap_or_default();
                let Ok(name) = str::from_utf8(name) else { continue };
                [name, &format!("{name}=")].into_iter().for_each(|name| self.sight_code(Sighting::Name(name).code()));
            }
        }
    }

    /// Evaluated code defines these methods. If one is a matcher, returns the node for calls into it, which an edit
    /// to its pattern reaches without changing the class.
    pub fn matcher_calls(&mut self, file: &str, methods: &[String], code: Node) -> Option<Node> {
        let outline = self.index.outline(self.index.file(file)?);
        let name = methods.iter().find(|name| outline.has_matcher(name))?;
        let calls = self.graph.node(Kind::Eval, file, matcher_id(name));
        self.graph.link(calls, code);
        Some(calls)
    }
}

/// The text up to the parenthesis that closes the first, or else to the end of a line on which none is open.
fn argument(text: &[u8]) -> &[u8] {
    let (text, mut depth) = (&text[..text.len().min(MAX_ARGUMENT_BYTES)], 0);
    let last = if text.starts_with(b"(") { b')' } else { b'\n' };
    let ends = |&byte: &u8| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth <= 0 && byte == last
    };
    &text[..text.iter().position(ends).unwrap_or(text.len())]
}
