//! `db/schema.rb` and `db/structure.sql`, by object: a table with its indexes and triggers, a view, a function, a type.

use std::collections::{BTreeMap, BTreeSet};

use super::sql::{self, Dialect, Token};
use crate::{
    digest,
    source::syntax::{self, Shape, Syntax},
};

/// The part that holds whatever belongs to no object.
pub const REST: &str = "";

const OBJECTS: &[&str] = &["table", "view", "function", "procedure", "sequence", "type", "domain", "aggregate"];
const ATTACHMENTS: &[&str] = &["index", "trigger", "policy", "constraint"];
const FILLERS: &[&str] = &["if", "not", "exists", "only"];
/// Running one of these reads or writes the tables that it names.
const ACTIVE: &[&str] = &["view", "function", "procedure", "trigger", "policy", "partition", "inherits"];
const QUERIES: &[&str] = &["select", "insert", "update", "delete", "replace", "call"];

#[derive(Debug, Default)]
struct Object {
    statements: BTreeSet<u64>,
    is_table: bool,
    words: BTreeSet<String>,
    active_words: BTreeSet<String>,
    /// Tables at the other end of a foreign key, in either direction.
    neighbours: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Schema(BTreeMap<String, Object>);

#[derive(Default)]
struct Statement {
    subject: String,
    digest: u64,
    creates_table: bool,
    words: BTreeSet<String>,
    references: Vec<String>,
}

/// Names are compared without their schema and their case.
pub fn plain_name(name: &[u8]) -> String {
    String::from_utf8_lossy(name.rsplit(|&byte| byte == b'.').next().unwrap_or(name)).to_lowercase()
}

fn words(text: &[u8]) -> impl Iterator<Item = String> {
    text.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_' && byte.is_ascii()).map(plain_name)
}

impl Schema {
    pub fn of_sql(source: &[u8]) -> Self {
        // Every dump of MySQL's has such comments.
        let is_mysql = source.split(|&byte| byte == b'\n').any(|line| line.starts_with(b"/*!"));
        let tokens: Vec<_> =
            sql::tokens_in(source, if is_mysql { Dialect::MySql } else { Dialect::Standard }).collect();
        let is_version_list = |tokens: &[Token]| {
            tokens[0].is_any(&["insert"]) && tokens.iter().any(|token| token.is_any(&["schema_migrations"]))
        };
        let statements = tokens.split(|&token| token == Token::Mark(b';'));
        Self::new(statements.filter(|tokens| !tokens.is_empty() && !is_version_list(tokens)).map(sql_statement))
    }

    /// `None` unless the file is one `define` block.
    pub fn of_ruby(source: &[u8]) -> Option<Self> {
        syntax::parse(source, |root, _| {
            let [define] = &root.children[..] else { return None };
            let body = define.child(Shape::Block)?.child(Shape::Statements).map_or(&[][..], |body| &body.children);
            // The receiver holds the version of Rails, which sets column defaults.
            let version = Statement { digest: ruby_statement(define.receiver()?).digest, ..Statement::default() };
            Some(Self::new(body.iter().map(ruby_statement).chain([version])))
        })?
    }

    fn new(statements: impl Iterator<Item = Statement>) -> Self {
        let mut objects = BTreeMap::<String, Object>::new();
        for statement in statements {
            for other in &statement.references {
                let neighbour = objects.entry(other.clone()).or_default();
                neighbour.statements.insert(statement.digest);
                neighbour.neighbours.insert(statement.subject.clone());
            }
            let object = objects.entry(statement.subject).or_default();
            object.statements.insert(statement.digest);
            object.is_table |= statement.creates_table;
            object.neighbours.extend(statement.references);
            if ACTIVE.iter().any(|&word| statement.words.contains(word)) {
                object.active_words.extend(statement.words.iter().cloned());
            }
            object.words.extend(statement.words);
        }
        Self(objects)
    }

    pub fn digest(&self, name: &str) -> u64 {
        let bytes =
            |object: &Object| object.statements.iter().flat_map(|digest| digest.to_le_bytes()).collect::<Vec<_>>();
        self.0.get(name).map_or(0, |object| digest::short(&bytes(object)))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).filter(|&name| name != REST)
    }

    pub fn neighbours(&self, name: &str) -> impl Iterator<Item = &String> {
        self.0.get(name).into_iter().flat_map(|object| &object.neighbours)
    }

    /// The types, sequences and functions that the object's definition names.
    pub fn ingredients(&self, name: &str) -> impl Iterator<Item = &String> {
        let words = self.0.get(name).into_iter().flat_map(|object| &object.words);
        words.filter(|word| !word.is_empty() && self.0.get(*word).is_some_and(|other| !other.is_table))
    }

    /// The objects that a query on this one may reach.
    pub fn reached(&self, name: &str) -> impl Iterator<Item = &String> {
        let words = self.0.get(name).into_iter().flat_map(|object| &object.active_words);
        words.filter(|word| !word.is_empty() && self.0.contains_key(*word)).chain(self.ingredients(name))
    }
}

/// The possibly qualified name that starts these tokens, with its qualifier if it has one.
fn name_at(tokens: &[Token]) -> Vec<String> {
    let tokens = &tokens[tokens.iter().take_while(|token| token.is_any(FILLERS)).count()..];
    let mut path = Vec::new();
    for pair in tokens.chunks(2) {
        let Token::Word(word) = pair[0] else { break };
        path.push(plain_name(word));
        if pair.get(1) != Some(&Token::Mark(b'.')) {
            break;
        }
    }
    path
}

fn sql_statement(tokens: &[Token]) -> Statement {
    let after = |from: usize, keywords: &[&str]| {
        tokens.iter().skip(from).position(|token| token.is_any(keywords)).map(|at| from + at + 1)
    };
    let defines = tokens[0].is_any(&["create", "alter", "drop", "comment"]);
    let kind = after(1, &[OBJECTS, ATTACHMENTS, &["column"]].concat()).filter(|_| defines);
    let subject = kind.and_then(|at| match tokens[at - 1] {
        kind if kind.is_any(OBJECTS) => name_at(&tokens[at..]).pop(),
        kind if kind.is_any(ATTACHMENTS) => name_at(&tokens[after(at, &["on"])?..]).pop(),
        _ => name_at(&tokens[at..]).into_iter().rev().nth(1),
    });
    let mut statement = Statement {
        subject: subject.unwrap_or_default(),
        digest: digest::short(format!("{tokens:?}").as_bytes()),
        creates_table: kind.is_some_and(|at| tokens[0].is_any(&["create"]) && tokens[at - 1].is_any(&["table"])),
        ..Statement::default()
    };
    for (at, token) in tokens.iter().enumerate() {
        if let Token::Word(text) | Token::Text(text) = token {
            statement.words.extend(words(text));
        }
        if token.is_any(&["references"]) {
            statement.references.extend(name_at(&tokens[at + 1..]).pop());
        }
    }
    // A body that is not quoted falls apart at its semicolons, so whatever its later queries name is everyone's.
    if statement.subject == REST && !defines && tokens.iter().any(|token| token.is_any(QUERIES)) {
        statement.words.insert("trigger".into());
    }
    statement
}

fn ruby_statement(call: &Syntax) -> Statement {
    fn read(node: &Syntax, bytes: &mut Vec<u8>, found: &mut BTreeSet<String>) {
        node.write_head(bytes);
        found.extend(words(&node.text).filter(|_| node.shape == Shape::Text));
        node.children.iter().for_each(|child| read(child, bytes, found));
    }
    let (mut statement, mut bytes) = (Statement::default(), Vec::new());
    read(call, &mut bytes, &mut statement.words);
    statement.digest = digest::short(&bytes);
    let names: Vec<_> = call
        .arguments()
        .iter()
        .take_while(|argument| argument.shape == Shape::Text)
        .map(|name| plain_name(&name.text))
        .collect();
    match (call.name(), &names[..]) {
        ("add_foreign_key", [from, to]) => (statement.subject, statement.references) = (from.clone(), vec![to.clone()]),
        (
            "create_table" | "create_virtual_table" | "create_enum" | "add_index" | "add_check_constraint",
            [name, ..],
        ) => {
            (statement.subject, statement.creates_table) = (name.clone(), call.name().ends_with("_table"));
        }
        ("create_view" | "create_function", [name, ..]) => {
            statement.subject = name.clone();
            statement.words.insert("view".into());
        }
        _ => {}
    }
    // Raw SQL and unknown helpers can tie any tables together, so whatever they name is everyone's.
    if statement.subject == REST {
        statement.words.insert("trigger".into());
    }
    statement
}

#[cfg(test)]
mod tests {
    use super::*;

    const SQL: &str = "\\restrict abc\nSET x = 1;\n-- Name: posts\n\
        CREATE TABLE public.posts (id bigint, mood public.mood);\nCREATE TYPE public.mood AS ENUM ('up');\n\
        CREATE TABLE public.audits (id bigint);\nCREATE TABLE public.tags (post_id bigint);\n\
        CREATE FUNCTION public.audit() RETURNS trigger AS $$ BEGIN INSERT INTO audits VALUES (1); END; $$;\n\
        CREATE TRIGGER t AFTER INSERT ON public.posts FOR EACH ROW EXECUTE FUNCTION public.audit();\n\
        ALTER TABLE ONLY public.tags ADD CONSTRAINT fk FOREIGN KEY (post_id) REFERENCES public.posts(id);\n\
        INSERT INTO \"schema_migrations\" (version) VALUES ('1');";

    fn changed(old: &Schema, new: &Schema) -> Vec<String> {
        new.0.keys().filter(|name| old.digest(name) != new.digest(name)).cloned().collect()
    }

    #[test]
    fn a_migration_changes_only_its_table() {
        let edited =
            SQL.replace("abc", "xyz").replace("('1')", "('2'), ('1')") + "CREATE UNIQUE INDEX i ON public.audits (id);";
        assert_eq!(changed(&Schema::of_sql(SQL.as_bytes()), &Schema::of_sql(edited.as_bytes())), ["audits"]);
    }

    #[test]
    fn follows_triggers_types_and_foreign_keys() {
        let schema = Schema::of_sql(SQL.as_bytes());
        assert!(
            schema.reached("posts").any(|name| name == "audit") && schema.reached("audit").any(|name| name == "audits")
        );
        assert!(schema.ingredients("posts").any(|name| name == "mood"));
        assert_eq!(schema.neighbours("posts").collect::<Vec<_>>(), ["tags"]);
    }

    #[test]
    fn reads_schema_rb_without_its_version() {
        let ruby = |version, default| {
            let tables = format!("create_table 'a' do |t| t.integer 'n', default: {default} end; create_table 'b'");
            Schema::of_ruby(format!("ActiveRecord::Schema[7.2].define(version: {version}) do {tables} end").as_bytes())
                .unwrap()
        };
        assert_eq!(changed(&ruby(1, 0), &ruby(2, 1)), ["a"]);
    }

    #[test]
    fn reaches_what_any_statement_of_a_trigger_names() {
        let sql = b"CREATE TABLE posts (n); CREATE TABLE a (n); CREATE TABLE b (n); CREATE TABLE idle (n);\
            CREATE TRIGGER t AFTER INSERT ON posts BEGIN DELETE FROM a; DELETE FROM b; END;";
        let schema = Schema::of_sql(sql);
        let reached: BTreeSet<_> = schema.reached("posts").chain(schema.reached(REST)).collect();
        assert_eq!(reached.into_iter().collect::<Vec<_>>(), ["a", "b", "posts"]);
    }
}
