//! Tables and translations, which Rails loads all at once and tests use one by one.

use std::{path::Path, sync::Arc};

use rustc_hash::FxHashMap;

use super::{Recorder, Site};
use crate::{
    map::key::{Key, Kind, Node, SEPARATOR},
    parts::{
        Parts,
        schema::{self, REST, Schema},
        sql::{self, Token},
        translations::{LOCALES, STEP},
    },
};

/// These shape the database and read no rows.
const DEFINITIONS: &[&str] = &["create", "drop", "pragma"];
const TRANSLATIONS: &str = "the translations";

#[derive(Default)]
pub(super) struct Tables {
    schemas: Vec<(String, Arc<Parts>)>,
    /// Every known table, with its node once a query has named it.
    tables: FxHashMap<Vec<u8>, Option<Node>>,
    /// The work of each set of fixtures, with the tables that it filled.
    fixtures: FxHashMap<Node, Vec<String>>,
    locale_files: Vec<(String, Arc<Parts>)>,
    translations: FxHashMap<Vec<String>, Node>,
}

impl Tables {
    /// Reading or loading a schema is no dependency: its tables are.
    pub fn is_schema(&self, name: &str) -> bool {
        self.schemas.iter().any(|schema| schema.0 == name)
    }
}

fn schema_of(parts: &Parts) -> Option<&Schema> {
    if let Parts::Schema(schema) = parts { Some(schema) } else { None }
}

impl Recorder {
    fn work(&mut self, name: &str) -> Node {
        self.graph.node(Kind::Work, name, 0)
    }

    fn link_part(&mut self, from: Node, file: &str, parts: &Parts, part: &str) {
        let node = self.graph.node(Kind::Part, &format!("{file}{SEPARATOR}{part}"), parts.digest(part));
        self.graph.link(from, node);
    }

    /// Takes the files that may hold the schema. Without one under version control, the migrations are the schema.
    pub fn follow_schema(&mut self, paths: &[String], migrations: &str) {
        let names: Vec<_> = paths.iter().filter_map(|path| self.input_name(Path::new(path))).collect();
        if names.iter().all(|name| self.tree.snapshot.digest(name).is_none()) {
            let folder = self.input_name(Path::new(migrations));
            folder.inspect(|folder| self.graph.link_to(self.root, Kind::Files, folder));
        }
        for name in names {
            let parts = self.observer.parts(&self.project, &name);
            self.link_part(self.root, &name, &parts, REST);
            let objects = schema_of(&parts).into_iter().flat_map(Schema::names);
            self.rails.tables.extend(objects.map(|object| (object.into(), None)));
            self.rails.schemas.push((name, parts));
        }
        for (_, parts) in self.rails.schemas.clone() {
            for object in schema_of(&parts).into_iter().flat_map(|schema| schema.reached(REST)) {
                let table = self.table(object);
                self.graph.link(self.root, table);
            }
        }
    }

    /// What a model knows of its table with no query: the columns.
    fn definition(&mut self, table: &str) -> Node {
        let known = self.graph.layer.keys.len();
        let node = self.work(&format!("the definition of {table}"));
        for (file, parts) in self.rails.schemas.clone().into_iter().filter(|_| node as usize >= known) {
            self.link_part(node, &file, &parts, table);
            for ingredient in schema_of(&parts).into_iter().flat_map(|schema| schema.ingredients(table)) {
                let inner = self.definition(ingredient);
                self.graph.link(node, inner);
            }
        }
        node
    }

    fn rows(&mut self, table: &str) -> Node {
        self.work(&format!("the rows of {table}"))
    }

    fn table(&mut self, table: &str) -> Node {
        if let Some(&Some(node)) = self.rails.tables.get(table.as_bytes()) {
            return node;
        }
        let node = self.work(&format!("the table {table}"));
        self.rails.tables.insert(table.into(), Some(node));
        let mut inner = vec![self.definition(table), self.rows(table)];
        for (_, parts) in self.rails.schemas.clone() {
            let Some(schema) = schema_of(&parts) else { continue };
            inner.extend(schema.neighbours(table).map(|other| self.rows(other)));
            inner.extend(schema.reached(table).map(|other| self.table(other)));
        }
        inner.into_iter().for_each(|inner| self.graph.link(node, inner));
        node
    }

    pub fn query(&mut self, query: &[u8], site: Option<Site>) {
        if sql::tokens(query).next().is_some_and(|verb| verb.is_any(DEFINITIONS) && !self.is_in_test_itself()) {
            return;
        }
        let mut lower = Vec::new();
        sql::each_name(query, |name, certain| {
            lower.clear();
            lower.extend(name.iter().map(u8::to_ascii_lowercase));
            let node = match self.rails.tables.get(&lower) {
                Some(&Some(node)) => node,
                None if !certain => return,
                _ => self.table(&schema::plain_name(name)),
            };
            self.touch(node, site);
        });
    }

    /// A query about tables rather than their rows. Rails makes these for whichever model comes first, so they count
    /// only in a test.
    pub fn inspect_schema(&mut self, query: &[u8], site: Option<Site>) {
        for token in sql::tokens(query).filter(|_| site.is_none()) {
            let (Token::Word(name) | Token::Text(name)) = token else { continue };
            let table = schema::plain_name(name).replace('"', "");
            if self.is_in_test_itself() && self.rails.tables.contains_key(table.as_bytes()) {
                let definition = self.definition(&table);
                self.touch(definition, None);
            }
        }
    }

    /// A query on a table is shaped by its models, and a model by its table's columns.
    pub fn model(&mut self, class: &str, table: &str) {
        let table = schema::plain_name(table.as_bytes());
        let definition = self.definition(&table);
        self.rails.tables.entry(table.clone().into_bytes()).or_default();
        if self.index.defines(class) {
            let (queried, body) = (self.work(&format!("the table {table}")), self.graph.node(Kind::Body, class, 0));
            self.graph.link_to(queried, Kind::Named, class);
            self.graph.link(body, definition);
        } else {
            // No event shows who uses a gem's model.
            self.graph.link(self.root, definition);
        }
    }

    /// Code asked for a model's columns. A test gets them through the model's body; work done once does not.
    pub fn read_columns(&mut self, table: &[u8], site: Option<Site>) {
        if site.is_some() || !self.is_in_test_itself() {
            let definition = self.definition(&schema::plain_name(table));
            self.touch(definition, site);
        }
    }

    /// Says that the work of this name filled the table.
    pub fn fill(&mut self, table: &str, work: &str) {
        let table = schema::plain_name(table.as_bytes());
        let (rows, work) = (self.rows(&table), self.work(work));
        let definition = self.definition(&table);
        self.graph.link(rows, work);
        self.graph.link(work, definition);
        self.rails.fixtures.entry(work).or_default().push(table.clone());
        self.rails.tables.entry(table.into_bytes()).or_default();
    }

    /// A broken fixture fails every test. If no test depends on it, it must count as a file that nobody reads.
    pub(super) fn disown_unused_fixtures(&mut self) {
        let is_used = |tables: &Vec<String>| {
            tables.iter().any(|table| matches!(self.rails.tables.get(table.as_bytes()), Some(Some(_))))
        };
        let unused: Vec<_> =
            self.rails.fixtures.iter().filter(|(_, tables)| !is_used(tables)).map(|(&work, _)| work).collect();
        let reads = self
            .graph
            .layer
            .edges
            .iter()
            .filter(|edge| unused.contains(&edge.0))
            .map(|edge| self.graph.layer.key(edge.1));
        for read in reads.filter(|key| key.kind == Kind::Read).collect::<Vec<_>>() {
            self.graph.node(Kind::Unclaimed, read.name.split(SEPARATOR).next().unwrap_or(""), 0);
        }
    }

    /// Takes a locale file that has been loaded. Returns whether it is followed by key, or needs no following.
    pub fn follow_translations(&mut self, path: &Path) -> bool {
        let Some(name) = self.input_name(path) else { return true };
        if !name.ends_with(".yml") && !name.ends_with(".yaml") {
            return false;
        }
        if !self.rails.locale_files.iter().any(|file| file.0 == name) {
            let parts = self.observer.parts(&self.project, &name);
            let (locales, all) = (self.work("the list of locales"), self.work(TRANSLATIONS));
            self.link_part(locales, &name, &parts, LOCALES);
            self.link(&self.graph.layer.key(all), &Key::new(Kind::File, name.as_str(), 0));
            self.graph.link(self.root, locales);
            for (path, node) in self.rails.translations.clone() {
                self.link_translation(node, &path, &name, &parts);
            }
            self.rails.locale_files.push((name, parts));
        }
        true
    }

    /// `path` starts with the locale. An empty one stands for all translations.
    pub fn translate(&mut self, path: Vec<String>, site: Option<Site>) {
        let node = match self.rails.translations.get(&path) {
            Some(&node) => node,
            None if path.is_empty() => self.work(TRANSLATIONS),
            None => {
                let node = self.work(&format!("the translation {}", path.join(".")));
                for (file, parts) in self.rails.locale_files.clone() {
                    self.link_translation(node, &path, &file, &parts);
                }
                *self.rails.translations.entry(path).or_insert(node)
            }
        };
        self.touch(node, site);
    }

    fn link_translation(&mut self, node: Node, path: &[String], file: &str, parts: &Parts) {
        match parts {
            // The list of locales answers for a file that lacks this one.
            Parts::Translations(root) if root.digest(&path[0]) == 0 => {}
            Parts::Translations(root) => self.link_part(node, file, parts, &root.deciding_part(path)),
            _ => self.link_part(node, file, parts, &path[..1].join(STEP)),
        }
    }
}
