//! `tia flaky`.
//!
//! The caller starts the processes. It asks for a step until it gets a report; each time the [`inquiry`] starts
//! afresh, and goes as far as the [`log`]s in its folder allow.

mod diagnosis;
mod inquiry;
mod log;
mod rate;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    error::Result,
    project::Project,
    select::{Judged, Selection},
};

pub fn answer(project: &Project, command: &str, request: &Value) -> Option<Result<Value>> {
    match command {
        "flaky" => Some(Ok(with_selection(
            project,
            |selection, layers| json!({ "tests": selection.flaky(layers), "warnings": selection.warnings }),
        ))),
        "flaky_step" => Some(step(project, request)),
        _ => None,
    }
}

fn step(project: &Project, request: &Value) -> Result<Value> {
    Ok(serde_json::to_value(inquiry::Inquiry::deserialize(request)?.step(project)?)?)
}

fn with_selection<T>(project: &Project, work: impl FnOnce(&Selection, &[Judged]) -> T) -> T {
    super::with_selector(project, |selector| {
        let (mut layers, warnings) = selector.judge();
        layers.iter_mut().for_each(Judged::read_titles);
        work(&Selection::new(project, selector.tree(), &layers, warnings), &layers)
    })
}
