//! Tests that no limit, failure or approval lets a forbidden call or run pass.

mod analysis;
mod approvals;
mod findings;
mod runs;
mod workspace;
