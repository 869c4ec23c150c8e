//! Runs the check on the new code with the tests from before the turn, in a scratch copy.

mod copy;
mod environment;
mod left_out;
mod originals;
mod prepare;
mod run;
mod scratch;

pub use run::{CheckOutput, Experiment, Invocation};
