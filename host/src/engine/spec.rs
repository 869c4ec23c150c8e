use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Limits, Wasm};
use crate::event::Action;

/// Everything that decides how one policy judges.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct PolicySpec {
    pub(crate) name: String,
    pub(crate) wasm: Arc<Wasm>,
    /// A JSON object.
    pub(crate) settings: String,
    pub(crate) mode: Mode,
    pub(crate) on_fault: Action,
    pub(crate) limits: Limits,
    pub(crate) grants: Grants,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    #[default]
    Enforce,
    /// Its findings are recorded, and change nothing.
    Shadow,
    Off,
}

/// What a user lets a policy do beside reading events.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Grants {
    /// Globs of the files that it may read, from the workspace's root.
    pub(crate) workspace: Vec<String>,
}

impl PolicySpec {
    /// With no settings and no grants, under the default limits.
    pub(crate) fn new(name: &str, wasm: Wasm) -> Self {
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
