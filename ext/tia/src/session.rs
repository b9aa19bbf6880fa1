//! The one recorder of this process, and the rules for reaching it from hooks.
//!
//! Ruby's global lock serialises all access. Code inside [`with`] never runs Ruby code, so the lock cannot change
//! hands there; and hooks stop for good before a second Ractor starts.

use std::{
    any::Any,
    cell::UnsafeCell,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Mutex,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
};

use tia_core::record::{Recorder, Site};

use crate::{callers::Callers, classes::Classes};

pub struct Session {
    pub recorder: Recorder,
    pub classes: Classes,
    pub callers: Callers,
    /// Calls of memoising code that have not returned: its site, its fiber and the work it began.
    pub memos: Vec<(usize, usize, Option<u64>)>,
}

struct Cell(UnsafeCell<Option<Session>>);

// SAFETY: see the module's comment.
unsafe impl Sync for Cell {}

static SESSION: Cell = Cell(UnsafeCell::new(None));
static BUSY: AtomicBool = AtomicBool::new(false);
static WATCHING: AtomicBool = AtomicBool::new(false);
static FAILURE: Mutex<Option<String>> = Mutex::new(None);

#[inline(always)]
fn borrow<T>(work: impl FnOnce(&mut Option<Session>) -> Option<T>) -> Option<T> {
    // Making a Ruby string in `work` fires the allocation hook, which must not borrow again. Once hooks have
    // stopped, Ractors may be running, and only an exchange will do.
    let was_busy = if is_watching() { BUSY.load(Relaxed) } else { BUSY.swap(true, Acquire) };
    if was_busy {
        return None;
    }
    BUSY.store(true, Relaxed);
    // SAFETY: the global lock and `BUSY` make this the only reference.
    let slot = unsafe { &mut *SESSION.0.get() };
    let result = catch_unwind(AssertUnwindSafe(|| work(slot)));
    BUSY.store(false, Release);
    result.unwrap_or_else(|panic| {
        fail(describe(&*panic));
        None
    })
}

#[cold]
pub fn describe(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    format!("internal error: {}", text.unwrap_or("panic"))
}

pub fn start(recorder: Recorder) {
    let session = Session { recorder, classes: Classes::default(), callers: Callers::default(), memos: Vec::new() };
    borrow(|slot| slot.replace(session));
    WATCHING.store(true, Relaxed);
}

/// `None` when nothing is being recorded.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Session) -> T) -> Option<T> {
    borrow(|slot| slot.as_mut().map(work))
}

/// Like [`with`], for hooks and probes.
#[inline(always)]
pub fn on_event<T>(work: impl FnOnce(&mut Session) -> T) -> Option<T> {
    if is_watching() { with(work) } else { None }
}

#[inline]
pub fn is_watching() -> bool {
    WATCHING.load(Relaxed)
}

pub fn stop_watching() {
    WATCHING.store(false, Relaxed);
}

pub fn take() -> Option<Session> {
    stop_watching();
    borrow(Option::take)
}

/// Stops recording. The records of tests that had finished stand; no more tests are skipped.
#[cold]
pub fn fail(reason: String) {
    // Its state is in doubt, and freeing it would only take time.
    std::mem::forget(take());
    if let Ok(mut failure) = FAILURE.lock() {
        failure.get_or_insert(reason);
    }
}

pub fn take_failure() -> Option<String> {
    FAILURE.lock().ok()?.take()
}

impl Session {
    /// Where the innermost load stands. Not for the allocation hook, since it may allocate.
    #[inline]
    pub fn site(&mut self) -> Option<Site> {
        if self.callers.is_loading() { self.find_site() } else { None }
    }

    #[inline(never)]
    fn find_site(&mut self) -> Option<Site> {
        let site = self.callers.site();
        if site.is_none() && self.callers.end_loads() {
            // A load names classes that were anonymous when first seen.
            self.classes.forget();
        }
        site
    }

    /// Drops what only the last test needed, once no other is running.
    pub fn between_tests(&mut self) {
        if self.recorder.running_tests() == 0 {
            self.callers.forget_loads();
            self.classes.forget_births();
        }
    }
}
