//! The project under test: where it is, its settings and the environment it runs in.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use serde::Deserialize;

use crate::{
    config::Config,
    digest,
    error::{Result, at},
    map::store::Store,
    path,
};

const MARKERS: &[&str] = &[".tia.yml", ".tia", "Gemfile", "gems.rb", ".rspec", "Rakefile", "spec", "test", ".git"];
const GEM_FOLDERS: &[&str] = &["gems", "extensions", "bundler", "specifications", "plugins"];
const LOCKFILES: &[&str] = &["Gemfile.lock", "gems.locked"];

/// What only Ruby can tell about itself.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Runtime {
    /// The parts of the environment, by name.
    pub environment: BTreeMap<String, String>,
    /// The folders that gems are installed in.
    pub gem_homes: Vec<PathBuf>,
    /// Other folders whose code is not the project's: Ruby's own and tia's.
    pub libraries: Vec<PathBuf>,
}

/// A digest for each part of the environment.
pub type Environment = BTreeMap<String, u64>;

pub struct Project {
    pub root: PathBuf,
    /// The repository's working folder, or the root where there is none. Nothing outside it is ever read.
    pub boundary: PathBuf,
    pub config: Config,
    pub store: Store,
    runtime: Runtime,
    environment: OnceLock<Environment>,
}

impl Project {
    /// The project that `TIA_ROOT` names, or else the one around the current folder.
    pub fn find(runtime: Runtime) -> Result<Self> {
        let here = env::current_dir().map_err(at(Path::new(".")))?;
        let marked = || here.ancestors().find(|folder| MARKERS.iter().any(|name| folder.join(name).exists()));
        let root = variable("TIA_ROOT").unwrap_or_else(|| marked().unwrap_or(&here).to_owned());
        Self::open(&root, variable("TIA_DIR"), runtime)
    }

    pub fn open(root: &Path, map_folder: Option<PathBuf>, mut runtime: Runtime) -> Result<Self> {
        let root = root.canonicalize().map_err(at(root))?;
        let boundary = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&root).to_owned();
        let store = Store::new(root.join(map_folder.unwrap_or_else(|| ".tia".into())));
        let folders = runtime.gem_homes.iter().chain(&runtime.libraries).filter_map(|path| path.canonicalize().ok());
        runtime.libraries = folders.filter(|folder| !root.starts_with(folder)).collect();
        runtime.libraries.push(store.folder.clone());
        Ok(Self { config: Config::load(&root)?, root, boundary, store, runtime, environment: OnceLock::new() })
    }

    pub fn is_library(&self, path: &Path) -> bool {
        self.runtime.libraries.iter().any(|folder| path.starts_with(folder))
    }

    /// The map's name for an absolute, normal path; `None` if it is not the project's.
    pub fn relative(&self, path: &Path) -> Option<String> {
        if !path.starts_with(&self.boundary) || self.is_library(path) {
            return None;
        }
        let (steps, inner) =
            self.root.ancestors().enumerate().find_map(|(steps, base)| Some((steps, path.strip_prefix(base).ok()?)))?;
        let name = "../".repeat(steps) + &path::encode(inner);
        let holds_gems = |folder: &Path| {
            GEM_FOLDERS.iter().any(|name| folder.ends_with(name)) && folder.parent().is_some_and(is_gem_home)
        };
        let is_gem = path.ancestors().take(inner.components().count()).any(holds_gems);
        (!is_gem && !name.split('/').any(|part| part == ".git")).then_some(name)
    }

    /// Like [`Self::relative`], for a path as a program wrote it, which may reach the project through a link.
    pub fn locate(&self, path: &Path) -> Option<String> {
        let path = path::normalize(&std::path::absolute(path).ok()?);
        if self.is_library(&path) {
            return None;
        }
        if path.starts_with(&self.boundary) {
            return self.relative(&path);
        }
        let (real, rest) =
            path.ancestors().find_map(|base| Some((base.canonicalize().ok()?, path.strip_prefix(base))))?;
        self.relative(&path::normalize(&real.join(rest.ok()?)))
    }

    /// Where a name from the map is; `None` if it points out of bounds.
    pub fn absolute(&self, name: &str) -> Option<PathBuf> {
        Some(path::normalize(&self.root.join(path::decode(name)))).filter(|path| path.starts_with(&self.boundary))
    }

    pub fn environment(&self) -> &Environment {
        self.environment.get_or_init(|| {
            let given = self.runtime.environment.iter().map(|(name, value)| (name.clone(), value.clone().into_bytes()));
            let commands = self.config.fingerprint.iter().enumerate();
            let prints =
                commands.map(|(index, command)| (format!("fingerprint {}", index + 1), self.output_of(command)));
            let parts = given.chain(prints).chain([("installed gems".into(), self.unlocked_gems())]);
            parts.map(|(name, value)| (name, digest::short(&value))).collect()
        })
    }

    fn output_of(&self, command: &str) -> Vec<u8> {
        let mut shell = Command::new("sh");
        shell.args(["-c", command]).current_dir(&self.root).env("TIA", "off").stdin(Stdio::null());
        match shell.output() {
            Ok(output) => [output.stdout, output.stderr, output.status.to_string().into_bytes()].concat(),
            Err(error) => error.to_string().into_bytes(),
        }
    }

    /// The names that the lockfile may have.
    pub fn lockfiles(&self) -> Vec<String> {
        let chosen = variable("BUNDLE_GEMFILE").and_then(|gemfile| self.locate(&gemfile)).map(|name| name + ".lock");
        LOCKFILES.iter().map(|&name| name.to_owned()).chain(chosen).collect()
    }

    /// Without a lockfile, any installed gem may be the one that gets loaded.
    fn unlocked_gems(&self) -> Vec<u8> {
        if self.lockfiles().iter().any(|name| self.root.join(name).exists()) {
            return Vec::new();
        }
        let homes = self.runtime.gem_homes.iter().filter_map(|home| home.join("specifications").read_dir().ok());
        let mut gems: Vec<_> = homes.flatten().flatten().map(|entry| entry.file_name().into_encoded_bytes()).collect();
        gems.sort();
        gems.dedup();
        gems.concat()
    }
}

/// Gems that are installed inside the project are no part of it.
pub fn is_gem_home(folder: &Path) -> bool {
    folder.join("specifications").is_dir() && folder.join("gems").is_dir()
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
