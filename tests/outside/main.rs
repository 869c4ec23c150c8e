//! Integration tests that use the binary and the libraries from outside, as users do.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "tests fail by panicking"
)]

mod across;
mod audit;
mod authoring;
mod cache;
mod checkpoints;
mod configuration;
mod conformance;
mod damage;
mod diagnostics;
mod distribution;
mod effects;
mod embedding;
mod fail_closed;
mod faulty_policies;
#[cfg(all(feature = "registry", feature = "server"))]
mod fleet;
mod guests;
mod interruptions;
mod large_changes;
mod live;
mod migrations;
mod notices;
mod released;
mod replay;
mod reports;
mod retention;
mod sandbox;
mod scenarios;
#[cfg(feature = "server")]
mod server;
mod services;
mod structure;
mod supervised;
mod test_env;
mod transcripts;
#[cfg(all(feature = "registry", feature = "server"))]
mod tutorials;
mod verification;
mod visibility;
#[cfg(all(feature = "registry", feature = "server"))]
mod write_failures;
