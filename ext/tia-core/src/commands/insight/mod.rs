//! `tia report`, `tia doctor` and `tia watch`.

mod components;
mod doctor;
mod impact;
mod reach;
mod report;
mod survey;
mod watch;

use serde_json::Value;

use crate::{error::Result, path, project::Project};
use survey::Survey;

pub fn answer(project: &Project, command: &str, request: &Value) -> Option<Result<Value>> {
    let survey = |work: &dyn Fn(&Survey) -> Result<Value>| {
        super::with_selector(project, |selector| work(&Survey::new(project, selector, request["since"].as_str())?))
    };
    Some(match command {
        "doctor" => survey(&|survey| Ok(serde_json::to_value(doctor::findings(survey))?)),
        "report" => survey(&|survey| Ok(serde_json::to_value(report::summary(survey))?)),
        // As text, which spares Ruby an object for each test.
        "report_page" => survey(&|survey| Ok(serde_json::to_string(&report::page(survey))?.into())),
        // The map's folder ignores itself in git, so the report is not taken for a change to the project.
        "report_path" => {
            project.store.scratch().map(|_| path::encode(&project.store.folder.join("report.html")).into())
        }
        "watch_start" => watch::start(project),
        "watch_wait" => watch::wait(project, request["after_run"] == true),
        _ => return None,
    })
}
