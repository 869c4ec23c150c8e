//! Calls and runs that must not pass, however a limit, a failure or an approval gets in the way.

mod analysis;
mod approvals;
mod findings;
mod runs;
mod workspace;
