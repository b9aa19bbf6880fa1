//! The VM's events. These functions run millions of times, so each returns as early as it can.

use std::ffi::c_void;

use magnus::{Value, rb_sys::FromRawValue};
use rb_sys::{
    RUBY_EVENT_B_CALL, RUBY_EVENT_B_RETURN, RUBY_EVENT_CALL, RUBY_EVENT_LINE, RUBY_EVENT_RAISE, RUBY_EVENT_RETURN,
    RUBY_INTERNAL_EVENT_GC_START, RUBY_INTERNAL_EVENT_NEWOBJ, VALUE, rb_event_hook_flag_t, rb_trace_arg_t,
};
use tia_core::{config::Granularity, map::key::Node, record::Site};

use crate::{
    entries, methods,
    session::{self, Session},
    vm::{self, Object, Sort},
};

const CALLS: u32 = RUBY_EVENT_CALL | RUBY_EVENT_B_CALL;
/// The hook takes the event's details directly, which saves a TracePoint object's overhead.
const RAW: u32 =
    rb_event_hook_flag_t::RUBY_EVENT_HOOK_FLAG_SAFE as u32 | rb_event_hook_flag_t::RUBY_EVENT_HOOK_FLAG_RAW_ARG as u32;

/// In place of a file, for evaluated code. A memo there has its node in place of the unit.
pub const EVALUATED: u32 = u32::MAX;

type RawHook = unsafe extern "C" fn(VALUE, *mut rb_trace_arg_t);

unsafe extern "C" {
    // As in `ruby/debug.h`, but typed for raw hooks and for flags that are combined.
    #[link_name = "rb_add_event_hook2"]
    fn add_raw_hook(hook: RawHook, events: u32, data: VALUE, flags: u32);
    #[link_name = "rb_remove_event_hook"]
    fn remove_raw_hook(hook: RawHook) -> std::ffi::c_int;
}

/// The details of the event being handled.
#[derive(Clone, Copy)]
pub struct Event(*mut rb_trace_arg_t);

impl Event {
    /// # Safety
    /// `raw` is the event being handled.
    #[inline]
    pub unsafe fn new(raw: *mut rb_trace_arg_t) -> Self {
        Self(raw)
    }

    /// # Safety
    /// `tracepoint` is firing.
    #[inline]
    unsafe fn of(tracepoint: VALUE) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { rb_sys::rb_tracearg_from_tracepoint(tracepoint) })
    }

    #[inline]
    pub fn receiver(self) -> Object {
        // SAFETY: the event is live, and so is its receiver.
        unsafe { Object::new(rb_sys::rb_tracearg_self(self.0)) }
    }

    /// For a call, the line on which the method or block starts.
    #[inline]
    fn line(self) -> u32 {
        // SAFETY: the event is live. The line comes as a fixnum.
        (unsafe { rb_sys::rb_tracearg_lineno(self.0) } as i64 >> 1).max(0) as u32
    }

    #[inline]
    fn is_call(self) -> bool {
        // SAFETY: the event is live.
        unsafe { rb_sys::rb_tracearg_event_flag(self.0) & CALLS != 0 }
    }
}

/// A TracePoint that is not yet enabled. `data` is a number, not an address.
fn tracepoint(events: u32, hook: unsafe extern "C" fn(VALUE, *mut c_void), data: usize) -> Value {
    // SAFETY: the hook has the expected signature and never reads through `data`.
    unsafe {
        Value::from_raw(rb_sys::rb_tracepoint_new(rb_sys::Qnil as VALUE, events, Some(hook), data as *mut c_void))
    }
}

/// The method tracer, for one file of the project.
pub fn method_tracer(file: u32) -> Value {
    unsafe extern "C" fn hook(tracepoint: VALUE, file: *mut c_void) {
        // SAFETY: Ruby calls this only while the TracePoint fires.
        session::on_event(|session| call(session, file as usize as u32, unsafe { Event::of(tracepoint) }));
    }
    tracepoint(CALLS, hook, file as usize)
}

#[inline(always)]
fn call(session: &mut Session, file: u32, event: Event) {
    let (line, site) = (event.line(), session.site());
    let Session { recorder, classes, .. } = session;
    if site.is_none() && recorder.call_in_test(file, line) {
        let class = classes.of(event.receiver(), recorder);
        return recorder.use_class(class, None);
    }
    unusual_call(session, (file, line), event.receiver(), site);
}

#[inline(never)]
fn unusual_call(session: &mut Session, (file, line): (u32, u32), receiver: Object, site: Option<Site>) {
    let Session { recorder, classes, .. } = session;
    let receiver = classes.receiver(receiver, recorder, site);
    recorder.use_class(receiver.class, site);
    recorder.call(file, line, receiver, site);
}

/// Traces code that was compiled from a string.
pub fn eval_tracer(node: Node) -> Value {
    unsafe extern "C" fn hook(tracepoint: VALUE, node: *mut c_void) {
        session::on_event(|session| {
            // SAFETY: Ruby calls this only while the TracePoint fires.
            let (event, site) = (unsafe { Event::of(tracepoint) }, session.site());
            let class = session.classes.of(event.receiver(), &mut session.recorder);
            session.recorder.use_class(class, site);
            session.recorder.touch(node as usize as Node, site);
        });
    }
    tracepoint(CALLS, hook, node as usize)
}

/// Brackets each call of one memoising method or block.
pub fn memo_tracer(file: u32, unit: u32, is_block: bool) -> Value {
    unsafe extern "C" fn hook(tracepoint: VALUE, place: *mut c_void) {
        // SAFETY: Ruby calls this only while the TracePoint fires.
        session::on_event(|session| memo(session, place as usize, unsafe { Event::of(tracepoint) }));
    }
    let events = if is_block { RUBY_EVENT_B_CALL | RUBY_EVENT_B_RETURN } else { RUBY_EVENT_CALL | RUBY_EVENT_RETURN };
    tracepoint(events, hook, (file as usize) << 32 | unit as usize)
}

fn memo(session: &mut Session, place: usize, event: Event) {
    let fiber = vm::fiber();
    if event.is_call() {
        let site = session.site();
        let receiver = session.classes.receiver(event.receiver(), &mut session.recorder, site);
        let work = match ((place >> 32) as u32, place as u32) {
            (EVALUATED, node) => session.recorder.begin_eval_memo(node, receiver, site),
            place => session.recorder.begin_memo(place, receiver, site),
        };
        session.memos.push((place, fiber, work));
    } else if let Some(position) = session.memos.iter().rposition(|open| (open.0, open.1) == (place, fiber)) {
        session.memos[position].2.inspect(|&work| session.recorder.end_work(work));
        if position + 1 == session.memos.len() {
            session.memos.truncate(position);
        } else {
            session.memos.remove(position);
        }
    }
}

/// The file tracer, for one file of the project or for [`EVALUATED`] code. Calls count as well as lines, since an
/// empty or endless method has no line event.
pub fn file_tracer(file: u32) -> Value {
    unsafe extern "C" fn hook(tracepoint: VALUE, file: *mut c_void) {
        session::on_event(|session| {
            // SAFETY: Ruby calls this only while the TracePoint fires.
            let (event, file) = (unsafe { Event::of(tracepoint) }, file as usize as u32);
            if session.callers.is_loading() || !session.recorder.has_run_in(file) {
                run(session, event);
            } else if event.is_call() {
                call(session, file, event);
            }
        });
    }
    tracepoint(RUBY_EVENT_LINE | CALLS, hook, file as usize)
}

/// The file tracer on all code, for files that cannot be targeted.
unsafe extern "C" fn on_line(_: VALUE, event: *mut rb_trace_arg_t) {
    session::on_event(|session| run(session, Event(event)));
}

/// A line or a call, in whichever file the top frame shows.
fn run(session: &mut Session, event: Event) {
    let (Some(file), is_news) = session.callers.running_file(session.recorder.generation()) else { return };
    let by_file = session.recorder.project.config.granularity == Granularity::File;
    // A load's own lines are its statements, which need no tracing.
    if by_file && (is_news || session.callers.is_loading()) && !vm::top_frame().is_some_and(vm::Frame::is_body) {
        let site = session.site();
        session.recorder.run_in(file, site);
    }
    if event.is_call() {
        call(session, file, event);
    }
}

unsafe extern "C" fn on_allocation(_: VALUE, event: *mut rb_trace_arg_t) {
    // SAFETY: the event is live, and the new object has its flags and class.
    let object = unsafe { Object::new(rb_sys::rb_tracearg_object(event)) };
    let is_entry = entries::is_entry(object);
    // The entry before is read at once, as a child may be killed at any time.
    if is_entry || entries::is_waiting() {
        session::on_event(|session| session.classes.methods.born(is_entry.then_some(object), &mut session.recorder));
    }
    if is_entry || object.is_plain_data() {
        return;
    }
    match object.sort() {
        Sort::Module => session::on_event(|session| {
            session.classes.module_born(object);
            if entries::running_method().is_some_and(|name| ["dup", "clone"].contains(&name)) {
                methods::copied(Event(event).receiver(), &mut session.recorder);
            }
        }),
        // A call that fails for its arguments is on the stack only while its backtrace is made.
        Sort::Instance if entries::is_backtrace(object) => {
            session::on_event(|session| methods::raised(&mut session.recorder))
        }
        Sort::Instance => session::on_event(|Session { recorder, classes, callers, .. }| {
            if let Some(class) = classes.of(object, recorder) {
                let site = callers.site();
                recorder.use_class(Some(class), site);
                if class.memoises || site.is_some() {
                    classes.instance_born(object, site, recorder.maker());
                }
            }
        }),
        Sort::Hidden | Sort::Inclusion => None,
    };
}

/// The newest entry must not keep its owner from being collected.
unsafe extern "C" fn on_collection(_: VALUE, _: *mut rb_trace_arg_t) {
    session::on_event(|session| session.classes.methods.born(None, &mut session.recorder));
}

unsafe extern "C" fn on_raise(_: VALUE, event: *mut rb_trace_arg_t) {
    // SAFETY: the event is live, and is a raise.
    let error = unsafe { Object::new(rb_sys::rb_tracearg_raised_exception(event)) };
    if let Some(name) = entries::missing_name(error) {
        session::on_event(|session| session.recorder.sight_symbol(name));
    }
}

pub fn add(hook: RawHook, events: u32) {
    remove(hook);
    // SAFETY: a raw hook takes the data and the event, as these do.
    unsafe { add_raw_hook(hook, events, rb_sys::Qnil as VALUE, RAW) }
}

pub fn remove(hook: RawHook) {
    // SAFETY: removing a hook that is not installed does nothing.
    unsafe { remove_raw_hook(hook) };
}

pub fn trace_allocations() {
    add(on_allocation, RUBY_INTERNAL_EVENT_NEWOBJ);
    add(on_collection, RUBY_INTERNAL_EVENT_GC_START);
    add(on_raise, RUBY_EVENT_RAISE);
}

pub fn trace_files() {
    add(on_line, RUBY_EVENT_LINE | CALLS);
}

pub fn stop() {
    session::stop_watching();
    [on_allocation, on_collection, on_raise, on_line].into_iter().for_each(remove);
}
