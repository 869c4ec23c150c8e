//! The client of a server, and the messages that the two exchange.

mod client;
mod evaluator;
pub(crate) mod protocol;
mod transport;
pub(crate) mod upload;

pub(crate) use client::ServerClient;
pub(crate) use evaluator::ServerEvaluator;
pub(crate) use transport::ErrorStatus;
