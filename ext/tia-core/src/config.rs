//! `.tia.yml`.

use std::{io::ErrorKind, path::Path, time::Duration};

use yaml_rust2::{Yaml, YamlLoader};

use crate::{
    error::{Error, Result},
    path::Globs,
};

pub const FILE: &str = ".tia.yml";
const KEYS: &[&str] = &[
    "tests",
    "granularity",
    "run_all",
    "ignore",
    "inputs",
    "programs",
    "ignore_env",
    "ignore_reads_by",
    "fingerprint",
    "quiet_git",
    "max_age",
    "trust_platforms",
];
const TESTS: &[&str] = &["**/spec/**/*_spec.rb", "**/test/**/*_test.rb", "**/{test,spec}/**/{test,spec}_*.rb"];
const HELPERS: &[&str] =
    &["**/{test,spec}_{helper,helpers,case,support}.rb", "**/{support,fixtures}/**/{test,spec}_*.rb"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Granularity {
    #[default]
    Method,
    File,
}

#[derive(Clone, Debug, Default)]
pub struct Config {
    tests: Globs,
    helpers: Globs,
    pub granularity: Granularity,
    pub run_all: Globs,
    pub ignore: Globs,
    /// Test paths, each with the globs that its tests depend on.
    pub inputs: Vec<(Globs, Vec<String>)>,
    /// Programs, each with the globs that it reads.
    pub programs: Vec<(String, Vec<String>)>,
    pub ignore_env: Globs,
    pub ignore_reads_by: Vec<String>,
    pub fingerprint: Vec<String>,
    pub quiet_git: bool,
    /// How long a pass counts for.
    pub max_age: Option<Duration>,
    /// Other platforms whose records count here.
    pub trust_platforms: Vec<String>,
}

type Parsed<T> = std::result::Result<T, String>;

impl Config {
    pub fn load(root: &Path) -> Result<Self> {
        match std::fs::read_to_string(root.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::parse(""),
            Err(error) => Err(error.to_string()),
            Ok(text) => Self::parse(&text),
        }
        .map_err(|problem| Error::Message(format!("{FILE}: {problem}")))
    }

    fn parse(text: &str) -> Parsed<Self> {
        let mut config = Self { tests: globs(TESTS)?, helpers: globs(HELPERS)?, ..Self::default() };
        let documents = YamlLoader::load_from_str(text.trim_start_matches('\u{feff}')).map_err(|e| e.to_string())?;
        for document in &documents {
            for (key, value) in entries(document)? {
                config.set(key, value).map_err(|problem| format!("{key}: {problem}"))?;
            }
        }
        Ok(config)
    }

    fn set(&mut self, key: &str, value: &Yaml) -> Parsed<()> {
        match key {
            _ if value.is_null() && KEYS.contains(&key) => {}
            "tests" => (self.tests, self.helpers) = (globs(&list(value)?)?, Globs::default()),
            "granularity" => {
                self.granularity = match value.as_str() {
                    Some("method") => Granularity::Method,
                    Some("file") => Granularity::File,
                    _ => return Err("expected `method` or `file`".into()),
                }
            }
            "run_all" => self.run_all = globs(&list(value)?)?,
            "ignore" => self.ignore = globs(&list(value)?)?,
            "inputs" => {
                for (tests, inputs) in table(value)? {
                    self.inputs.push((globs(&[tests])?, inputs));
                }
            }
            "programs" => self.programs = table(value)?,
            "ignore_env" => self.ignore_env = globs(&list(value)?)?,
            "ignore_reads_by" => self.ignore_reads_by = list(value)?,
            "fingerprint" => self.fingerprint = list(value)?,
            "quiet_git" => self.quiet_git = value.as_bool().ok_or("expected `true` or `false`")?,
            "max_age" => self.max_age = Some(age(value).ok_or("expected a time such as `30 days`, `2w` or `12h`")?),
            "trust_platforms" => self.trust_platforms = list(value)?,
            _ => {
                let nearest = KEYS.iter().min_by_key(|known| strsim::damerau_levenshtein(known, key));
                return Err(format!("unknown key; the nearest is `{}`", nearest.unwrap_or(&"")));
            }
        }
        Ok(())
    }

    pub fn is_test_file(&self, path: &str) -> bool {
        self.tests.matches(path) && !self.helpers.matches(path)
    }
}

fn globs<S: AsRef<str>>(patterns: &[S]) -> Parsed<Globs> {
    Globs::new(patterns).map_err(|error| error.to_string())
}

/// A bare number could mean days or seconds, so it is refused.
fn age(value: &Yaml) -> Option<Duration> {
    let text = value.as_str()?.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let seconds = match unit {
        "s" | "sec" | "second" | "seconds" => 1,
        "min" | "minute" | "minutes" => 60,
        "h" | "hour" | "hours" => 60 * 60,
        "d" | "day" | "days" => 24 * 60 * 60,
        "w" | "week" | "weeks" => 7 * 24 * 60 * 60,
        _ => return None,
    };
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * f64::from(seconds)).ok()
}

fn entries(value: &Yaml) -> Parsed<Vec<(&str, &Yaml)>> {
    match value {
        Yaml::Null | Yaml::BadValue => Ok(Vec::new()),
        Yaml::Hash(hash) => {
            hash.iter().map(|(key, value)| Ok((key.as_str().ok_or("expected text as a key")?, value))).collect()
        }
        _ => Err("expected `key: value` lines".into()),
    }
}

fn list(value: &Yaml) -> Parsed<Vec<String>> {
    let text = |item: &Yaml| item.as_str().map(String::from).ok_or_else(|| "expected text or a list of texts".into());
    match value {
        Yaml::Null => Ok(Vec::new()),
        Yaml::Array(items) => items.iter().map(text).collect(),
        single => Ok(vec![text(single)?]),
    }
}

/// A mapping from names to lists of globs.
fn table(value: &Yaml) -> Parsed<Vec<(String, Vec<String>)>> {
    let entry = |(key, value): (&str, &Yaml)| {
        let patterns = list(value).map_err(|problem| format!("{key}: {problem}"))?;
        globs(&patterns)?;
        Ok((key.to_owned(), patterns))
    };
    entries(value)?.into_iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_file_as_people_save_it() {
        let config = Config::parse("\u{feff}ignore: docs\r\nignore_reads_by:\r\n").unwrap();
        assert!(config.ignore.covers("docs/a.txt"));
        assert!(Config::parse("# nothing yet\n").unwrap().is_test_file("packs/a/spec/b_spec.rb"));
    }

    #[test]
    fn names_the_nearest_key() {
        assert_eq!(Config::parse("ignor: a").unwrap_err(), "ignor: unknown key; the nearest is `ignore`");
        assert_eq!(Config::parse("ignore: 3").unwrap_err(), "ignore: expected text or a list of texts");
    }

    #[test]
    fn reads_an_age_only_with_its_unit() {
        let hours =
            |text| Config::parse(&format!("max_age: {text}")).map(|config| config.max_age.unwrap().as_secs() / 3600);
        assert_eq!(["12h", "2 Days", "1.5d", "1.week"].map(hours), [12, 48, 36, 168].map(Ok));
        assert!(["30", "-1d", "1m", "soon"].map(hours).iter().all(Parsed::is_err));
    }

    #[test]
    fn helpers_are_not_test_files() {
        assert!(!Config::parse("").unwrap().is_test_file("test/test_helper.rb"));
    }
}
