//! Builds, compares, signs, publishes and pulls bundles and policies, and follows a channel.

pub(crate) mod diff;
mod inspect;
mod network;
mod package;
mod publish;
pub(crate) mod pull;
mod refresh;
pub(crate) mod signing;

pub(crate) use inspect::RemoteInspection;
pub(crate) use network::Network;
pub(crate) use package::{build, open};
pub(crate) use publish::publish;
pub(crate) use refresh::refresh;
pub(crate) use signing::checked_identity;
