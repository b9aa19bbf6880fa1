//! Code that is compiled from strings.

use rustc_hash::FxHashSet;

use super::{Recorder, Site, links};
use crate::{
    digest,
    map::key::{Key, Kind, Node, SEPARATOR},
    source::outline::OBJECT,
};

/// Ruby 4.0 never frees traced code.
const MAX_TRACED_EVALS: usize = 10_000;
/// Each has nodes of its own.
const MAX_DIFFERENT_EVALS: usize = 20_000;

#[derive(Default)]
pub(super) struct Tables {
    ids: FxHashSet<u64>,
    traced: usize,
    line_traced: usize,
}

impl Recorder {
    /// A string was compiled. `file` is the project file that it claims to be from, `caller` the code that asked,
    /// and `constants` what its bytecode reads. Returns the node for calls into it.
    pub fn eval(&mut self, file: Option<&str>, caller: Option<Site>, constants: &[String], site: Option<Site>) -> Node {
        let template = file.filter(|name| !self.has_outline(name));
        let id = match template {
            Some(_) => 0,
            None => digest::short(format!("{caller:?} {constants:?}").as_bytes()),
        };
        if template.is_none() && !self.evals.ids.contains(&id) {
            if self.evals.ids.len() == MAX_DIFFERENT_EVALS {
                let node = self.graph.node(Kind::Tree, "evaluates too many different strings", 0);
                self.touch(node, site);
                return node;
            }
            self.evals.ids.insert(id);
        }
        let node = self.graph.node(Kind::Eval, file.unwrap_or(""), id);
        // Nothing tells in which module a string is evaluated, but Bundler's files are in none.
        let module = if template.is_some_and(|name| name.ends_with(".gemspec") || name.contains("Gemfile")) {
            OBJECT
        } else {
            ""
        };
        constants.iter().for_each(|path| self.graph.link_to(node, Kind::Lookup, &format!("{module}{SEPARATOR}{path}")));
        if let Some(name) = template {
            let content = self.node(&Key::new(Kind::File, name, 0));
            self.graph.link(node, content);
        } else if let Some(caller) = caller {
            let outline = self.index.outline(caller.file).clone();
            for unit in outline.running_at(caller.line) {
                let author = links::unit_node(&mut self.graph, &self.index, (caller.file, unit));
                self.graph.link(node, author);
            }
        }
        self.touch(node, site);
        node
    }

    /// Past a limit, evaluated code is not traced, and every test depends on it instead.
    pub fn may_trace_eval(&mut self, node: Node) -> bool {
        self.evals.traced += 1;
        if self.evals.traced > MAX_TRACED_EVALS {
            self.graph.link(self.root, node);
        }
        self.evals.traced <= MAX_TRACED_EVALS
    }

    /// Past the same limit, the file tracer must watch all code instead.
    pub fn may_trace_eval_lines(&mut self) -> bool {
        self.evals.line_traced += 1;
        self.evals.line_traced <= MAX_TRACED_EVALS
    }
}
