//! The components and settings that judge, as the journal keeps them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Guard;
use crate::config::HaltEnds;
use crate::engine::{Grants, Limits, Mode, Policy, PolicySpec, Wasm, sha256};
use crate::event::Action;

pub(crate) const HOST: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Judges {
    pub(crate) host: String,
    /// The server that decides, and holds the policies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) server: Option<String>,
    pub(crate) halt_ends: HaltEnds,
    pub(crate) policies: BTreeMap<String, Judge>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Judge {
    version: String,
    pub(crate) summary: String,
    pub(crate) judges_calls: bool,
    pub(crate) sha256: String,
    pub(crate) mode: Mode,
    on_fault: Action,
    limits: Limits,
    grants: Grants,
    /// As the policy is given them.
    pub(crate) settings: Map<String, Value>,
    /// What it says that it assumes for the others.
    defaults: Map<String, Value>,
}

impl Judge {
    fn of(policy: &Policy) -> Self {
        let (spec, description) = (policy.spec(), policy.description());
        Self {
            version: description.version.clone(),
            summary: description.summary.clone(),
            judges_calls: description.wants("tool-call"),
            sha256: spec.wasm.digest.clone(),
            mode: spec.mode,
            on_fault: spec.on_fault,
            limits: spec.limits,
            grants: spec.grants.clone(),
            settings: serde_json::from_str(&spec.settings).unwrap_or_default(),
            defaults: description.defaults(),
        }
    }

    pub(crate) fn setting(&self, key: &str) -> Option<&Value> {
        self.settings.get(key).or_else(|| self.defaults.get(key))
    }

    /// What it takes to have it judge again.
    pub(crate) fn spec(&self, name: &str, wasm: Wasm) -> PolicySpec {
        let Self { mode, on_fault, limits, .. } = *self;
        let settings = Value::from(self.settings.clone()).to_string();
        PolicySpec {
            name: name.to_owned(),
            wasm: Arc::new(wasm),
            settings,
            mode,
            on_fault,
            limits,
            grants: self.grants.clone(),
        }
    }
}

impl Judges {
    pub(crate) fn of(guard: &Guard) -> Self {
        let policies = guard
            .engine
            .policies()
            .iter()
            .map(|policy| (policy.spec().name.clone(), Judge::of(policy)));
        Self {
            host: HOST.to_owned(),
            server: guard.remote.as_ref().map(|remote| remote.server.url.clone()),
            halt_ends: guard.config.halt_ends,
            policies: policies.collect(),
        }
    }

    /// Changes whenever [`Self::of`] would, at a cost that every hook can pay.
    pub(super) fn stamp(guard: &Guard) -> serde_json::Result<String> {
        let specs: Vec<_> = guard.engine.policies().iter().map(Policy::spec).collect();
        serde_json::to_vec(&(HOST, specs, guard.config.halt_ends, &guard.config.server)).map(sha256)
    }
}
