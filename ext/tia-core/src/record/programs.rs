//! What the programs that a test starts can read.

use std::{
    ffi::OsString,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

/// These read nothing of the project but the files named in their arguments.
const KNOWN: &[&str] = &[
    // The shell and the system.
    "true",
    "false",
    "exit",
    ":",
    "echo",
    "printf",
    "sleep",
    "pwd",
    "date",
    "uname",
    "hostname",
    "whoami",
    "id",
    "which",
    "type",
    "tput",
    "stty",
    "nproc",
    "getconf",
    "sysctl",
    "sw_vers",
    "lsb_release",
    "ps",
    "kill",
    "pkill",
    "lsof",
    "mkdir",
    "mkfifo",
    "touch",
    "rm",
    "chmod",
    "cat",
    "head",
    "tail",
    "wc",
    "sort",
    "uniq",
    "cut",
    "tr",
    "cp",
    "diff",
    "cmp",
    "file",
    "gzip",
    "gunzip",
    "unzip",
    // Browsers and their drivers. The pages they load come from a server in the test process.
    "chrome",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "Google Chrome",
    "chromedriver",
    "firefox",
    "firefox-esr",
    "geckodriver",
    "msedgedriver",
    "safaridriver",
    "selenium-manager",
    "Xvfb",
    // Images and media.
    "convert",
    "magick",
    "identify",
    "mogrify",
    "composite",
    "gm",
    "vips",
    "vipsheader",
    "vipsthumbnail",
    "gs",
    "ffmpeg",
    "ffprobe",
    "pdftoppm",
    "pdftotext",
    "pdfinfo",
    "mutool",
    "exiftool",
    "optipng",
    "jpegoptim",
    // Database clients.
    "psql",
    "pg_dump",
    "pg_restore",
    "pg_isready",
    "createdb",
    "dropdb",
    "mysql",
    "mysqldump",
    "mariadb",
    "mariadb-dump",
    "sqlite3",
    "redis-cli",
    "redis-server",
];
const GIT_QUESTIONS: &[&str] = &["rev-parse", "version", "config", "symbolic-ref", "var"];
/// These read the repository and no working tree.
const GIT_HISTORY: &[&str] = &["log", "show", "branch", "tag", "ls-tree", "cat-file", "rev-list"];
const VERSION_FLAGS: &[&str] = &["--version", "-version", "-v", "-V"];
const WRAPPERS: &[&str] = &["env", "exec", "nohup", "nice", "command"];

/// A command as `Process.spawn` takes it.
#[derive(Debug, Default)]
pub struct Command {
    pub words: Vec<String>,
    /// The only word is a line for the shell.
    pub shell: bool,
    pub folder: PathBuf,
    /// The `PATH` that it is given, if not this process's.
    pub path: Option<OsString>,
    /// Files opened for it.
    pub redirections: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Program {
    /// It will report for itself.
    Ruby,
    /// Reads only what its arguments name.
    Known(Vec<String>),
    /// `git ls-files`.
    Lister,
    /// A program with its arguments.
    Other(Vec<String>),
}

impl Command {
    pub fn programs(&self) -> Vec<Program> {
        match &self.words[..] {
            [line] if self.shell => self.pipeline(line),
            words => self.simple(words),
        }
    }

    fn pipeline(&self, line: &str) -> Vec<Program> {
        let spaced = line.replace("2>&1", " ").replace(">&2", " ");
        let Some(commands) = split_commands(&spaced) else {
            return vec![Program::Other(vec!["sh".into()])];
        };
        let simple = |text: &String| match shell_words::split(text) {
            Ok(words) => self.simple(&words),
            Err(_) => vec![Program::Other(vec!["sh".into()])],
        };
        commands.iter().flat_map(simple).collect()
    }

    fn simple(&self, words: &[String]) -> Vec<Program> {
        let is_prefix = |word: &&String| {
            WRAPPERS.contains(&base_name(word)) || (word.contains('=') && !word.starts_with(['-', '/', '.']))
        };
        let words = &words[words.iter().take_while(is_prefix).count()..];
        let [program, arguments @ ..] = words else { return Vec::new() };
        let name = base_name(program);
        let installed = !program.contains('/') || program.starts_with('/');
        let verb = || git_verb(arguments);
        vec![match (name, arguments) {
            ("sh" | "bash", [flag, line]) if flag == "-c" => return self.pipeline(line),
            (_, [flag, ..])
                if !program.contains('/')
                    && arguments.len() <= 2
                    && VERSION_FLAGS.contains(&flag.as_str())
                    && arguments.iter().all(|word| word.starts_with('-'))
                    && !self.is_ruby(program) =>
            {
                Program::Known(Vec::new())
            }
            _ if self.is_ruby(program) => Program::Ruby,
            ("git", _) if verb().is_some_and(|verb| GIT_QUESTIONS.contains(&verb)) => Program::Known(Vec::new()),
            ("git", [flag, folder, rest @ ..])
                if flag == "--git-dir" && base_name(folder) != ".git" && reads_history(rest) =>
            {
                Program::Known(vec![folder.clone()])
            }
            ("git", _) if verb() == Some("ls-files") => Program::Lister,
            ("grep" | "egrep" | "fgrep", _) if installed && !arguments.iter().any(|word| reads_more(word)) => {
                Program::Known(words.to_vec())
            }
            _ if installed && KNOWN.contains(&name) => Program::Known(words.to_vec()),
            _ => Program::Other(words.to_vec()),
        }]
    }

    /// Where the program is, if anywhere.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        if program.contains('/') {
            return Some(self.folder.join(program)).filter(|path| path.is_file());
        }
        std::env::split_paths(&self.path.clone().or_else(|| std::env::var_os("PATH"))?)
            .map(|folder| self.folder.join(folder).join(program))
            .find(|path| path.is_file())
    }

    /// The names written as `$NAME` in the command, or in the script that it runs.
    pub fn variables(&self, script: Option<&Path>) -> Vec<String> {
        let text = self.words.join(" ") + &script.map(|path| start_of(path, 1 << 16)).unwrap_or_default();
        let name = |rest: &str| {
            rest.trim_start_matches('{').chars().take_while(|&c| c.is_ascii_alphanumeric() || c == '_').collect()
        };
        text.split('$')
            .skip(1)
            .map(name)
            .filter(|name: &String| name.starts_with(|c: char| c.is_ascii_uppercase()))
            .collect()
    }

    fn is_ruby(&self, program: &str) -> bool {
        let interpreter = base_name(program)
            .strip_prefix("ruby")
            .is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || c == '.'));
        interpreter || self.find(program).is_some_and(|path| has_ruby_shebang(&path))
    }
}

fn reads_history(arguments: &[String]) -> bool {
    git_verb(arguments).is_some_and(|verb| GIT_HISTORY.contains(&verb))
}

fn git_verb(arguments: &[String]) -> Option<&str> {
    arguments.iter().find(|word| !word.starts_with('-') && !word.contains('=')).map(String::as_str)
}

/// Whether an option may make grep search a folder or read a file of patterns. Long options can be abbreviated.
fn reads_more(word: &str) -> bool {
    match word.strip_prefix("--") {
        Some(long) => long.starts_with(['r', 'd']),
        None => word.starts_with('-') && word.contains(['r', 'R', 'd', 'f']),
    }
}

pub fn base_name(program: &str) -> &str {
    crate::path::base_name(program)
}

fn start_of(path: &Path, length: u64) -> String {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(length).read_to_end(&mut start));
    String::from_utf8_lossy(&start).into_owned()
}

/// RubyGems' wrappers may start as shell scripts and name Ruby a few lines down; version managers' shims exec it.
fn has_ruby_shebang(path: &Path) -> bool {
    let text = start_of(path, 512);
    let shim = path.parent().is_some_and(|folder| folder.ends_with("shims"));
    text.starts_with("#!") && (shim || text.lines().any(|line| line.starts_with("#!") && line.contains("ruby")))
}

/// Splits a line at `|`, `;` and `&`. `None` if it has a variable, a substitution or a subshell.
fn split_commands(line: &str) -> Option<Vec<String>> {
    let (mut commands, mut quote, mut escaped) = (vec![String::new()], None, false);
    for character in line.chars() {
        let literal = std::mem::take(&mut escaped) || quote == Some('\'') && character != '\'';
        match character {
            _ if literal => {}
            '\\' => escaped = true,
            '$' | '`' => return None,
            '\'' | '"' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ if quote.is_some() => {}
            '(' => return None,
            '|' | ';' | '&' | '\n' => {
                commands.push(String::new());
                continue;
            }
            '<' | '>' => {
                commands.last_mut()?.push(' ');
                continue;
            }
            _ => {}
        }
        commands.last_mut()?.push(character);
    }
    Some(commands)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn programs(line: &str) -> Vec<Program> {
        Command { words: vec![line.into()], shell: true, ..Command::default() }.programs()
    }

    #[test]
    fn judges_each_command_of_a_line() {
        let cat = Program::Known(vec!["cat".into(), "a b.txt".into()]);
        assert_eq!(programs("A=1 ruby -e 'p($x; 1)' 2>&1 | cat <'a b.txt'"), [Program::Ruby, cat]);
        assert_eq!(programs("git rev-parse HEAD"), [Program::Known(Vec::new())]);
    }

    #[test]
    fn knows_the_history_of_a_bare_repository() {
        assert_eq!(programs("git --git-dir tmp/a -c x=y log"), [Program::Known(vec!["tmp/a".into()])]);
        assert!(matches!(programs("git --git-dir tmp/a status")[..], [Program::Other(_)]));
        assert!(matches!(programs("git --git-dir .git log")[..], [Program::Other(_)]));
    }

    #[test]
    fn knows_grep_unless_it_searches_folders() {
        assert!(matches!(programs("env | grep -i home")[..], [Program::Known(_)]));
        assert!(matches!(programs("grep -inr home")[..], [Program::Other(_)]));
    }

    #[test]
    fn does_not_guess_what_the_shell_expands() {
        assert_eq!(programs("git ls-files -- {lib,exe}/*"), [Program::Lister]);
        assert!(matches!(programs("echo \"$(make)\"")[..], [Program::Other(_)]));
    }
}
