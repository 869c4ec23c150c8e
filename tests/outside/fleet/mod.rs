//! Tests for an organization's channel, its controls, and the collection of its machines' decisions.

mod channel;
mod collection;
mod controls;
pub(crate) mod helpers;
mod inbox;
mod managed;
mod oidc;
mod operations;
mod receiver;
mod rollout;
