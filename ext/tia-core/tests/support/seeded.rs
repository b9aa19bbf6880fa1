//! Repeatable property tests.

use proptest::test_runner::{Config, RngSeed};

/// The same cases each time, unless `PROPTEST_RNG_SEED` and `PROPTEST_CASES` ask for others.
pub fn seeded(cases: u32) -> Config {
    let given = Config::default();
    let is_set = |name| std::env::var_os(name).is_some();
    Config {
        cases: if is_set("PROPTEST_CASES") { given.cases } else { cases },
        rng_seed: if is_set("PROPTEST_RNG_SEED") { given.rng_seed } else { RngSeed::Fixed(1) },
        failure_persistence: None,
        ..given
    }
}
