//! The map under merging, damage and sudden death. One binary, since each costs a link.

mod brevity;
mod damage;
mod deaths;
mod merging;
#[path = "../support/seeded.rs"]
mod seeded;
mod support;
