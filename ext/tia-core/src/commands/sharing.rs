use serde_json::Value;

use crate::{error::Result, project::Project};

pub fn answer(_project: &Project, _command: &str, _request: &Value) -> Option<Result<Value>> {
    None
}
