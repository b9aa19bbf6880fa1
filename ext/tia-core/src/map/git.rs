//! The user's own `git`, which has their remotes, credentials and transports.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::store::{self, Store};
use crate::error::{Error, Result};

/// A larger map is not taken from a ref.
const MAX_BYTES: u64 = 2 << 30;
const MAX_FILES: usize = 100_000;

pub struct Git<'a>(pub &'a Path);

impl Git<'_> {
    /// Returns what the command printed.
    pub fn run(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        self.stream(arguments, input, |output| {
            let mut bytes = Vec::new();
            output.read_to_end(&mut bytes).map_err(cannot_run)?;
            Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
        })
    }

    fn stream<T>(
        &self,
        arguments: &[&str],
        input: &[u8],
        read: impl FnOnce(&mut dyn BufRead) -> Result<T>,
    ) -> Result<T> {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(self.0);
        // A CI machine seldom has an identity, and a map needs none.
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "ruby-tia").env(format!("GIT_{role}_EMAIL"), "tia@invalid");
        }
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped.spawn().map_err(cannot_run)?;
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        let mut complaint = Vec::new();
        let result = std::thread::scope(|scope| {
            // If git stops early, its status says why.
            scope.spawn(move || stdin.write_all(input));
            scope.spawn(|| stderr.read_to_end(&mut complaint));
            read(&mut BufReader::new(stdout))
        });
        let status = child.wait().map_err(cannot_run)?;
        if status.success() || (result.is_err() && complaint.is_empty()) {
            return result;
        }
        let complaint = String::from_utf8_lossy(&complaint);
        let complaint = if complaint.is_empty() { status.to_string() } else { complaint.trim().into() };
        Err(Error::Message(format!("git {} failed: {complaint}", arguments[0])))
    }

    /// Writes out the plain files at the top of a commit. Nothing else that it holds is looked at.
    pub fn export(&self, commit: &str, to: &Store) -> Result<()> {
        let listing = self.run(&["ls-tree", "--full-tree", "--long", "-z", commit], b"")?;
        let files: Vec<_> = listing.split('\0').filter_map(plain_file).collect();
        let bytes = files.iter().fold(0u64, |sum, file| sum.saturating_add(file.1));
        if files.len() > MAX_FILES || bytes > MAX_BYTES || files.iter().any(|file| file.1 > store::MAX_FILE_BYTES) {
            return Err(Error::Message("the shared map is larger than tia allows".into()));
        }
        let objects: String = files.iter().map(|file| format!("{}\n", file.0)).collect();
        self.stream(&["cat-file", "--batch"], objects.as_bytes(), |output| {
            files.iter().try_for_each(|&(_, size, name)| {
                // A line about the object, then its bytes and a newline.
                let mut bytes = vec![0; size as usize + 1];
                output.skip_until(b'\n').and_then(|_| output.read_exact(&mut bytes)).map_err(cannot_run)?;
                to.write(name, &bytes[..size as usize])
            })
        })
    }

    /// Stores the files, and returns the id of a tree that holds them.
    pub fn import(&self, files: &[PathBuf]) -> Result<String> {
        let paths: Vec<u8> = files.iter().flat_map(|path| quoted(path)).collect();
        let objects = self.run(&["hash-object", "-w", "--no-filters", "--stdin-paths"], &paths)?;
        let entry = |(object, path): (&str, &PathBuf)| {
            format!("100644 blob {object}\t{}\0", path.file_name().unwrap_or_default().to_string_lossy())
        };
        self.run(&["mktree", "-z"], objects.lines().zip(files).map(entry).collect::<String>().as_bytes())
    }
}

/// The object, size and name in a line of `git ls-tree --long`.
fn plain_file(line: &str) -> Option<(&str, u64, &str)> {
    let (fields, name) = line.split_once('\t')?;
    let ["100644", "blob", object, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    store::is_shared(name).then_some((object, size.parse().ok()?, name))
}

/// A line that git reads as this path, whatever it holds.
fn quoted(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    format!("\"{}\"\n", bytes.map(|byte| format!("\\{byte:03o}")).collect::<String>()).into_bytes()
}

fn cannot_run(error: io::Error) -> Error {
    Error::Message(format!("cannot run git: {error}"))
}
