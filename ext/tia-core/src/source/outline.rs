//! One Ruby file as a list of units, each with a digest that ignores comments and layout.

use serde::{Deserialize, Serialize};

use super::{
    builder,
    facts::Facts,
    members::{Maker, Member},
    syntax,
};
use crate::map::frame;

/// The scope of code outside any class or module.
pub const TOP: u32 = 0;
pub const OBJECT: &str = "Object";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    /// A file that does not parse has no units and is changed as a whole.
    pub parsed: bool,
    pub scopes: Vec<Scope>,
    /// In source order; a parent comes before its children.
    pub units: Vec<Unit>,
    /// In the order of their units. They are stored after the rest, and may be absent.
    #[serde(skip)]
    pub members: Vec<Member>,
}

/// The top level, or one `class`, `module` or `class << self` body.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    /// The full names that the module may have: `class A::B` inside `X` opens `X::A::B` or `A::B`.
    pub modules: Vec<String>,
    pub outer: Option<u32>,
    pub class: bool,
    pub singleton: bool,
    /// Holds nothing but other modules, so it is a namespace and says nothing about its module.
    pub wrapper: bool,
    pub superclass: Option<String>,
    pub includes: Vec<String>,
    pub extends: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Unit {
    /// Matches the unit with itself in another version of the file.
    pub id: u64,
    /// Leaves out the bodies of the units inside it.
    pub digest: u64,
    pub role: Role,
    /// The scope it is written in; for a header, the scope it opens.
    pub scope: u32,
    /// The unit whose code holds this one.
    pub parent: Option<u32>,
    pub line: u32,
    pub last_line: u32,
    pub facts: Facts,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// `class A < B`, without its body.
    Header,
    Method(Method),
    Block(Timing),
    Statement(Statement),
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Method {
    pub name: String,
    pub singleton: bool,
    /// Parameters and visibility.
    pub signature: u64,
    /// The digest of the statement before it, which may act on it (`alias`, `sig`).
    pub follows: u64,
}

/// When a block runs, as far as its source tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Timing {
    Now,
    Unknown,
    Later,
}

/// What a statement at the top level or in a module's body is for.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Statement {
    /// Only defines constants. If its value is a literal, it cannot raise.
    Constant {
        literal: bool,
    },
    Require {
        relative: bool,
        target: String,
    },
    /// `describe` and its kin.
    Group,
    /// `test "name" do`.
    Test,
    /// `def A.name`, which belongs to `A` wherever it stands.
    Elsewhere,
    /// `include` or `prepend` of modules named by constants.
    Mixin,
    /// Shapes instances and leaves the module's own state alone.
    Instance,
    Other,
}

impl Outline {
    pub fn of(source: &[u8]) -> Self {
        syntax::parse(source, builder::build).unwrap_or_default()
    }

    pub fn encode(&self) -> Vec<u8> {
        frame::encode(&(self, &self.members))
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (outline, rest) = postcard::take_from_bytes(bytes).ok()?;
        Some(Self { members: frame::decode(rest).unwrap_or_default(), ..outline }).filter(Self::is_sound)
    }

    pub fn members_of(&self, unit: u32) -> &[Member] {
        let rest = &self.members[self.members.partition_point(|member| member.unit < unit)..];
        &rest[..rest.partition_point(|member| member.unit == unit)]
    }

    pub fn name_of<'a>(&'a self, member: &'a Member) -> &'a str {
        match &member.maker {
            Maker::Def { .. } => self.units[member.unit as usize].member().map_or("", |method| &method.name),
            Maker::Accessor(name) | Maker::Matcher(name) => name,
        }
    }

    pub fn has_matcher(&self, name: &str) -> bool {
        self.members.iter().any(|member| matches!(&member.maker, Maker::Matcher(own) if own == name))
    }

    pub fn scope_of(&self, unit: &Unit) -> &Scope {
        &self.scopes[unit.scope as usize]
    }

    pub fn numbered(&self) -> impl Iterator<Item = (u32, &Unit)> {
        (0..).zip(&self.units)
    }

    /// The units directly inside another.
    pub fn children(&self, parent: u32) -> impl Iterator<Item = (u32, &Unit)> {
        let last_line = self.units[parent as usize].last_line;
        let after = (parent + 1..).zip(&self.units[parent as usize + 1..]);
        after
            .take_while(move |(_, unit)| unit.parent.is_some() || unit.line <= last_line)
            .filter(move |(_, unit)| unit.parent == Some(parent))
    }

    /// The methods and blocks that a call event on this line can mean.
    pub fn called_at(&self, line: u32) -> Vec<u32> {
        let starting = self.numbered().filter(|(_, unit)| unit.line == line && !unit.is_load_time());
        let exact: Vec<_> = starting.map(|(index, _)| index).collect();
        if exact.is_empty() { self.running_at(line) } else { exact }
    }

    /// The units whose own code may be on this line.
    pub fn running_at(&self, line: u32) -> Vec<u32> {
        self.innermost(line, |_| true)
    }

    /// The statements or headers that are running when a load is at this line.
    pub fn loading_at(&self, line: u32) -> Vec<u32> {
        self.innermost(line, Unit::is_load_time)
    }

    fn innermost(&self, line: u32, keep: impl Fn(&Unit) -> bool) -> Vec<u32> {
        let around = self.numbered().filter(|(_, unit)| (unit.line..=unit.last_line).contains(&line) && keep(unit));
        let around: Vec<_> = around.collect();
        let start = around.iter().map(|(_, unit)| unit.line).max();
        let shares_line =
            |unit: &Unit| Some(unit.line) == start || (unit.last_line == line && unit.role != Role::Header);
        around.into_iter().filter(|(_, unit)| shares_line(unit)).map(|(index, _)| index).collect()
    }

    /// Whether the unit runs as the file loads.
    pub fn runs_at_load(&self, unit: &Unit) -> bool {
        match (&unit.role, unit.parent) {
            (Role::Block(Timing::Now), Some(parent)) => self.runs_at_load(&self.units[parent as usize]),
            _ => unit.is_load_time(),
        }
    }

    /// Whether leaving this test file unloaded can matter to no other file, once its requires are done.
    pub fn is_self_contained(&self) -> bool {
        let harmless = |unit: &Unit| {
            let role = match unit.role {
                Role::Statement(Statement::Group | Statement::Require { .. }) | Role::Block(_) => true,
                Role::Method(_) => unit.parent.is_some(),
                _ => false,
            };
            let quiet = unit.facts.writes.is_empty() && (unit.is_load_time() || !unit.facts.requires);
            role && unit.facts.defines.is_empty() && (quiet || !self.runs_at_load(unit))
        };
        self.parsed && self.units.iter().all(harmless)
    }

    pub fn requires(&self) -> impl Iterator<Item = (bool, &str)> {
        self.units.iter().filter_map(|unit| match &unit.role {
            Role::Statement(Statement::Require { relative, target }) => Some((*relative, target.as_str())),
            _ => None,
        })
    }

    /// Names the unit for a person.
    pub fn label(&self, unit: &Unit) -> String {
        let module = self.scope_of(unit).modules.first().map_or(OBJECT, String::as_str);
        match (&unit.role, unit.facts.defines.first()) {
            (Role::Header, _) => format!("the definition of {module}"),
            (Role::Method(method), _) => format!("{module}{}{}", if method.singleton { '.' } else { '#' }, method.name),
            (Role::Block(_), _) => "a block".into(),
            (Role::Statement(_), Some(constant)) => format!("the assignment of {constant}"),
            (Role::Statement(_), None) if unit.scope == TOP => "a top-level statement".into(),
            (Role::Statement(_), None) => format!("a statement in {module}"),
        }
    }

    /// Outlines come from the map, which may come from anywhere.
    fn is_sound(&self) -> bool {
        let scopes = (0..).zip(&self.scopes).all(|(index, scope)| scope.outer.is_none_or(|outer| outer < index));
        let unit = |(index, unit): (u32, &Unit)| {
            (unit.scope as usize) < self.scopes.len() && unit.parent.is_none_or(|parent| parent < index)
        };
        scopes
            && self.numbered().all(unit)
            && self.members.iter().all(|member| (member.unit as usize) < self.units.len())
    }
}

impl Unit {
    pub fn is_load_time(&self) -> bool {
        matches!(self.role, Role::Header | Role::Statement(_))
    }

    pub fn may_raise_at_load(&self) -> bool {
        self.is_load_time() && self.role != Role::Statement(Statement::Constant { literal: true })
    }

    /// The method, if this is one that its scope defines unconditionally.
    pub fn member(&self) -> Option<&Method> {
        match &self.role {
            Role::Method(method) if self.parent.is_none() => Some(method),
            _ => None,
        }
    }
}

/// The full name of `name` inside `module`.
pub fn join(module: &str, name: &str) -> String {
    if module == OBJECT { name.to_owned() } else { format!("{module}::{name}") }
}

/// Splits a full name into its module and its last segment.
pub fn split(name: &str) -> (&str, &str) {
    name.rsplit_once("::").unwrap_or((OBJECT, name))
}

/// A framework's base class for tests. Unlike other foreign modules, it has no user that goes unseen.
pub fn is_test_base(module: &str) -> bool {
    ["::TestCase", "::IntegrationTest", "::SystemTestCase"].iter().any(|end| module.ends_with(end))
}

/// Whether Ruby or a gem defined the module first. `listed` knows such constants, and has `A::` for each module `A`
/// whose constants were all looked at.
pub fn is_foreign(module: &str, listed: impl Fn(&str) -> bool) -> bool {
    let mut name = module;
    while !listed(name) {
        match name.rsplit_once("::") {
            Some((outer, _)) if !listed(&format!("{outer}::")) => name = outer,
            _ => return module == OBJECT,
        }
    }
    true
}
