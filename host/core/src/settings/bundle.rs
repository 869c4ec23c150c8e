//! A bundle, which is a named and versioned set of policies with their settings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::engine::Wasm;

/// What a `source`, an entry of `bundles`, or one of the `files` of `rego` refers to.
pub enum Contents {
    Text(String),
    Component(Wasm),
    Bundle(Bundle),
}

/// A bundle. Its JSON form, which excludes the components, is a released format.
#[derive(Serialize, Deserialize)]
pub struct Bundle {
    pub name: String,
    pub version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub halt_ends: Option<Value>,
    pub policies: BTreeMap<String, BundledPolicy>,
    /// The component of each policy, by policy name.
    #[serde(skip)]
    pub components: BTreeMap<String, Wasm>,
}

/// One policy in a bundle.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct BundledPolicy {
    pub digest: String,
    pub version: String,
    pub required: bool,
    pub capabilities: Vec<String>,
    /// The policy's configuration table, without the `source` key.
    pub settings: Map<String, Value>,
}
