//! Answers that a test got from outside Ruby code. The recorder stores them in keys; the selector asks again.

use std::{
    collections::HashMap,
    ffi::OsString,
    os::unix::fs::MetadataExt,
    sync::{Arc, Mutex, OnceLock},
};

use super::Tree;
use crate::{
    digest,
    map::key::{Kind, SEPARATOR},
    parts::Parts,
    path::{self, Globs},
    project::Project,
};

const STAGES: &[&str] = &["RAILS_ENV", "RACK_ENV", "APP_ENV"];
/// The last word of a name, or any word, marks a secret.
const SECRET_ENDINGS: &[&str] = &["SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "KEY", "CREDENTIALS"];
const SECRET_WORDS: &[&str] =
    &["PASS", "PWD", "AUTH", "PRIVATE", "SALT", "DSN", "CREDENTIAL", "SECRETS", "KEYS", "PAT"];
/// These tell a worker which one it is, or are set by tia. The Gemfile counts by its lockfile.
const WORKER_VARIABLES: &[&str] =
    &["TEST_ENV_NUMBER", "PARALLEL_", "CI_NODE_", "RUBYOPT", "GIT_TEMPLATE_DIR", "BUNDLE_GEMFILE"];
/// Gems read these to learn about the machine, the terminal or the job.
const MACHINE_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "PWD",
    "OLDPWD",
    "USER",
    "LOGNAME",
    "SHELL",
    "HOST",
    "TMP",
    "TEMP",
    "TERM",
    "COLUMNS",
    "LINES",
    "COLOR",
    "NO_COLOR",
    "XDG_",
    "SSH_",
    "SSL_",
    "GEM",
    "BUNDLE",
    "RUBY",
    "RB_",
    "SEED",
    "TESTOPTS",
    "CI_",
    "GITHUB_",
    "GITLAB_",
    "GIT_",
    "RUNNER_",
    "BUILD",
    "CIRCLE",
    "TRAVIS",
    "JENKINS",
    "SEMAPHORE",
    "KNAPSACK",
    "DD_",
    "SPRING",
    "BOOTSNAP",
    "SOURCE_DATE",
];

/// The name under which code that goes through all variables depends on them.
pub const ALL_VARIABLES: &str = "ENV";
/// A listing of a folder with more entries than this never holds.
const MAX_ENTRIES: usize = 20_000;

/// Whether a read of the variable counts, when project code makes it and when a gem makes it for project code.
pub fn variable_counts(project: &Project, name: &str) -> (bool, bool) {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let is_tias = name == "TIA" || name.starts_with("TIA_");
    let counts = !is_tias && !starts(WORKER_VARIABLES) && !project.config.ignore_env.matches(name);
    (counts, counts && !starts(MACHINE_VARIABLES) && !["CI", "_", "SHLVL", ALL_VARIABLES].contains(&name))
}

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
                data.map_or(0, |data| if data.is_dir() { 2 } else { 1 + 2 * u64::from(data.mode() >> 6 & 1) })
            }
            Kind::Folder => folder(project, name),
            Kind::Variable if name == ALL_VARIABLES => {
                let names = self.variables.keys().map(|name| name.to_string_lossy());
                let answer = |name: &str| digest::short(format!("{name} {}", self.variable(project, name)).as_bytes());
                names.filter(|name| variable_counts(project, name).1).fold(0, |all, name| all ^ answer(&name))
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
        if upper
            .split('_')
            .any(|word| SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end)))
        {
            return 1;
        }
        // The checkout may be anywhere, and the password in a URL is a secret under any name.
        let text = value.to_string_lossy().replace(&*project.root.to_string_lossy(), ".");
        let public =
            text.split_once("://").and_then(|(scheme, rest)| Some([scheme, rest.rsplit_once('@')?.1].concat()));
        digest::short(format!("{name}={}", public.as_deref().unwrap_or(&text)).as_bytes())
    }
}

/// A digest of the paths on disk that match a glob.
fn folder(project: &Project, glob: &str) -> u64 {
    let fixed = path::folder(path::fixed_part(glob));
    let depth = if glob.contains("**") { usize::MAX } else { glob[fixed.len()..].matches('/').count() };
    let (mut pending, mut names) = (vec![(fixed.to_owned(), 1)], Vec::new());
    while let Some((folder, level)) = pending.pop() {
        for entry in project.absolute(&folder).and_then(|path| path.read_dir().ok()).into_iter().flatten().flatten() {
            let name = format!("{folder}/{}", path::encode(entry.file_name().as_ref()));
            if level < depth && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push((name.clone(), level + 1));
            }
            names.push(name);
        }
        if names.len() > MAX_ENTRIES {
            return std::process::id().into();
        }
    }
    let globs = Globs::new(&[glob]).ok();
    names.retain(|name| globs.as_ref().is_none_or(|globs| globs.matches(name)));
    names.sort_unstable();
    digest::short(names.join("\0").as_bytes())
}
