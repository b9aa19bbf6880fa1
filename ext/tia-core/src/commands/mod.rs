//! What the command line asks of the core. Requests and answers are JSON values; `command` names the request.

mod flaky;
mod insight;
mod select;
mod sharing;

use serde_json::{Value, json};

use crate::{
    error::{Error, Result},
    path,
    project::Project,
    select::Selector,
    tree::{Tree, observe::Observer},
};

/// Answers the requests that it knows, by name.
type Group = fn(&Project, &str, &Value) -> Option<Result<Value>>;

const GROUPS: &[Group] = &[basics, select::answer, sharing::answer, insight::answer, flaky::answer];

pub fn answer(project: &Project, request: &Value) -> Result<Value> {
    let command = request["command"].as_str().unwrap_or_default();
    let answer = GROUPS.iter().find_map(|group| group(project, command, request));
    answer.unwrap_or_else(|| Err(Error::Message(format!("unknown request: {command}"))))
}

fn basics(project: &Project, command: &str, request: &Value) -> Option<Result<Value>> {
    let target = request["target"].as_str().unwrap_or_default();
    match command {
        "root" => Some(Ok(json!(path::encode(&project.root)))),
        "explain" => Some(with_selector(project, |selector| selector.explain(target).map(Value::from))),
        _ => None,
    }
}

fn with_selector<T>(project: &Project, work: impl FnOnce(Selector) -> T) -> T {
    work(Selector::new(project, &Tree::scan(project), &Observer::default()))
}
