//! Stores, transfers and signs components, bundles and audit exports as OCI artifacts.

pub(crate) mod archive;
mod bundle;
mod component;
mod contents;
mod keyring;
mod keys;
mod lock;
mod manifest;
mod model;
mod reference;
mod referrer;
#[cfg(feature = "registry")]
mod registry;
mod release;
mod signature;
mod store;

pub(crate) use bundle::parse_bundle;
pub(crate) use component::Provenance;
pub(crate) use keyring::{Keyring, Revocations};
pub(crate) use keys::{PrivateKey, PublicKey};
pub(crate) use lock::Lock;
pub(crate) use manifest::{Descriptor, Identity, Manifest};
pub(crate) use model::Artifact;
pub(crate) use reference::Reference;
#[cfg(feature = "registry")]
pub(crate) use registry::{Registry, RetryLater};
pub(crate) use release::{BundleVersion, Release, Trial};
pub(crate) use store::Store;
