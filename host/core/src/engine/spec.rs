use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Limits, Wasm};
use crate::event::Action;

/// Everything that decides how one policy judges.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PolicySpec {
    pub name: String,
    pub wasm: Arc<Wasm>,
    /// A JSON object.
    pub settings: String,
    pub mode: Mode,
    pub on_fault: Action,
    pub limits: Limits,
    pub grants: Grants,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    /// Its findings are recorded, and change nothing.
    Shadow,
    Off,
}

/// What a user lets a policy do beside reading events.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Grants {
    /// Globs of the files that it may read, from the workspace's root.
    pub workspace: Vec<String>,
}

impl PolicySpec {
    /// With no settings and no grants, under the default limits.
    pub fn new(name: &str, wasm: Wasm) -> Self {
        Self {
            name: name.to_owned(),
            wasm: Arc::new(wasm),
            settings: "{}".to_owned(),
            mode: Mode::Enforce,
            on_fault: Action::Deny,
            limits: Limits::default(),
            grants: Grants::default(),
        }
    }
}
