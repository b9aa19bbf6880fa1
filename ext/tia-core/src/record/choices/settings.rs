//! How this process was asked to run. It is read at the start, since suites change their variables.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::{
    error::{Result, at},
    project::Project,
    select::{
        plan::Plan,
        spares::Frozen,
        split::Shard,
        tally::{events::Sender, runs},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Record,
    Select,
    Audit,
}

pub struct Settings {
    pub mode: Mode,
    pub run: String,
    pub since: Option<String>,
    pub events: Option<Sender>,
    shard: Option<String>,
    plan: Option<String>,
    /// Names the file in which `tia run` froze this process's share.
    split: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            mode: match variable("TIA").as_deref() {
                Some("select") => Mode::Select,
                Some("audit") => Mode::Audit,
                _ => Mode::Record,
            },
            run: runs::name(runs::now()),
            since: variable("TIA_SINCE"),
            events: variable("TIA_EVENTS").map(|path| Sender::new(path.into())),
            shard: variable("TIA_SHARD"),
            plan: variable("TIA_PLAN"),
            split: variable("TIA_SPLIT"),
        }
    }
}

impl Settings {
    pub fn shard(&self) -> Result<Option<Shard>> {
        self.shard.as_deref().map(str::parse).transpose()
    }

    pub fn plan_path(&self, project: &Project) -> Option<PathBuf> {
        self.plan.as_ref().map(|file| project.root.join(file))
    }

    pub fn plan(&self, project: &Project) -> Result<Option<Plan>> {
        self.plan_path(project).map(|file| Plan::read(&file)).transpose()
    }

    pub fn frozen(&self) -> Result<Option<Frozen>> {
        let Some(file) = self.split.as_ref().map(Path::new) else { return Ok(None) };
        Ok(Some(serde_json::from_slice(&fs::read(file).map_err(at(file))?)?))
    }
}
