//! Reads the traces that method lookups leave in the VM: method entries, new symbols and errors.
//!
//! The layout of an entry is in no public header. Only words inside the object's own slot are read, and nothing is
//! believed until [`is_legible`] has seen a known miss come out right.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use magnus::{Ruby, rb_sys::AsRawId};
use rb_sys::{ID, VALUE, ruby_value_type as Type};

use crate::vm::{self, Object, Sort};

const METHOD_ENTRY: VALUE = Type::RUBY_T_IMEMO as VALUE | 6 << 12;
const SYMBOL: VALUE = Type::RUBY_T_SYMBOL as VALUE;

#[repr(C)]
#[derive(Clone, Copy)]
struct MethodEntry {
    flags: VALUE,
    defined_class: VALUE,
    definition: usize,
    name: ID,
    owner: VALUE,
}

/// The name of a method. Ruby never frees one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name(ID);

#[derive(Clone, Copy)]
pub enum Entry<'a> {
    /// Ruby copies entries, and the copies share the address of one definition.
    Method {
        owner: Object,
        name: Name,
        definition: usize,
    },
    Miss(Name),
    Symbol(&'a str),
}

/// An object is blank when its allocation is reported, so it waits here, safe from the collector, until the next one.
static NEWEST: AtomicUsize = AtomicUsize::new(0);

/// The address of the class of backtraces, which Ruby pins.
static BACKTRACE: AtomicUsize = AtomicUsize::new(0);
/// The hidden variable in which a NameError has its name.
static NAME: AtomicUsize = AtomicUsize::new(0);

/// Before the allocation hook is on.
pub fn start() {
    // SAFETY: the cell is static and holds a value or zero. The constant exists in every Ruby.
    unsafe {
        rb_sys::rb_gc_register_address(NEWEST.as_ptr().cast());
        BACKTRACE.store(rb_sys::rb_path2class(c"Thread::Backtrace".as_ptr()) as usize, Relaxed);
        NAME.store(rb_sys::rb_intern(c"name".as_ptr()) as usize, Relaxed);
    }
}

#[inline]
pub fn is_backtrace(object: Object) -> bool {
    object.class().is_some_and(|class| class.address() == BACKTRACE.load(Relaxed))
}

/// The name of the method on top of the stack, be it Ruby's or C's.
pub fn running_method<'a>() -> Option<&'a str> {
    // SAFETY: it only reads the stack.
    Name(unsafe { rb_sys::rb_frame_this_func() }).text()
}

/// What a NameError says was not found. Asking the error would let interrupts in.
pub fn missing_name<'a>(error: Object) -> Option<&'a str> {
    let error = error.address() as VALUE;
    // SAFETY: it is an exception, and none of these calls runs Ruby code.
    unsafe {
        let is_name_error = rb_sys::rb_obj_is_kind_of(error, rb_sys::rb_eNameError) == rb_sys::Qtrue as VALUE;
        let name = is_name_error.then(|| rb_sys::rb_attr_get(error, NAME.load(Relaxed) as ID))?;
        let text = if rb_sys::RB_SYMBOL_P(name) { rb_sys::rb_sym2str(name) } else { name };
        str::from_utf8(Object::new(text).bytes()?).ok()
    }
}

impl Name {
    pub fn text<'a>(self) -> Option<&'a str> {
        // SAFETY: Ruby answers `false` for an id that has no name.
        str::from_utf8(unsafe { Object::new(rb_sys::rb_id2str(self.0)) }.bytes()?).ok()
    }
}

#[inline]
pub fn is_entry(object: Object) -> bool {
    let flags = object.flags();
    flags & vm::TAG == METHOD_ENTRY || flags & Type::RUBY_T_MASK as VALUE == SYMBOL
}

#[inline]
pub fn is_waiting() -> bool {
    NEWEST.load(Relaxed) != 0
}

/// Keeps a new entry, if there is one, and returns the one before.
pub fn exchange(newest: Option<Object>) -> Object {
    // SAFETY: the collector has kept it alive and in place.
    unsafe { Object::new(NEWEST.swap(newest.map_or(0, Object::address), Relaxed) as VALUE) }
}

/// Only where entries [are legible](is_legible).
pub fn read<'a>(object: Object) -> Option<Entry<'a>> {
    if !is_entry(object) {
        return None;
    }
    // SAFETY: it is a symbol or an internal object, and no slot is smaller than five words.
    unsafe {
        if object.flags() & vm::TAG != METHOD_ENTRY {
            let name = Object::new(rb_sys::rb_sym2str(object.address() as VALUE)).bytes()?;
            return str::from_utf8(name).ok().map(Entry::Symbol);
        }
        let MethodEntry { name, owner, definition, .. } = *(object.address() as *const MethodEntry);
        if owner == rb_sys::Qnil as VALUE {
            return Some(Entry::Miss(Name(name)));
        }
        let owner = Object::new(owner);
        (owner.sort() == Sort::Module).then_some(Entry::Method { owner, name: Name(name), definition })
    }
}

/// Whether this Ruby lays entries out as expected. The allocation hook must be on, and must keep what it is given.
pub fn is_legible(ruby: &Ruby) -> bool {
    let name = ruby.intern("__tia_never_defined__").as_raw();
    // SAFETY: the lookup runs no Ruby code, and what the hook kept is at least five words long.
    unsafe {
        rb_sys::rb_method_boundp(rb_sys::rb_cNilClass, name, 0);
        let newest = Object::new(NEWEST.load(Relaxed) as VALUE);
        newest.flags() & vm::TAG == METHOD_ENTRY && {
            let entry = *(newest.address() as *const MethodEntry);
            (entry.name, entry.owner) == (name, rb_sys::Qnil as VALUE)
        }
    }
}

/// The entries that are on the heap. They hold until anything is allocated.
pub fn live<'a>() -> impl Iterator<Item = Entry<'a>> {
    vm::find_objects(is_entry).into_iter().filter_map(read)
}

/// The hook's owner, if it is still Ruby's own.
pub fn idle_owner(ruby: &Ruby, hook: &str) -> Option<Object> {
    // SAFETY: these globals are classes, and never change.
    unsafe {
        let owner = if hook.starts_with("singleton_") { rb_sys::rb_cBasicObject } else { rb_sys::rb_cModule };
        (rb_sys::rb_method_basic_definition_p(owner, ruby.intern(hook).as_raw()) != 0).then(|| Object::new(owner))
    }
}
