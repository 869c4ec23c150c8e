//! Builds, compares, signs, publishes and pulls bundles and policies.

pub(crate) mod diff;
mod network;
mod package;
pub(crate) mod pull;
pub(crate) mod signing;

pub(crate) use network::Network;
pub(crate) use package::{build, open};
pub(crate) use signing::checked_identity;
