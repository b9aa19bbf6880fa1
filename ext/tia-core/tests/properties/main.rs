//! What must hold for any source, edit or query. The map's properties are in `tests/map`.

mod digests;
mod scanners;
#[path = "../support/seeded.rs"]
mod seeded;
mod selection;
