//! Tests for building, signing, publishing and pulling bundles.

mod bundles;
mod helpers;
#[cfg(all(feature = "registry", feature = "server"))]
pub(crate) mod hosted;
#[cfg(feature = "registry")]
pub(crate) mod registry;
#[cfg(feature = "registry")]
mod sigstore;
#[cfg(feature = "registry")]
mod tls;
#[cfg(feature = "registry")]
mod unreliable;

pub(crate) use helpers::{build_bundle, is_denied_by_bundle, write_key};
