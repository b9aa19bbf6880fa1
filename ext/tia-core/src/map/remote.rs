//! A map kept under a git ref: its files are the tree of the ref's commit.

use std::{
    hash::{BuildHasher, RandomState},
    path::Path,
    slice, thread,
    time::Duration,
};

use tempfile::TempDir;

use super::{
    forget::MARKER,
    frame::Fault,
    git::Git,
    merge::{self, Merged},
    pack::PACK,
    store::{self, LAYER, Store},
    trees::TREE,
};
use crate::error::{Error, Result, at};

pub const DEFAULT_REF: &str = "refs/tia/map";
/// Keeps the last commit seen, so that git can send only what is new.
const SEEN_REF: &str = "refs/tia/seen";
/// Starts the message of each commit; the number of commits in its history follows.
const SUBJECT: &str = "ruby-tia map ";
/// History lets git send only new files, but it holds on to dropped ones, so it starts afresh this often.
pub const MAX_COMMITS: u32 = 8;
/// Of each kind of file that compaction does not know, the ref keeps this many: those whose names sort last.
const MAX_OTHERS: usize = 500;
/// Each race that is lost is won by another push, so this many can start together.
const MAX_ATTEMPTS: u32 = 128;
/// A push can also be refused while the winner is still writing the ref.
const MAX_UNEXPLAINED: u32 = 3;

pub struct Remote<'a> {
    git: Git<'a>,
    name: &'a str,
    reference: &'a str,
}

struct Tip {
    commit: String,
    tree: String,
    commits: u32,
}

impl<'a> Remote<'a> {
    /// `name` is anything that git takes for a repository; `folder` is where git runs.
    pub fn new(folder: &'a Path, name: &'a str, reference: &'a str) -> Result<Self> {
        if !reference.starts_with("refs/") || !git2::Reference::is_valid_name(reference) {
            return Err(Error::Message(format!("{reference:?} is not the full name of a ref, such as {DEFAULT_REF}")));
        }
        if name.is_empty() || name.starts_with('-') {
            return Err(Error::Message(format!("{name:?} is not a remote")));
        }
        Ok(Self { git: Git(folder), name, reference })
    }

    /// Adds the shared map to the store; `None` if there is none yet.
    pub fn pull(&self, store: &Store) -> Result<Option<Merged>> {
        let Some(tip) = self.fetch()? else { return Ok(None) };
        let (_guard, shared) = stage(store)?;
        self.git.export(&tip.commit, &shared)?;
        merge::merge(store, &[shared]).map(Some)
    }

    /// Adds the store to the shared map. The ref moves only from the commit that was merged, so no push is lost.
    pub fn push(&self, store: &Store) -> Result<Merged> {
        let (mut tip, mut unexplained) = (self.fetch()?, 0);
        for attempt in 1..=MAX_ATTEMPTS {
            let (tree, merged) = self.union(store, tip.as_ref())?;
            if tip.as_ref().is_some_and(|tip| tip.tree == tree) {
                return Ok(merged);
            }
            let Err(refusal) = self.publish(&tree, tip.as_ref()) else { return Ok(merged) };
            // At random, or the same pushes would meet again.
            thread::sleep(Duration::from_millis(RandomState::new().hash_one(attempt) % (100 << attempt.min(6))));
            let before = std::mem::replace(&mut tip, self.fetch()?);
            if before.map(|tip| tip.commit).as_ref() == tip.as_ref().map(|tip| &tip.commit) {
                unexplained += 1;
            }
            if unexplained == MAX_UNEXPLAINED {
                return Err(refusal);
            }
        }
        Err(self.problem("kept changing, so nothing was pushed"))
    }

    /// The id of a tree that holds both maps.
    fn union(&self, store: &Store, tip: Option<&Tip>) -> Result<(String, Merged)> {
        let (_guard, shared) = stage(store)?;
        tip.map(|tip| self.git.export(&tip.commit, &shared)).transpose()?;
        // It could not be compacted, and would grow with every push.
        if shared.layers(&[]).faults.iter().any(|(_, fault)| *fault == Fault::Newer) {
            return Err(self.problem("was written by a newer ruby-tia, so it is left as it is"));
        }
        let merged = merge::merge(&shared, slice::from_ref(store))?;
        let (mut files, mut others): (Vec<_>, Vec<_>) =
            shared.all_files().into_iter().partition(|path| store::has_extension(path, &[LAYER, PACK, TREE, MARKER]));
        others.sort_by(|a, b| (b.extension(), b).cmp(&(a.extension(), a)));
        let kinds = others.chunk_by(|a, b| a.extension() == b.extension());
        files.extend(kinds.flat_map(|kind| kind.iter().take(MAX_OTHERS).cloned()));
        Ok((self.git.import(&files)?, merged))
    }

    fn publish(&self, tree: &str, tip: Option<&Tip>) -> Result<()> {
        let parent = tip.filter(|tip| tip.commits < MAX_COMMITS);
        let message = format!("{SUBJECT}{}\n", parent.map_or(1, |parent| parent.commits + 1));
        let mut arguments = vec!["commit-tree", "--no-gpg-sign", tree];
        arguments.extend(parent.iter().flat_map(|parent| ["-p", &parent.commit]));
        let commit = self.git.run(&arguments, message.as_bytes())?;

        let lease = format!("--force-with-lease={}:{}", self.reference, tip.map_or("", |tip| &tip.commit));
        // A pre-push hook is there to check code, and often runs the tests.
        let push = ["push", "--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", &lease];
        self.git.run(&[&push[..], &[self.name, &format!("{commit}:{}", self.reference)]].concat(), b"")?;
        self.remember(&commit);
        Ok(())
    }

    /// Brings the ref's commit into the repository. No ref is a go-between, since worktrees share them all.
    fn fetch(&self) -> Result<Option<Tip>> {
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-filter", "--no-write-fetch-head", "--no-auto-gc"];
        let fetch = [&fetch[..], &["--recurse-submodules=no", "--refmap=", self.name, self.reference]].concat();
        let mut advertised = self.advertised()?;
        for _ in 0..MAX_ATTEMPTS {
            let Some(commit) = advertised else { return Ok(None) };
            let text = self.git.run(&fetch, b"").and_then(|_| self.git.run(&["cat-file", "commit", &commit], b""));
            match text {
                Ok(text) => return self.tip(commit, &text).map(Some),
                Err(error) => {
                    // The history may have started afresh in between.
                    advertised = self.advertised()?;
                    if advertised == Some(commit) {
                        return Err(error);
                    }
                }
            }
        }
        Err(self.problem("kept changing"))
    }

    fn advertised(&self) -> Result<Option<String>> {
        let listing = self.git.run(&["ls-remote", "--refs", self.name, self.reference], b"")?;
        let mut refs = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, name)| *name == self.reference).map(|(commit, _)| commit.into()))
    }

    /// A push replaces history, so it must never be aimed at a branch by mistake.
    fn tip(&self, commit: String, text: &str) -> Result<Tip> {
        let parse = || {
            let (header, message) = text.split_once("\n\n")?;
            let tree = header.lines().next()?.strip_prefix("tree ")?;
            Some((tree.to_owned(), message.strip_prefix(SUBJECT)?.lines().next()?.parse().ok()?))
        };
        let (tree, commits) = parse().ok_or_else(|| self.problem("does not hold a map, so it is left as it is"))?;
        self.remember(&commit);
        Ok(Tip { commit, tree, commits })
    }

    /// Only speed is lost if this fails.
    fn remember(&self, commit: &str) {
        let _ = self.git.run(&["update-ref", SEEN_REF, commit], b"");
    }

    fn problem(&self, what: &str) -> Error {
        Error::Message(format!("{} on the remote {what}", self.reference))
    }
}

/// An empty store that lasts as long as its guard. A read-only map can still be pushed.
fn stage(store: &Store) -> Result<(TempDir, Store)> {
    let near = store.scratch().ok().and_then(|scratch| tempfile::tempdir_in(scratch).ok());
    let guard = near.map_or_else(tempfile::tempdir, Ok).map_err(at(&std::env::temp_dir()))?;
    let staged = Store::new(guard.path().into());
    Ok((guard, staged))
}
