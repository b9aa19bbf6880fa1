//! What the command line asks of the core. Requests and answers are JSON values.

mod select;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    error::Result,
    path,
    project::Project,
    select::Selector,
    tree::{Tree, observe::Observer},
};

#[derive(Debug, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Request {
    Root,
    Select(select::Options),
    Explain { target: String },
}

pub fn answer(project: &Project, request: Request) -> Result<Value> {
    match request {
        Request::Root => Ok(json!(path::encode(&project.root))),
        Request::Select(options) => with_selector(project, |selector| select::run(project, selector, &options)),
        Request::Explain { target } => with_selector(project, |selector| Ok(json!(selector.explain(&target)?))),
    }
}

fn with_selector<T>(project: &Project, work: impl FnOnce(Selector) -> T) -> T {
    work(Selector::new(project, &Tree::scan(project), &Observer::default()))
}
