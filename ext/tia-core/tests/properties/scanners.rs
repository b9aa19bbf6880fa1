//! Fuzzing of the scanners for queries, schemas and locale files.

use std::collections::BTreeSet;

use proptest::{prelude::*, sample::Index};
use tia_core::parts::{
    Parts,
    schema::{REST, Schema},
    sql,
};

use crate::seeded::seeded;

const STRUCTURE: &str = r#"\restrict abc
/*!40101 SET NAMES utf8 */; -- Name: posts
CREATE TABLE IF NOT EXISTS public."posts" (id bigint DEFAULT E'\'', `mood` public.mood REFERENCES a.tags(id));
CREATE TYPE public.mood AS ENUM ('up', 'it''s'); COMMENT ON COLUMN public.posts.id IS 'a';
CREATE FUNCTION audit() RETURNS trigger AS $body$ BEGIN INSERT INTO audits VALUES ($1); END; $body$;
CREATE UNIQUE INDEX i ON ONLY posts (id); ALTER TABLE ONLY tags ADD CONSTRAINT fk CHECK (1); /* end */
INSERT INTO "schema_migrations" (version) VALUES ('1');"#;
const SCHEMA: &str = r#"ActiveRecord::Schema[7.2].define(version: 1) do
  create_enum "mood", ["up"]
  create_table "posts", force: :cascade do |t|
    t.enum "mood", enum_type: "mood", default: -> { "now()" }
  end
  add_foreign_key "tags", "posts"
  create_view "recent", sql_definition: "SELECT * FROM posts"
  execute "CREATE TRIGGER t"
end"#;
const LOCALE: &str =
    "en:\n  base: &base\n    a: !!str 1\n    yes: [1, {b: 2}]\n  page:\n    <<: *base\n    ? [a]\n    : |\n      x\n";

/// The sample with a few of its pieces overwritten by others, or by any byte.
fn mangled(sample: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let edit = (any::<Index>(), 0..12usize, any::<Index>(), 0..24usize, prop::option::weighted(0.2, any::<u8>()));
    prop::collection::vec(edit, 1..6).prop_map(move |edits| {
        let mut text = sample.as_bytes().to_vec();
        for (at, cut, from, length, byte) in edits {
            let (at, piece) = (at.index(text.len() + 1), sample.bytes().skip(from.index(sample.len())).take(length));
            text.splice(at..text.len().min(at + cut), piece.chain(byte));
        }
        text
    })
}

/// Asks all that the recorder asks. A part that is named must be there, or its removal would go unseen.
fn question(parts: &Parts) {
    parts.digest("en\u{1f}page\u{1f}a");
    let Parts::Schema(schema) = parts else { return };
    for name in schema.names().chain([REST]) {
        let named = schema.reached(name).chain(schema.neighbours(name)).map(String::as_str);
        assert!(named.chain([name]).all(|other| other == REST || schema.digest(other) != 0));
    }
}

/// Text that looks like the end of a string or a statement, or like the start of a comment.
fn tricky() -> impl Strategy<Value = String> {
    let pieces = ["'", "\\", "\"", "`", ";", "--", "/*", "*/", "$$", "\n", " FROM ", "a", "é"];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..6).prop_map(|pieces| pieces.concat())
}

/// As standard SQL, PostgreSQL's escape syntax and MySQL write a string.
fn quoted(text: &str, style: u8) -> String {
    let escaped = text.replace('\\', "\\\\").replace('\'', "\\'");
    match style {
        0 => format!("'{}'", text.replace('\'', "''")),
        1 => format!("E'{escaped}'"),
        _ => format!("'{escaped}'"),
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn mangled_sql_is_taken_apart(text in mangled(STRUCTURE)) {
        question(&Parts::of("structure.sql", &text));
        sql::each_name(&text, |name, _| assert!(name.is_empty() || text.windows(name.len()).any(|part| part == name)));
    }

    #[test]
    fn a_mangled_schema_is_taken_apart(text in mangled(SCHEMA)) {
        question(&Parts::of("schema.rb", &text));
    }

    #[test]
    fn a_mangled_locale_file_is_taken_apart(text in mangled(LOCALE)) {
        question(&Parts::of("en.yml", &text));
    }

    #[test]
    fn no_string_hides_a_table_of_a_query(one in tricky(), other in tricky(), style in 0..3u8) {
        let (one, other) = (quoted(&one, style), quoted(&other, style));
        let query = format!("SELECT {one} FROM posts WHERE a = {other} AND id IN (SELECT id FROM tags)");
        let mut tables = BTreeSet::new();
        sql::each_name(query.as_bytes(), |name, certain| tables.extend(certain.then(|| name.to_vec())));
        prop_assert!(tables.contains(&b"posts"[..]) && tables.contains(&b"tags"[..]), "{}", query);
    }

    #[test]
    fn a_new_default_changes_just_its_table(old in tricky(), new in tricky(), style in 0..3u8) {
        let differs = old != new;
        let head = if style == 2 { "/*!40101 SET NAMES utf8 */;" } else { "SET a = 1;" };
        let [old, new] = [old, new].map(|text| {
            let sql = format!("{head}\nCREATE TABLE a (n text DEFAULT {});\nCREATE TABLE b (n text);", quoted(&text, style));
            Schema::of_sql(sql.as_bytes())
        });
        prop_assert_eq!(new.names().collect::<Vec<_>>(), ["a", "b"]);
        prop_assert_eq!(["a", "b", REST].map(|name| old.digest(name) != new.digest(name)), [differs, false, false]);
    }
}
