//! Answers that a test got from outside Ruby code. The recorder stores them in keys; the selector asks again.

use std::{
    collections::HashMap,
    ffi::OsString,
    sync::{Arc, Mutex, OnceLock},
};

use super::Tree;
use crate::{
    digest,
    map::key::{Kind, SEPARATOR},
    parts::Parts,
    project::Project,
};

const STAGES: &[&str] = &["RAILS_ENV", "RACK_ENV", "APP_ENV"];
const SECRETS: &[&str] = &["SECRET", "TOKEN", "PASS", "KEY", "CREDENTIAL", "AUTH", "PRIVATE", "SALT", "DSN"];

pub struct Observer {
    /// As at process start: suites set variables of their own.
    variables: HashMap<OsString, OsString>,
    parts: Mutex<HashMap<String, Arc<OnceLock<Arc<Parts>>>>>,
}

impl Default for Observer {
    fn default() -> Self {
        Self { variables: std::env::vars_os().collect(), parts: Mutex::default() }
    }
}

impl Observer {
    /// The current answer, 0 for "absent"; `None` for a kind of key that holds no answer.
    pub fn answer(&self, project: &Project, tree: &Tree, kind: Kind, name: &str) -> Option<u64> {
        Some(match kind {
            Kind::File => tree.digest_now(project, name).map_or(0, |digest| digest::shorten(&digest)),
            Kind::Entry => {
                let data = project.absolute(name).and_then(|path| path.metadata().ok());
                data.map_or(0, |data| if data.is_dir() { 2 } else { 1 })
            }
            Kind::Variable => self.variable(project, name),
            Kind::Part => name.split_once(SEPARATOR).map(|(file, part)| self.parts(project, file).digest(part))?,
            _ => return None,
        })
    }

    /// A file is taken apart once. One that cannot be read has no parts.
    pub fn parts(&self, project: &Project, file: &str) -> Arc<Parts> {
        let read = || {
            let bytes = project.absolute(file).filter(|path| path.is_file()).and_then(|path| std::fs::read(path).ok());
            Arc::new(bytes.map_or(Parts::Whole(0), |bytes| Parts::of(file, &bytes)))
        };
        let slot = self.parts.lock().map(|mut parts| parts.entry(file.into()).or_default().clone()).unwrap_or_default();
        slot.get_or_init(read).clone()
    }

    fn variable(&self, project: &Project, name: &str) -> u64 {
        let Some(value) = self.variables.get(std::ffi::OsStr::new(name)) else { return 0 };
        // Some runners set these for their workers, and test helpers set them otherwise.
        if value == "test" && STAGES.contains(&name) {
            return 0;
        }
        let upper = name.to_uppercase();
        if SECRETS.iter().any(|word| upper.contains(word)) {
            return 1;
        }
        // The checkout may be anywhere, and the password in a URL is a secret under any name.
        let text = value.to_string_lossy().replace(&*project.root.to_string_lossy(), ".");
        let public =
            text.split_once("://").and_then(|(scheme, rest)| Some([scheme, rest.rsplit_once('@')?.1].concat()));
        digest::short(format!("{name}={}", public.as_deref().unwrap_or(&text)).as_bytes())
    }
}
