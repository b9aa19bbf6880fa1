//! The part of `Tia::Native` that `lib/tia/integrations` calls.

use magnus::{Error, RArray, RModule, Value, function, prelude::*};

use crate::{session, values, vm::Object};

pub fn define(native: RModule) -> Result<(), Error> {
    native.define_singleton_method("follow_schema", function!(follow_schema, 2))?;
    native.define_singleton_method("query", function!(query, 2))?;
    native.define_singleton_method("model", function!(model, 2))?;
    native.define_singleton_method("columns_of", function!(columns_of, 1))?;
    native.define_singleton_method("fill", function!(fill, 2))?;
    native.define_singleton_method("follow_translations", function!(follow_translations, 1))?;
    native.define_singleton_method("translate", function!(translate, 1))
}

fn text(value: Value) -> String {
    values::text(value).unwrap_or_default()
}

fn follow_schema(paths: RArray, migrations: Value) {
    let (paths, migrations) = (paths.into_iter().map(text).collect::<Vec<_>>(), text(migrations));
    session::with(|session| session.recorder.follow_schema(&paths, &migrations));
}

fn query(sql: Value, about_schema: bool) {
    session::on_event(|session| {
        let site = session.site();
        let Some(sql) = Object::of(sql).bytes() else { return };
        if about_schema { session.recorder.inspect_schema(sql, site) } else { session.recorder.query(sql, site) }
    });
}

fn model(class: Value, table: Value) {
    let table = text(table);
    session::with(|session| Object::of(class).module_name().inspect(|class| session.recorder.model(class, &table)));
}

fn columns_of(table: Value) {
    session::on_event(|session| {
        if let (site, Some(table)) = (session.site(), Object::of(table).bytes()) {
            session.recorder.read_columns(table, site);
        }
    });
}

fn fill(table: Value, work: Value) {
    let (table, work) = (text(table), text(work));
    session::with(|session| session.recorder.fill(&table, &work));
}

fn follow_translations(path: Value) -> bool {
    values::path(path).and_then(|path| session::with(|session| session.recorder.follow_translations(&path)))
        == Some(true)
}

/// Keys are symbols, or now and then numbers or booleans.
fn translate(keys: RArray) {
    let path = keys.into_iter().map(|key| values::text(key).unwrap_or_else(|| key.to_string())).collect();
    session::on_event(|session| {
        let site = session.site();
        session.recorder.translate(path, site);
    });
}
