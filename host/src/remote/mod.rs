//! The client side of a session that a server decides. Facts are still computed on this machine.

mod client;
mod evaluator;
pub(crate) mod protocol;

pub(crate) use client::ServerClient;
pub(crate) use evaluator::ServerEvaluator;
