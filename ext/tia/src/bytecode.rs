//! Reads compiled code that has no source file to outline: templates and evaluated strings.

use magnus::{RArray, Symbol, Value};
use tia_core::source::facts::ON_ANY;

use crate::values;

#[derive(Default)]
pub struct Scan {
    pub constants: Vec<String>,
    /// The methods that it leaves behind, which later tests may call.
    pub methods: Vec<String>,
    branches: bool,
    stores: bool,
}

impl Scan {
    /// Whether its methods may keep a result for later calls.
    pub fn memoises(&self) -> bool {
        !self.methods.is_empty() && self.branches && self.stores
    }
}

/// `code` is the result of `InstructionSequence#to_a`, in which nested code and rescue clauses are nested arrays.
pub fn scan(code: RArray) -> Scan {
    let mut found = Scan::default();
    visit(code, &mut found);
    found.constants.sort_unstable();
    found.constants.dedup();
    found
}

fn visit(array: RArray, found: &mut Scan) {
    let entry = |position| array.entry::<Value>(position).ok();
    let constant =
        |position| entry(position).and_then(values::text).filter(|name| name.starts_with(char::is_uppercase));
    match entry(0).and_then(Symbol::from_value).and_then(|name| name.name().ok()).as_deref() {
        Some("opt_getconstant_path") => {
            let segments = entry(1).and_then(RArray::from_value).into_iter().flatten().filter_map(values::text);
            return found.constants.push(segments.collect::<Vec<_>>().join("::"));
        }
        Some("getconstant") => found.constants.extend(constant(1).map(|name| format!("{ON_ANY}{name}"))),
        Some("defined") => found.constants.extend(constant(2)),
        Some("defineclass") => found.constants.extend(constant(1)),
        Some("definemethod" | "definesmethod") => {
            found.methods.push(entry(1).and_then(values::text).unwrap_or_default())
        }
        Some("branchif" | "definedivar") => found.branches = true,
        Some("setinstancevariable" | "setclassvariable" | "opt_aset") => found.stores = true,
        _ => {}
    }
    (0..array.len() as isize).filter_map(entry).filter_map(RArray::from_value).for_each(|inner| visit(inner, found));
}
