//! The files of a generated project: domains of classes, a core that all of them use, and a spec for every third class.

use std::{fmt::Write, fs, path::Path};

pub const METHODS: usize = 8;
pub const TESTS_PER_FILE: usize = 20;
const DOMAIN: usize = 50;
/// The first classes are the core.
const CORE: usize = 2 * DOMAIN;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub tests: usize,
    /// How many keys a test touches while it runs.
    pub dependencies: usize,
}

/// SplitMix64, so that the project is the same everywhere.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % limit
    }

    /// Low numbers are the likelier.
    pub fn popular(&mut self, limit: usize) -> usize {
        let bound = self.below(limit) + 1;
        self.below(bound)
    }
}

pub fn class_name(class: usize) -> String {
    format!("Domain{}::Model{class}", class / DOMAIN)
}

pub fn class_path(class: usize) -> String {
    format!("lib/domain{}/model{class}.rb", class / DOMAIN)
}

/// The class that a spec file is about.
pub fn subject(spec: usize) -> usize {
    spec * 3
}

pub fn spec_path(spec: usize) -> String {
    format!("spec/domain{}/model{}_spec.rb", subject(spec) / DOMAIN, subject(spec))
}

/// The first class of each domain is the superclass of the others, and the very first is theirs.
pub fn superclass(class: usize) -> Option<usize> {
    (class > 0).then(|| if class.is_multiple_of(DOMAIN) { 0 } else { class / DOMAIN * DOMAIN })
}

impl Shape {
    pub fn specs(&self) -> usize {
        self.tests / TESTS_PER_FILE
    }

    pub fn classes(&self) -> usize {
        self.specs() * 3
    }

    /// The two methods that a method may call, each as a class and a number: half of all calls stay in the class,
    /// a quarter stay in the domain, a fifth go to the core, and the rest go anywhere.
    pub fn callees(&self, (class, method): (usize, usize)) -> [(usize, usize); 2] {
        let mut random = Random((class * METHODS + method) as u64);
        [(); 2].map(|()| {
            let other = match random.below(20) {
                0..10 => class,
                10..15 => class / DOMAIN * DOMAIN + random.popular(DOMAIN),
                _ if class < CORE => random.popular(CORE),
                15..19 => random.popular(CORE),
                _ => random.popular(self.classes()),
            };
            (other.min(self.classes() - 1), random.below(METHODS))
        })
    }

    pub fn write(&self, root: &Path) {
        let classes = (0..self.classes()).map(|class| (class_path(class), self.class_source(class)));
        for (name, source) in classes.chain((0..self.specs()).map(|spec| (spec_path(spec), spec_source(spec)))) {
            let path = root.join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, source)).unwrap();
        }
    }

    fn class_source(&self, class: usize) -> String {
        let parent = superclass(class).map_or(String::new(), |parent| format!(" < {}", class_name(parent)));
        let mut source =
            format!("module Domain{}\n  class Model{class}{parent}\n    LIMIT = {class}\n", class / DOMAIN);
        for method in 0..METHODS {
            let [first, second] = self.callees((class, method)).map(|(other, method)| match other == class {
                true => format!("step{method}(input - 1)"),
                false => format!("{}.new.step{method}(input - 1)", class_name(other)),
            });
            let body = format!("input > 0 ? {first} + {second} : {}", class * METHODS + method);
            write!(source, "\n    def step{method}(input)\n      {body}\n    end\n").unwrap();
        }
        source + "  end\nend\n"
    }
}

fn spec_source(spec: usize) -> String {
    let mut source = format!("RSpec.describe {} do\n", class_name(subject(spec)));
    for test in 0..TESTS_PER_FILE {
        let call = format!("subject.step{}({test})", test * METHODS / TESTS_PER_FILE);
        writeln!(source, "  it(\"handles case {test}\") {{ expect({call}).to be >= {spec} }}").unwrap();
    }
    source + "end\n"
}
