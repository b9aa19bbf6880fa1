//! The outlines of a project, joined by the names that they define.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    facts::{CLASS_VARIABLES, ON_ANY, THROUGH, Write, name_hash},
    outline::{OBJECT, Outline, Role, Scope, Statement, TOP, Unit, join, split},
    shared::SharedGroups,
};

/// What Ruby calls when a module is included or prepended.
pub const HOOKS: &[&str] = &["included", "prepended", "append_features", "prepend_features"];

/// A file's number in the index, with the number of a unit or of a scope in it.
pub type Place = (u32, u32);

#[derive(Default)]
pub struct Index {
    files: Vec<(String, Arc<Outline>)>,
    numbers: FxHashMap<String, u32>,
    scopes: FxHashMap<String, Vec<Place>>,
    assignments: FxHashMap<String, Vec<Place>>,
    methods: FxHashMap<u32, Vec<Place>>,
    pub shared_groups: SharedGroups,
    by_last_segment: FxHashMap<String, Vec<String>>,
    /// The last segments of the constant paths that some code reads.
    read: FxHashSet<String>,
    /// Superclasses and mixins.
    parents: FxHashMap<String, Vec<String>>,
    superclasses: FxHashSet<String>,
    memoising: FxHashSet<String>,
}

/// What a constant path may mean. The index also holds files that are never loaded, so there can be several answers.
#[derive(Debug, Default)]
pub struct Meaning {
    pub found: Vec<String>,
    /// Modules whose ancestors were searched.
    pub through: Vec<String>,
    /// No new definition could come between the reference and what it means.
    pub settled: bool,
    /// The reference is in no module, so only a constant of its very name can answer it.
    pub at_top: bool,
}

/// The part of the program that a unit helps to make up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    TopLevel,
    State,
    Body,
    Alone,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Module(String),
    Constant(String),
    Global(String),
    Foreign(String),
}

impl Placement {
    /// Only some statements need the index.
    pub fn of<'a>(outline: &Outline, unit: &Unit, index: impl Fn() -> &'a Index) -> Self {
        match &unit.role {
            Role::Header if outline.scope_of(unit).wrapper => Self::Alone,
            Role::Header => Self::State,
            Role::Method(method) if unit.parent.is_none() && method.singleton => Self::State,
            Role::Method(_) if unit.parent.is_none() => Self::Body,
            Role::Method(_) | Role::Block(_) | Role::Statement(Statement::Test | Statement::Elsewhere) => Self::Alone,
            // A constant that no code names is there for a gem to read, through the module.
            Role::Statement(Statement::Constant { .. }) => {
                let through_module = |name: &String| !index().read.contains(split(name).1);
                let in_body = unit.scope != TOP && unit.facts.defines.iter().any(through_module);
                if in_body { Self::Body } else { Self::Alone }
            }
            Role::Statement(_) if unit.scope == TOP => Self::TopLevel,
            Role::Statement(Statement::Instance) => Self::Body,
            Role::Statement(Statement::Mixin)
                if unit.facts.reads.iter().all(|path| index().is_plain(outline, unit, path)) =>
            {
                Self::Body
            }
            Role::Statement(_) => Self::State,
        }
    }
}

impl Index {
    pub fn new(files: Vec<(String, Arc<Outline>)>) -> Self {
        let mut index = Self::default();
        for (path, outline) in files {
            index.register(path, outline);
        }
        (0..index.files.len() as u32).for_each(|file| index.relate(file));
        index
    }

    pub fn add(&mut self, path: String, outline: Arc<Outline>) -> u32 {
        let file = self.register(path, outline);
        self.relate(file);
        file
    }

    fn register(&mut self, path: String, outline: Arc<Outline>) -> u32 {
        let file = self.files.len() as u32;
        for (number, scope) in (0..).zip(&outline.scopes).skip(1) {
            for module in &scope.modules {
                self.name(module);
                self.scopes.entry(module.clone()).or_default().push((file, number));
            }
        }
        for (number, unit) in outline.numbered() {
            for constant in &unit.facts.defines {
                self.name(constant);
                self.assignments.entry(constant.clone()).or_default().push((file, number));
            }
            for last in unit.facts.reads.iter().map(|path| split(path).1) {
                if !self.read.contains(last) {
                    self.read.insert(last.into());
                }
            }
            self.shared_groups.register((file, number), &outline);
            if unit.facts.memo.is_some() {
                self.memoising.extend(outline.scope_of(unit).modules.iter().cloned());
            }
            if let Role::Method(method) = &unit.role {
                self.methods.entry(name_hash(method.name.as_bytes())).or_default().push((file, number));
            }
        }
        self.numbers.insert(path.clone(), file);
        self.files.push((path, outline));
        file
    }

    fn name(&mut self, name: &str) {
        if !self.defines(name) {
            self.by_last_segment.entry(split(name).1.into()).or_default().push(name.into());
        }
    }

    fn relate(&mut self, file: u32) {
        let outline = self.outline(file).clone();
        for scope in outline.scopes.iter().skip(1) {
            let superclasses = self.superclasses(&outline, scope);
            let mut parents = superclasses.clone();
            parents.extend(scope.includes.iter().flat_map(|path| self.resolve_or_guess(&outline, scope, path)));
            self.superclasses.extend(superclasses);
            for module in scope.modules.iter().filter(|_| !parents.is_empty()) {
                self.parents.entry(module.clone()).or_default().extend(parents.iter().cloned());
            }
        }
    }

    pub fn file(&self, path: &str) -> Option<u32> {
        self.numbers.get(path).copied()
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &Outline)> {
        self.files.iter().map(|(path, outline)| (path.as_str(), &**outline))
    }

    pub fn path(&self, file: u32) -> &str {
        &self.files[file as usize].0
    }

    pub fn outline(&self, file: u32) -> &Arc<Outline> {
        &self.files[file as usize].1
    }

    pub fn unit(&self, (file, unit): Place) -> &Unit {
        &self.outline(file).units[unit as usize]
    }

    pub fn defines(&self, name: &str) -> bool {
        self.scopes.contains_key(name) || self.assignments.contains_key(name)
    }

    pub fn modules(&self) -> impl Iterator<Item = &str> {
        self.scopes.keys().map(String::as_str)
    }

    pub fn scopes(&self, module: &str) -> &[Place] {
        self.scopes.get(module).map_or(&[], Vec::as_slice)
    }

    pub fn assignments(&self, constant: &str) -> &[Place] {
        self.assignments.get(constant).map_or(&[], Vec::as_slice)
    }

    pub fn methods(&self, name: u32) -> &[Place] {
        self.methods.get(&name).map_or(&[], Vec::as_slice)
    }

    /// Whether the module's body has a `def` of this method.
    pub fn has_def(&self, module: &str, name: &str, singleton: bool) -> bool {
        self.methods(name_hash(name.as_bytes())).iter().any(|&place| {
            let unit = self.unit(place);
            unit.member().is_some_and(|method| method.singleton == singleton && method.name == name)
                && self.outline(place.0).scope_of(unit).modules.iter().any(|own| own == module)
        })
    }

    /// The singleton methods of this name that a module may answer to, each with its owner.
    pub fn singleton_methods(&self, module: &str, name: u32) -> Vec<(String, Place)> {
        let owners = self.lineage(module);
        let extends = |owner: &str, modules: &[String]| {
            self.scopes(owner).iter().any(|&(file, scope)| {
                let (outline, scope) = (self.outline(file), &self.outline(file).scopes[scope as usize]);
                scope
                    .extends
                    .iter()
                    .flat_map(|path| self.resolve(outline, scope, path).found)
                    .any(|name| modules.contains(&name))
            })
        };
        let owned = |&place: &Place| {
            let unit = self.unit(place);
            let modules = &self.outline(place.0).scope_of(unit).modules;
            let singleton = matches!(&unit.role, Role::Method(method) if method.singleton);
            let owner = owners
                .iter()
                .find(|owner| if singleton { modules.contains(owner) } else { extends(owner, modules) })?;
            Some((owner.clone(), place))
        };
        self.methods(name).iter().filter_map(owned).collect()
    }

    /// What `new` runs for a class.
    pub fn initializers(&self, class: &str) -> Vec<Place> {
        let lineage = self.lineage(class);
        let is_own = |place: &Place| {
            self.outline(place.0).scope_of(self.unit(*place)).modules.iter().any(|name| lineage.contains(name))
        };
        self.methods(name_hash(b"initialize")).iter().copied().filter(is_own).collect()
    }

    /// The classes that a unit makes a subclass of, by a header or by `Class.new`.
    pub fn subclassed(&self, outline: &Outline, unit: &Unit) -> Vec<String> {
        match (&unit.role, outline.scope_of(unit)) {
            (Role::Header, scope) => self.superclasses(outline, scope),
            (_, scope) if unit.facts.sends.contains(&("Class".into(), name_hash(b"new"))) => {
                unit.facts.reads.iter().flat_map(|path| self.resolve(outline, scope, path).found).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn descendants(&self, class: &str) -> Vec<String> {
        let heirs =
            self.parents.keys().filter(|&heir| heir != class && self.lineage(heir).iter().any(|name| name == class));
        let mut heirs: Vec<_> = heirs.cloned().collect();
        heirs.sort_unstable();
        heirs
    }

    pub fn parents(&self, module: &str) -> &[String] {
        self.parents.get(module).map_or(&[], Vec::as_slice)
    }

    /// Whether the module has memoising code, or has code that the index cannot place.
    pub fn memoises(&self, module: &str) -> bool {
        self.memoising.contains(module) || self.scopes(module).is_empty()
    }

    pub fn has_heirs(&self, class: &str) -> bool {
        self.superclasses.contains(class)
    }

    pub fn has_superclass_named(&self, last_segment: &str) -> bool {
        let mut superclasses = self.files().flat_map(|(_, outline)| &outline.scopes).flat_map(|it| &it.superclass);
        superclasses.any(|path| split(path).1 == last_segment)
    }

    /// The module and all its ancestors in the project.
    pub fn lineage(&self, module: &str) -> Vec<String> {
        let (mut all, mut next) = (vec![module.to_owned()], 0);
        while let Some(current) = all.get(next) {
            let new: Vec<_> = self.parents(current).iter().filter(|parent| !all.contains(parent)).cloned().collect();
            all.extend(new);
            next += 1;
        }
        all
    }

    pub fn superclasses(&self, outline: &Outline, scope: &Scope) -> Vec<String> {
        let (Some(path), Some(outer)) = (&scope.superclass, scope.outer) else { return Vec::new() };
        let mut found = self.resolve_or_guess(outline, &outline.scopes[outer as usize], path);
        found.retain(|name| !scope.modules.contains(name));
        found
    }

    pub fn resolve(&self, outline: &Outline, scope: &Scope, path: &str) -> Meaning {
        let nesting =
            std::iter::successors(Some(scope), |scope| scope.outer.map(|outer| &outline.scopes[outer as usize]));
        self.resolve_in(&nesting.flat_map(|scope| &scope.modules).map(String::as_str).collect::<Vec<_>>(), path)
    }

    /// `nesting` lists the modules around the reference, innermost first.
    pub fn resolve_in(&self, nesting: &[&str], path: &str) -> Meaning {
        let (nesting, path) = path.strip_prefix("::").map_or((nesting, path), |rest| (&[OBJECT], rest));
        let Some(innermost) = nesting.first() else { return Meaning::default() };
        let own = join(innermost, path);
        let lexical = nesting.iter().map(|module| join(module, path));
        let inherited = self.lineage(innermost).into_iter().skip(1).map(|module| join(&module, path));
        let mut meaning = Meaning { settled: self.defines(&own), at_top: *innermost == OBJECT, ..Meaning::default() };
        meaning.found = lexical.chain(inherited).filter(|name| self.defines(name)).collect();
        // What is written in the very module cannot be missing while that module's code runs.
        if meaning.settled && self.scopes(innermost).len() <= 1 {
            meaning.found.truncate(1);
        }
        if let (true, Some((prefix, last))) = (meaning.found.is_empty(), path.rsplit_once("::")) {
            meaning.through = self.resolve_in(nesting, prefix).found;
            let members =
                meaning.through.iter().flat_map(|module| self.lineage(module)).map(|module| join(&module, last));
            meaning.found = members.filter(|name| self.defines(name)).collect();
            if meaning.found.is_empty() && meaning.through.iter().any(|name| self.scopes(name).is_empty()) {
                meaning.found = self.guess(last);
            }
        }
        meaning
    }

    /// Every constant whose name ends in `path`.
    pub fn guess(&self, path: &str) -> Vec<String> {
        let path = path.trim_start_matches(ON_ANY);
        let named = self.by_last_segment.get(split(path).1).into_iter().flatten();
        named
            .filter(|name| name.strip_suffix(path).is_some_and(|rest| rest.is_empty() || rest.ends_with("::")))
            .cloned()
            .collect()
    }

    pub fn resolve_or_guess(&self, outline: &Outline, scope: &Scope, path: &str) -> Vec<String> {
        Some(self.resolve(outline, scope, path).found)
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| self.guess(path))
    }

    pub fn targets(&self, outline: &Outline, unit: &Unit, write: &Write) -> Vec<Target> {
        if write.target.starts_with('$') {
            return vec![Target::Global(write.target.clone())];
        }
        if write.target == CLASS_VARIABLES {
            return outline.scope_of(unit).modules.iter().cloned().map(Target::Module).collect();
        }
        if let Some(reader) = write.target.strip_prefix(THROUGH) {
            return self.returned_by(outline, unit, reader);
        }
        let found = self.resolve(outline, outline.scope_of(unit), &write.target).found;
        if found.is_empty() {
            return vec![Target::Foreign(write.target.clone())];
        }
        let kind =
            |name: String| if self.scopes(&name).is_empty() { Target::Constant(name) } else { Target::Module(name) };
        found.into_iter().map(kind).collect()
    }

    /// The project's shared things that a reader method of the unit's module may hand out.
    fn returned_by(&self, outline: &Outline, unit: &Unit, reader: &str) -> Vec<Target> {
        let lineage: Vec<_> = outline.scope_of(unit).modules.iter().flat_map(|module| self.lineage(module)).collect();
        let mut found = Vec::new();
        for &place in self.methods(name_hash(reader.as_bytes())) {
            let (outline, method) = (self.outline(place.0), self.unit(place));
            let is_related = outline.scope_of(method).modules.iter().any(|module| lineage.contains(module));
            for path in method.facts.reads.iter().filter(|_| is_related) {
                let targets = self.targets(outline, method, &Write { target: path.clone(), certain: true });
                let is_made = method.facts.sends.contains(&(path.clone(), name_hash(b"new")));
                found.extend(targets.into_iter().filter(|target| !is_made && !matches!(target, Target::Foreign(_))));
            }
        }
        found
    }

    /// Whether including the module is known to do nothing but add instance methods.
    fn is_plain(&self, outline: &Outline, unit: &Unit, path: &str) -> bool {
        let found = self.resolve(outline, outline.scope_of(unit), path).found;
        let hooked = |module: &String| {
            let concern = |&(file, scope): &Place| {
                self.outline(file).scopes[scope as usize].extends.iter().any(|path| path.ends_with("Concern"))
            };
            let scopes = self.scopes(module);
            scopes.is_empty() || scopes.iter().any(concern) || !self.hooks(module).is_empty()
        };
        !found.is_empty() && !found.iter().any(hooked)
    }

    /// The methods that run when the module is mixed in.
    pub fn hooks(&self, module: &str) -> Vec<(String, Place)> {
        HOOKS.iter().flat_map(|hook| self.singleton_methods(module, name_hash(hook.as_bytes()))).collect()
    }
}
