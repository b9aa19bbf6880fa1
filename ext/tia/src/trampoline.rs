//! Replaces a method with one that tells a probe and then calls the original.
//!
//! The method is replaced in place. A prepended module would show in `ancestors`, would hide a test's own stub, and
//! would loop with `alias_method` chains; and a Ruby wrapper would become the caller that some methods look at.

use std::{
    ffi::c_int,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::OnceLock,
};

use magnus::{
    Error, Ruby, Symbol, Value,
    rb_sys::{AsRawId, AsRawValue, FromRawValue},
    value::{Id, ReprValue},
};
use rb_sys::{ID, VALUE};

use crate::{
    probes::{self, Call, Probe},
    session, values,
    vm::Object,
};

const MAX_ARGUMENTS: usize = 8;

struct Slot {
    probe: Probe,
    /// An UnboundMethod, registered with the collector.
    original: VALUE,
    bind: ID,
    to_path: ID,
}

/// A C method gets no data of its own, so each slot needs functions of its own: one for each arity that is kept.
macro_rules! trampolines {
    ($($row:literal)*) => { [$(trampolines!(@ $row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
    (@ $row:literal: $($column:literal)*) => { [$(trampoline::<{ $row * 16 + $column }>),*] };
}

/// Gives the function for an arity.
type Trampoline = fn(c_int) -> *const ();

const TRAMPOLINES: [[Trampoline; 16]; 10] = trampolines!(0 1 2 3 4 5 6 7 8 9);
static SLOTS: [OnceLock<Slot>; 160] = [const { OnceLock::new() }; 160];

fn trampoline<const SLOT: usize>(arity: c_int) -> *const () {
    unsafe extern "C" fn any<const SLOT: usize>(count: c_int, arguments: *const VALUE, receiver: VALUE) -> VALUE {
        // SAFETY: Ruby calls a method of arity -1 with these.
        unsafe { forward(SLOTS[SLOT].wait(), count, arguments, receiver) }
    }
    unsafe extern "C" fn none<const SLOT: usize>(receiver: VALUE) -> VALUE {
        // SAFETY: no argument is read.
        unsafe { any::<SLOT>(0, std::ptr::null(), receiver) }
    }
    unsafe extern "C" fn one<const SLOT: usize>(receiver: VALUE, argument: VALUE) -> VALUE {
        // SAFETY: the argument is on the machine's stack, where the collector sees it.
        unsafe { any::<SLOT>(1, &argument, receiver) }
    }
    unsafe extern "C" fn two<const SLOT: usize>(receiver: VALUE, first: VALUE, second: VALUE) -> VALUE {
        // SAFETY: as in `one`.
        unsafe { any::<SLOT>(2, [first, second].as_ptr(), receiver) }
    }
    match arity {
        0 => none::<SLOT> as *const (),
        1 => one::<SLOT> as *const (),
        2 => two::<SLOT> as *const (),
        _ => any::<SLOT> as *const (),
    }
}

/// The original may raise, which jumps over this frame, so nothing here needs dropping.
#[inline(never)]
unsafe fn forward(slot: &Slot, count: c_int, arguments: *const VALUE, receiver: VALUE) -> VALUE {
    let guard = |call: &Call, work: &dyn Fn()| {
        let _ = catch_unwind(AssertUnwindSafe(work)).map_err(|panic| session::fail(session::describe(&*panic)));
        if let Some(error) = call.error.take() {
            // SAFETY: no frame between here and Ruby has anything to drop.
            unsafe { magnus::rb_sys::resume_error(error) }
        }
    };
    // SAFETY: the VM's stack holds `count` arguments, and a `Value` is a `VALUE`.
    unsafe {
        let keywords = rb_sys::rb_keyword_given_p();
        let values =
            if count > 0 { std::slice::from_raw_parts(arguments.cast::<Value>(), count as usize) } else { &[] };
        // `to_path` is called once, as it would be without the probe.
        let mut converted = [rb_sys::Qnil as VALUE; MAX_ARGUMENTS];
        let is_object = values.first().is_some_and(|&first| values::may_have_path(first));
        let (arguments, values) = if slot.probe.takes_path() && is_object && values.len() <= MAX_ARGUMENTS {
            let converted = &mut converted[..values.len()];
            converted.copy_from_slice(std::slice::from_raw_parts(arguments, values.len()));
            let path = rb_sys::rb_check_funcall(converted[0], slot.to_path, 0, std::ptr::null());
            if Object::new(path).bytes().is_some() {
                converted[0] = path;
            }
            (converted.as_ptr(), std::slice::from_raw_parts(converted.as_ptr().cast::<Value>(), values.len()))
        } else {
            (arguments, values)
        };
        let call = Call {
            ruby: &Ruby::get_unchecked(),
            receiver: Value::from_raw(receiver),
            arguments: values,
            error: None.into(),
        };
        guard(&call, &|| probes::before(slot.probe, &call));
        let method = rb_sys::rb_funcallv(slot.original, slot.bind, 1, &receiver);
        let result = rb_sys::rb_method_call_kw(count, arguments, method, keywords);
        guard(&call, &|| probes::after(slot.probe, &call, Value::from_raw(result)));
        result
    }
}

pub fn install(ruby: &Ruby, owner: Value, name: Symbol, original: Value, probe: Probe) -> Result<(), Error> {
    let free = SLOTS.iter().zip(TRAMPOLINES.as_flattened()).find(|(slot, _)| slot.get().is_none());
    let (slot, &function) = free.ok_or_else(|| Error::new(ruby.exception_runtime_error(), "too many probes"))?;
    ruby.gc_register_mark_object(original);
    slot.get_or_init(|| Slot {
        probe,
        original: original.as_raw(),
        bind: ruby.intern("bind").as_raw(),
        to_path: ruby.intern("to_path").as_raw(),
    });
    let name = Id::from(name).as_raw();
    let arity = Some(original.funcall("arity", ())?).filter(|arity| (0..=2).contains(arity)).unwrap_or(-1);
    // SAFETY: the function's signature is the one for this arity. It is as safe in a Ractor as the original, since
    // probes stop before one starts.
    magnus::rb_sys::protect(|| unsafe {
        rb_sys::rb_ext_ractor_safe(true);
        rb_sys::rb_define_method_id(
            owner.as_raw(),
            name,
            Some(std::mem::transmute::<*const (), unsafe extern "C" fn() -> VALUE>(function(arity))),
            arity,
        );
        rb_sys::rb_ext_ractor_safe(false);
        rb_sys::Qnil as VALUE
    })?;
    Ok(())
}
