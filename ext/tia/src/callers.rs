//! What the stack says about an event: which load it is part of, and whose code caused it.

use rustc_hash::{FxHashMap, FxHashSet};
use tia_core::record::{Site, inputs::Reader};

use crate::vm::{self, Frame};

/// These look at files only to find code or to keep their own books.
const BOOKKEEPERS: &[&str] = &["/zeitwerk/", "/bootsnap/", "/example_status_persister.rb", "/simplecov", "/lib/tia/"];
const RUNNERS: &[&str] = &["/lib/minitest.rb", "/lib/tia/minitest/"];
const LOADERS: &[&str] = &["/zeitwerk/", "/bootsnap/", "/lib/tia/"];

#[derive(Default)]
pub struct Callers {
    /// The project's code, by the path that its frames show; `None` for code that has no outline.
    files: FxHashMap<Box<[u8]>, Option<u32>>,
    /// Files that may be loading. Nothing tells of a load's end, so they stay until the stack is seen without them.
    loading: FxHashSet<u32>,
    fibers: Vec<usize>,
    /// The file tracer's last frame, with the collection count and generation that it holds for.
    last: (usize, usize, u64),
    last_file: Option<u32>,
}

fn contains_any(path: &[u8], parts: &[&str]) -> bool {
    str::from_utf8(path).is_ok_and(|path| parts.iter().any(|part| path.contains(part)))
}

impl Callers {
    pub fn add(&mut self, path: &[u8], file: Option<u32>) {
        let known = self.files.entry(path.into()).or_default();
        *known = file.or(*known);
    }

    pub fn knows(&self, path: &[u8]) -> bool {
        self.files.contains_key(path)
    }

    pub fn begin_load(&mut self, file: u32) {
        self.loading.insert(file);
        if !self.fibers.contains(&vm::fiber()) {
            self.fibers.push(vm::fiber());
        }
    }

    #[inline]
    pub fn is_loading(&self) -> bool {
        !self.fibers.is_empty()
    }

    /// This fiber is in no load. Returns whether it had been.
    pub fn end_loads(&mut self) -> bool {
        let before = self.fibers.len();
        self.fibers.retain(|&fiber| fiber != vm::fiber());
        if self.fibers.is_empty() {
            self.loading.clear();
        }
        self.fibers.len() < before
    }

    pub fn forget_loads(&mut self) {
        self.fibers.clear();
        self.loading.clear();
    }

    fn place(&self, frame: Frame) -> Option<Site> {
        Some(Site { file: (*self.files.get(frame.path()?)?)?, line: frame.line })
    }

    fn is_ours(&self, frame: Frame) -> bool {
        frame.path().is_some_and(|path| self.files.contains_key(path))
    }

    #[inline]
    pub fn site(&self) -> Option<Site> {
        if self.is_loading() { self.innermost_load() } else { None }
    }

    #[inline(never)]
    fn innermost_load(&self) -> Option<Site> {
        let loading = |frame: Frame| self.place(frame).filter(|site| self.loading.contains(&site.file));
        vm::find_frame(|frame| frame.is_body().then(|| loading(frame))?)
    }

    /// The nearest project code on the stack.
    pub fn nearest(&self) -> Option<Site> {
        vm::find_frame(|frame| self.place(frame))
    }

    /// The nearest Ruby code, past Ruby's built-in and any library whose path has one of these parts.
    fn direct(&self, past: &[&str]) -> Option<Frame> {
        let is_passed = |path: &[u8]| path.starts_with(b"<internal:") || contains_any(path, past);
        vm::find_frame(|frame| frame.path().filter(|path| self.is_ours(frame) || !is_passed(path)).map(|_| frame))
    }

    pub fn is_project(&self) -> bool {
        self.is_project_past(&[])
    }

    pub fn is_project_past(&self, libraries: &[&str]) -> bool {
        self.direct(libraries).is_some_and(|frame| self.is_ours(frame))
    }

    fn is_library(&self, parts: &[&str]) -> bool {
        self.direct(&[])
            .is_some_and(|frame| !self.is_ours(frame) && contains_any(frame.path().unwrap_or_default(), parts))
    }

    pub fn has_project(&self) -> bool {
        vm::find_frame(|frame| self.is_ours(frame).then_some(())).is_some()
    }

    pub fn is_runner(&self) -> bool {
        self.is_library(RUNNERS)
    }

    pub fn is_loader(&self) -> bool {
        self.is_library(LOADERS)
    }

    /// `methods` are those whose reads the user has said do not matter. A gemspec lists the tree only to package it.
    pub fn reader(&self, methods: &[String], is_read: bool) -> Reader {
        if self.is_library(BOOKKEEPERS) {
            return Reader { label: String::new(), ignored: true };
        }
        let nearest = vm::find_frame(|frame| self.is_ours(frame).then_some(frame));
        let in_gemspec = nearest.and_then(Frame::path).is_some_and(|path| path.ends_with(b".gemspec"));
        let listed = !methods.is_empty() && vm::find_frame(|frame| is_one_of(frame, methods).then_some(())).is_some();
        let label = nearest.filter(|frame| is_read && !frame.is_body()).map(Frame::label).unwrap_or_default();
        Reader { label, ignored: listed || (in_gemspec && !is_read) }
    }

    /// For the file tracer: the project file that is running, and whether it is news. A frame's address is no stable
    /// key, so it is trusted only until the next collection.
    #[inline]
    pub fn running_file(&mut self, generation: u64) -> (Option<u32>, bool) {
        let Some(frame) = vm::top_frame() else { return (None, false) };
        let now = (frame.address(), vm::gc_count(), generation);
        let is_news = std::mem::replace(&mut self.last, now) != now;
        if is_news {
            self.last_file = self.place(frame).map(|site| site.file);
        }
        (self.last_file, is_news)
    }
}

fn is_one_of(frame: Frame, methods: &[String]) -> bool {
    let base = frame.base_label();
    methods
        .iter()
        .any(|method| !base.is_empty() && method.as_bytes().ends_with(base) && frame.label().ends_with(method.as_str()))
}
