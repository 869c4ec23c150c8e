//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A cache of compiled code beside the test binary, so that each policy is compiled once.
pub(crate) fn cache_folder() -> std::path::PathBuf {
    std::env::current_exe().unwrap().with_file_name("fusebox-cache")
}
