//! Safe views of the VM. Unless a function says otherwise, it neither allocates nor runs Ruby code, so it may be used
//! in any hook, and it cannot be fooled by a class that overrides `name` or `ancestors`.

use std::{
    ffi::{OsStr, c_int, c_void},
    ops::ControlFlow,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use magnus::{
    DataTypeFunctions, RArray, Ruby, TypedData, Value, gc,
    rb_sys::{AsRawValue, FromRawValue},
};
use rb_sys::{RBasic, VALUE, ruby_value_type as Type};

unsafe extern "C" {
    // Exported by every supported Ruby, though in no public header.
    fn rb_objspace_each_objects(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void, usize, *mut c_void) -> c_int,
        data: *mut c_void,
    );
    fn rb_iseqw_new(iseq: *const c_void) -> VALUE;
    fn rb_iseqw_to_iseq(wrapper: VALUE) -> *const c_void;
}

/// The bits of an object's type, and of an internal object's subtype.
pub const TAG: VALUE = Type::RUBY_T_MASK as VALUE | 0xf << 12;

/// A value that the VM is holding for the length of the current hook or call. It must not be kept, except as an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object(VALUE);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// A class or a module.
    Module,
    /// A mixin's entry in a chain of superclasses.
    Inclusion,
    /// Immediate, or internal to the VM.
    Hidden,
    Instance,
}

impl Object {
    /// # Safety
    /// `raw` is a live Ruby value.
    pub unsafe fn new(raw: VALUE) -> Self {
        Self(raw)
    }

    pub fn of(value: Value) -> Self {
        Self(value.as_raw())
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    #[inline]
    fn header(self) -> Option<(VALUE, VALUE)> {
        let is_special = self.0 == 0 || self.0 & rb_sys::ruby_special_consts::RUBY_IMMEDIATE_MASK as VALUE != 0;
        // SAFETY: every value that is not a special constant starts with an RBasic. Since Ruby 3.2, `nil` has an
        // immediate's bits too.
        (!is_special).then(|| unsafe { ((*(self.0 as *const RBasic)).flags, (*(self.0 as *const RBasic)).klass) })
    }

    /// Zero for an immediate.
    #[inline]
    pub fn flags(self) -> VALUE {
        self.header().map_or(0, |header| header.0)
    }

    #[inline]
    fn is(self, wanted: Type) -> bool {
        self.header().is_some_and(|(flags, _)| flags & Type::RUBY_T_MASK as VALUE == wanted as VALUE)
    }

    #[inline]
    pub fn sort(self) -> Sort {
        let Some((flags, class)) = self.header() else { return Sort::Hidden };
        let is = |wanted: Type| flags & Type::RUBY_T_MASK as VALUE == wanted as VALUE;
        if is(Type::RUBY_T_CLASS) || is(Type::RUBY_T_MODULE) {
            Sort::Module
        } else if is(Type::RUBY_T_ICLASS) {
            Sort::Inclusion
        } else if class == 0 || is(Type::RUBY_T_IMEMO) {
            Sort::Hidden
        } else {
            Sort::Instance
        }
    }

    /// Its class, singleton or not; for an inclusion, the module.
    #[inline]
    pub fn class(self) -> Option<Self> {
        self.header().filter(|header| header.1 != 0 && self.sort() != Sort::Hidden).map(|header| Self(header.1))
    }

    /// Most allocations are these, and the project's code has no part in them.
    #[inline]
    pub fn is_plain_data(self) -> bool {
        // SAFETY: these globals are set before any extension loads, and never change.
        self.header().is_some_and(|(_, class)| unsafe {
            class == rb_sys::rb_cString || class == rb_sys::rb_cArray || class == rb_sys::rb_cHash
        })
    }

    /// A module and everything above it, inclusions too.
    pub fn chain(self) -> impl Iterator<Item = Self> {
        let is_link = |object: &Self| matches!(object.sort(), Sort::Module | Sort::Inclusion);
        // SAFETY: `is_link` has checked that it is a class, a module or an inclusion.
        let above =
            move |object: &Self| Some(Self(unsafe { rb_sys::rb_class_get_superclass(object.0) })).filter(is_link);
        std::iter::successors(Some(self).filter(is_link), above)
    }

    /// The same, with each mixin in place of its inclusion.
    pub fn owners(self) -> impl Iterator<Item = Self> {
        self.chain().filter_map(|link| if link.sort() == Sort::Inclusion { link.class() } else { Some(link) })
    }

    pub fn is_singleton_class(self) -> bool {
        // SAFETY: it is a class.
        self.is(Type::RUBY_T_CLASS) && unsafe { rb_sys::rb_class_real(self.0) } != self.0
    }

    /// The object whose singleton class this is.
    pub fn attached(self) -> Option<Self> {
        // SAFETY: it is a singleton class, so this does not raise.
        self.is_singleton_class().then(|| Self(unsafe { rb_sys::rb_class_attached_object(self.0) }))
    }

    pub fn module_name<'a>(self) -> Option<&'a str> {
        // SAFETY: it is a module, and holds the string.
        let name = (self.sort() == Sort::Module).then(|| Self(unsafe { rb_sys::rb_mod_name(self.0) }))?;
        str::from_utf8(name.bytes()?).ok()
    }

    /// A string's bytes. They are valid until Ruby code runs or anything is allocated.
    pub fn bytes<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: it is a string, whose pointer and length describe its bytes.
        self.is(Type::RUBY_T_STRING).then(|| unsafe {
            std::slice::from_raw_parts(rb_sys::RSTRING_PTR(self.0).cast(), rb_sys::RSTRING_LEN(self.0) as usize)
        })
    }
}

#[derive(Clone, Copy)]
pub struct Frame {
    raw: VALUE,
    pub line: u32,
}

impl Frame {
    pub fn address(self) -> usize {
        self.raw as usize
    }

    /// `None` for a C function.
    pub fn path<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: the frame came from `rb_profile_frames` and is still on the stack.
        Object(unsafe { rb_sys::rb_profile_frame_path(self.raw) }).bytes()
    }

    /// Whether it is the top level of a file or the body of a module.
    pub fn is_body(self) -> bool {
        // SAFETY: as in `path`.
        let label = Object(unsafe { rb_sys::rb_profile_frame_label(self.raw) }).bytes().unwrap_or_default();
        let starts = [&b"<top"[..], b"<main", b"<class:", b"<module:", b"<compiled", b"singleton class"];
        matches!(label.first(), Some(b'<' | b's')) && starts.iter().any(|start| label.starts_with(start))
    }

    /// `total`.
    pub fn base_label<'a>(self) -> &'a [u8] {
        // SAFETY: as in `path`.
        Object(unsafe { rb_sys::rb_profile_frame_base_label(self.raw) }).bytes().unwrap_or_default()
    }

    /// `Shop::Cart#total`. Allocates.
    pub fn label(self) -> String {
        // SAFETY: as in `path`.
        let label = Object(unsafe { rb_sys::rb_profile_frame_full_label(self.raw) }).bytes();
        String::from_utf8_lossy(label.unwrap_or_default()).into_owned()
    }
}

fn visit_frames<const LIMIT: usize, T>(
    skip: usize,
    visit: &mut impl FnMut(Frame) -> ControlFlow<T>,
) -> ControlFlow<Option<T>> {
    let (mut frames, mut lines) = ([0; LIMIT], [0; LIMIT]);
    // SAFETY: both buffers have room for `LIMIT` entries. The first argument is ignored by some versions.
    let count =
        unsafe { rb_sys::rb_profile_frames(0, LIMIT as c_int, frames.as_mut_ptr(), lines.as_mut_ptr()) } as usize;
    for (&raw, &line) in frames.iter().zip(&lines).take(count).skip(skip) {
        visit(Frame { raw, line: line.max(0) as u32 }).map_break(Some)?;
    }
    if count < LIMIT { ControlFlow::Break(None) } else { ControlFlow::Continue(()) }
}

/// The first answer that `find` gives, going outwards from the running frame. Most are near, so it looks there first.
pub fn find_frame<T>(mut find: impl FnMut(Frame) -> Option<T>) -> Option<T> {
    let mut visit = |frame| find(frame).map_or(ControlFlow::Continue(()), ControlFlow::Break);
    let mut search = || {
        visit_frames::<8, T>(0, &mut visit)?;
        visit_frames::<96, T>(8, &mut visit)?;
        visit_frames::<1024, T>(96, &mut visit)
    };
    search().break_value().flatten()
}

#[inline]
pub fn top_frame() -> Option<Frame> {
    let mut raw = 0;
    // SAFETY: there is room for one frame, and lines may be left out.
    (unsafe { rb_sys::rb_profile_frames(0, 1, &mut raw, std::ptr::null_mut()) } == 1).then_some(Frame { raw, line: 0 })
}

/// Allocates, on a thread's first call.
pub fn fiber() -> usize {
    // SAFETY: the caller holds the global lock, as all callers in this crate do.
    unsafe { rb_sys::rb_fiber_current() as usize }
}

#[inline]
pub fn gc_count() -> usize {
    // SAFETY: as in `fiber`.
    unsafe { rb_sys::rb_gc_count() as usize }
}

/// Sets a variable without calling `ENV`, which a test may have stubbed.
pub fn set_variable(name: &str, value: &OsStr) {
    // SAFETY: Ruby reads and writes the environment only under the global lock, and no thread of ours is running.
    unsafe { std::env::set_var(name, value) }
}

static COMPACTED: AtomicBool = AtomicBool::new(false);

/// An object whose only job is to hear of heap compaction, which makes every address stale.
#[derive(TypedData)]
#[magnus(class = "Tia::Native::CompactionWitness", compact, free_immediately)]
struct CompactionWitness;

impl DataTypeFunctions for CompactionWitness {
    fn compact(&self, _: &gc::Compactor) {
        COMPACTED.store(true, Relaxed);
    }
}

pub fn watch_compaction(ruby: &Ruby) {
    ruby.gc_register_mark_object(ruby.obj_wrap(CompactionWitness));
}

pub fn is_compacted() -> bool {
    COMPACTED.load(Relaxed)
}

/// Whether objects have moved since the last call.
#[inline]
pub fn take_compacted() -> bool {
    COMPACTED.load(Relaxed) && COMPACTED.swap(false, Relaxed)
}

/// The objects on the heap that `wanted` accepts. They hold until anything is allocated.
pub fn find_objects<F: Fn(Object) -> bool>(wanted: F) -> Vec<Object> {
    unsafe extern "C" fn visit<F: Fn(Object) -> bool>(
        start: *mut c_void,
        end: *mut c_void,
        stride: usize,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: `data` is the pair below.
        let (wanted, found) = unsafe { &mut *data.cast::<(F, Vec<Object>)>() };
        let slots = (start as usize..end as usize).step_by(stride).map(|slot| Object(slot as VALUE));
        found.extend(slots.filter(|&slot| wanted(slot)));
        0
    }

    let mut state = (wanted, Vec::new());
    // SAFETY: each slot of a heap page starts with its flags, which are zero if it is free.
    unsafe { rb_objspace_each_objects(visit::<F>, (&raw mut state).cast()) };
    state.1
}

/// Every instruction sequence on the heap. `sample` is any one, and shows how they are tagged. Allocates.
pub fn live_bytecode(ruby: &Ruby, sample: Value) -> RArray {
    let was_disabled = ruby.gc_disable();
    // SAFETY: `sample` is an instruction sequence. With the collector off, what the walk finds stays alive.
    let wrappers = unsafe {
        let tag = Object(rb_iseqw_to_iseq(sample.as_raw()) as VALUE).flags() & TAG;
        let found = find_objects(|object| object.flags() & TAG == tag);
        ruby.ary_from_iter(found.into_iter().map(|iseq| Value::from_raw(rb_iseqw_new(iseq.0 as *const c_void))))
    };
    if !was_disabled {
        ruby.gc_enable();
    }
    wrappers
}
