//! Which project classes an object belongs to, and whether the running test made it.

use rustc_hash::FxHashMap;
use tia_core::record::{
    Recorder, Site,
    code::{Ancestry, Class, Receiver},
};

use crate::{
    methods::Methods,
    vm::{self, Object, Sort},
};

/// Beyond this, objects count as old, which only makes more memos inherited.
const MAX_BIRTHS: usize = 1 << 18;
const RECENT_BITS: u32 = 13;
const RECENT: usize = 1 << RECENT_BITS;

/// Marks a maker as the load of a file. Any other is a frame: a test, or work in one.
const LOAD: u64 = 1 << 63;

/// Keyed by address, so that no object is kept alive. An entry goes when its address is used again.
pub struct Classes {
    /// The entries of `known` that were last used, by a hash of their keys.
    recent: Box<[(usize, Option<Class>); RECENT]>,
    /// A module as a receiver is keyed by its address plus one.
    known: FxHashMap<usize, Option<Class>>,
    /// The maker of each object, in one word, since there are many.
    births: FxHashMap<usize, u64>,
    pub methods: Methods,
}

pub fn ancestry<'a>(object: Object) -> Ancestry<'a> {
    match object.class() {
        Some(class) if object.sort() != Sort::Module => of_instances(class),
        class => {
            let classes = object.chain().filter_map(Object::module_name).collect();
            Ancestry { singleton: true, classes, mixins: class.map(of_instances).unwrap_or_default().mixins }
        }
    }
}

pub fn of_instances<'a>(class: Object) -> Ancestry<'a> {
    let mixins =
        class.chain().filter(|link| link.sort() == Sort::Inclusion).filter_map(|link| link.class()?.module_name());
    Ancestry {
        singleton: false,
        classes: class.chain().filter_map(Object::module_name).collect(),
        mixins: mixins.collect(),
    }
}

impl Default for Classes {
    fn default() -> Self {
        Self {
            recent: Box::new([(0, None); RECENT]),
            known: FxHashMap::default(),
            births: FxHashMap::default(),
            methods: Methods::default(),
        }
    }
}

fn load_of(site: Site) -> u64 {
    LOAD | u64::from(site.file)
}

#[inline]
fn slot(key: usize) -> usize {
    ((key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize
}

impl Classes {
    #[inline(always)]
    pub fn of(&mut self, object: Object, recorder: &mut Recorder) -> Option<Class> {
        if vm::take_compacted() {
            self.forget_addresses(recorder);
        }
        let key = if object.sort() == Sort::Module { object.address() + 1 } else { object.class()?.address() };
        match self.recent[slot(key)] {
            (recent, class) if recent == key => class,
            _ => self.learn(key, object, recorder),
        }
    }

    #[cold]
    fn forget_addresses(&mut self, recorder: &mut Recorder) {
        self.methods.give_up(recorder);
        self.forget();
        self.forget_births();
    }

    #[cold]
    fn learn(&mut self, key: usize, object: Object, recorder: &mut Recorder) -> Option<Class> {
        let class = *self.known.entry(key).or_insert_with(|| {
            recorder.class(&ancestry(object)).inspect(|_| self.methods.relate_receiver(object, recorder))
        });
        self.recent[slot(key)] = (key, class);
        class
    }

    #[inline]
    pub fn receiver(&mut self, object: Object, recorder: &mut Recorder, site: Option<Site>) -> Receiver {
        let class = self.of(object, recorder);
        let made_now = || match (self.births.get(&object.address()), site) {
            (Some(&maker), Some(site)) => maker == load_of(site),
            (Some(&maker), None) => recorder.is_open(maker),
            _ => false,
        };
        // The runner makes a test's own object just before the test.
        let young = object.sort() == Sort::Instance && (class.is_some_and(|class| class.test_case) || made_now());
        Receiver { class, young }
    }

    pub fn module_born(&mut self, module: Object) {
        self.methods.module_born(module);
        self.forget_one(module);
    }

    fn forget_one(&mut self, module: Object) {
        for key in [module.address(), module.address() + 1] {
            self.known.remove(&key);
            self.recent[slot(key)].0 = 0;
        }
    }

    pub fn instance_born(&mut self, object: Object, site: Option<Site>, frame: Option<u64>) {
        match site.map(load_of).or(frame) {
            Some(maker) if self.births.len() < MAX_BIRTHS => drop(self.births.insert(object.address(), maker)),
            _ => drop(self.births.remove(&object.address())),
        }
    }

    /// A module was mixed into the object. Others share no part of an instance's ancestry that it could alter.
    pub fn extended(&mut self, object: Object) {
        match object.class().filter(|_| object.sort() == Sort::Instance) {
            Some(singleton) => self.forget_one(singleton),
            None => self.forget(),
        }
    }

    pub fn forget(&mut self) {
        self.known.drain().for_each(|(key, _)| self.recent[slot(key)].0 = 0);
    }

    /// Clearing takes time in proportion to capacity, which one big test must not make all others pay.
    pub fn forget_births(&mut self) {
        let used = self.births.len();
        self.births.clear();
        self.births.shrink_to(used.max(1024) * 4);
    }
}
