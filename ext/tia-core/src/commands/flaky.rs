//! `tia flaky`.

use serde_json::{Value, json};

use crate::{
    error::Result,
    project::Project,
    select::{Judged, Selection},
};

pub fn answer(project: &Project, command: &str, _request: &Value) -> Option<Result<Value>> {
    match command {
        "flaky" => Some(Ok(with_selection(
            project,
            |selection, layers| json!({ "tests": selection.flaky(layers), "warnings": selection.warnings }),
        ))),
        _ => None,
    }
}

fn with_selection<T>(project: &Project, work: impl FnOnce(&Selection, &[Judged]) -> T) -> T {
    super::with_selector(project, |selector| {
        let (mut layers, warnings) = selector.judge();
        layers.iter_mut().for_each(Judged::read_titles);
        work(&Selection::new(project, selector.tree(), &layers, warnings), &layers)
    })
}
