//! Enables a TracePoint on new code without making YJIT start over.
//!
//! Enabling one walks the heap and discards all machine code, in case some was made from the target. Code that has
//! never run has none, so YJIT is shown as off for that step. No Ruby code may run meanwhile, or YJIT would miss a
//! redefinition: the pause starts at an allocation inside `enable`, and ends before Ruby next switches threads or
//! runs a trap. Where any of this does not apply, Ruby does its usual work.

use std::{
    ffi::{CStr, c_char, c_uint, c_void},
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use magnus::{Error, Ruby, Value, kwargs, prelude::*};
use rb_sys::{RUBY_INTERNAL_EVENT_NEWOBJ, VALUE, rb_trace_arg_t};

use crate::{
    hooks::{self, Event},
    vm::Object,
};

const RTLD_DEFAULT: isize = if cfg!(target_os = "macos") { -2 } else { 0 };

type Job = extern "C" fn(*mut c_void);
type Preregister = unsafe extern "C" fn(flags: c_uint, job: Job, data: *mut c_void) -> c_uint;
type Trigger = unsafe extern "C" fn(handle: c_uint);

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

struct Yjit {
    enabled: &'static AtomicBool,
    trigger: Trigger,
    /// The handle of [`resume`] as a postponed job. Those come first when Ruby checks for interrupts.
    job: c_uint,
}

static YJIT: OnceLock<Option<Yjit>> = OnceLock::new();
/// The address of the TracePoint that is being enabled.
static TRACER: AtomicUsize = AtomicUsize::new(0);
static PAUSED: AtomicBool = AtomicBool::new(false);

/// Ruby may be built without YJIT, so nothing here is linked to.
fn find() -> Option<Yjit> {
    // SAFETY: the name ends in a zero.
    let symbol = |name: &CStr| Some(unsafe { dlsym(RTLD_DEFAULT as _, name.as_ptr()) }).filter(|at| !at.is_null());
    let (preregister, trigger) = (symbol(c"rb_postponed_job_preregister")?, symbol(c"rb_postponed_job_trigger")?);
    // SAFETY: the functions are as in `ruby/debug.h`. They came with Ruby 3.3, since when the flag is a C `bool`.
    unsafe {
        let enabled = AtomicBool::from_ptr(symbol(c"rb_yjit_enabled_p")?.cast());
        let job = std::mem::transmute::<*mut c_void, Preregister>(preregister)(0, resume, std::ptr::null_mut());
        (job != c_uint::MAX).then(|| Yjit {
            enabled,
            trigger: std::mem::transmute::<*mut c_void, Trigger>(trigger),
            job,
        })
    }
}

unsafe extern "C" fn pause(_: VALUE, event: *mut rb_trace_arg_t) {
    // SAFETY: Ruby passes a hook the live event.
    let is_enabling = unsafe { Event::new(event) }.receiver().address() == TRACER.load(Relaxed);
    if let (true, Some(Some(yjit))) = (is_enabling, YJIT.get())
        && yjit.enabled.swap(false, Relaxed)
    {
        PAUSED.store(true, Relaxed);
        // SAFETY: the handle is a registered one, and triggering allocates nothing.
        unsafe { (yjit.trigger)(yjit.job) }
    }
}

extern "C" fn resume(_: *mut c_void) {
    if let (true, Some(Some(yjit))) = (PAUSED.swap(false, Relaxed), YJIT.get()) {
        yjit.enabled.store(true, Relaxed);
    }
}

/// `code` must never have run.
pub fn enable_on_new_code(ruby: &Ruby, tracer: Value, code: Value) -> Result<(), Error> {
    let enable = || tracer.funcall::<_, _, Value>("enable", (kwargs!(ruby, "target" => code),)).map(drop);
    let is_on = YJIT.get_or_init(find).as_ref().is_some_and(|yjit| yjit.enabled.load(Relaxed));
    // Another thread may be half-way through.
    if !is_on || TRACER.load(Relaxed) != 0 {
        return enable();
    }
    // A collection during the pause would not mark what YJIT holds.
    let was_disabled = ruby.gc_disable();
    TRACER.store(Object::of(tracer).address(), Relaxed);
    hooks::add(pause, RUBY_INTERNAL_EVENT_NEWOBJ);
    let result = enable();
    resume(std::ptr::null_mut());
    hooks::remove(pause);
    TRACER.store(0, Relaxed);
    if !was_disabled {
        ruby.gc_enable();
    }
    result
}
