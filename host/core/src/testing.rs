//! Helpers for the unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Returns a configuration that generates the same cases on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Returns a cache directory next to the test binary, so that each policy is compiled only once.
pub(crate) fn cache_dir() -> std::path::PathBuf {
    std::env::current_exe().unwrap().with_file_name("fusebox-cache")
}
