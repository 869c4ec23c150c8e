//! The configuration that made a decision, in the form that the journal stores.

use std::collections::BTreeMap;

use fusebox_core::engine::{Grants, Limits, Mode, Policy, PolicySpec, Wasm};
use fusebox_core::event::Action;
use fusebox_core::pipeline::Pipeline;
use fusebox_core::settings::{HaltEnds, Settings, builtin};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) const HOST_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Everything that is needed to evaluate a session's events again.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ConfigSnapshot {
    /// The version of Fusebox.
    pub(crate) host: String,
    /// The URL of the server that decides, in which case the server has the policies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) server: Option<String>,
    /// The name, version and digest of the bundle from the machine's channel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) bundle: Option<String>,
    /// The policies whose questions only the organization's approvers could answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) approver_policies: Vec<String>,
    pub(crate) halt_ends: HaltEnds,
    pub(crate) policies: BTreeMap<String, PolicySnapshot>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct PolicySnapshot {
    version: String,
    pub(crate) summary: String,
    #[serde(rename = "judges_calls")]
    pub(crate) evaluates_calls: bool,
    pub(crate) sha256: String,
    pub(crate) mode: Mode,
    on_fault: Action,
    limits: Limits,
    grants: Grants,
    /// The settings that the policy is given.
    pub(crate) settings: Map<String, Value>,
    /// The defaults that the policy declares for the other settings.
    defaults: Map<String, Value>,
    /// The keys of the settings that control each rule. Version 0.1.0 did not record them.
    #[serde(default)]
    pub(crate) rule_settings: BTreeMap<String, Vec<String>>,
}

impl ConfigSnapshot {
    pub(crate) fn from_pipeline(pipeline: &Pipeline) -> Self {
        let settings = pipeline.settings();
        let server = settings.server.as_ref().filter(|_| pipeline.is_remote());
        let entry = |policy: &Policy| (policy.spec().name.clone(), PolicySnapshot::new(policy));
        Self {
            host: HOST_VERSION.to_owned(),
            server: server.map(|server| server.url.clone()),
            bundle: settings.channel.as_ref().map(|channel| channel.title.clone()),
            approver_policies: settings.approver_policies(),
            halt_ends: settings.halt_ends,
            policies: pipeline.loaded_policies().iter().map(entry).collect(),
        }
    }

    /// Returns the settings that load these policies again. `component` gets a name and a digest.
    pub(crate) fn settings<E>(
        &self,
        mut component: impl FnMut(&str, &str) -> Result<Vec<u8>, E>,
    ) -> Result<Settings, E> {
        let spec = |(name, policy): (&String, &PolicySnapshot)| {
            let wasm = Wasm::new(component(name, &policy.sha256)?);
            Ok(policy.spec(name, builtin::prefer_built_in(wasm)))
        };
        let mut settings =
            Settings::only(self.policies.iter().map(spec).collect::<Result<_, _>>()?);
        settings.halt_ends = self.halt_ends;
        Ok(settings)
    }
}

impl PolicySnapshot {
    fn new(policy: &Policy) -> Self {
        let (spec, description) = (policy.spec(), policy.description());
        Self {
            version: description.version.clone(),
            summary: description.summary.clone(),
            evaluates_calls: description.subscribes_to("tool-call"),
            sha256: spec.wasm.digest.clone(),
            mode: spec.mode,
            on_fault: spec.on_fault,
            limits: spec.limits,
            grants: spec.grants.clone(),
            settings: serde_json::from_str(&spec.settings).unwrap_or_default(),
            defaults: description.defaults(),
            rule_settings: description
                .rules
                .iter()
                .map(|rule| (rule.name.clone(), rule.settings.clone()))
                .collect(),
        }
    }

    /// Returns the value of a setting, or its default.
    pub(crate) fn setting(&self, key: &str) -> Option<&Value> {
        self.settings.get(key).or_else(|| self.defaults.get(key))
    }

    /// Returns the specification that loads this policy again from its component.
    fn spec(&self, name: &str, wasm: Wasm) -> PolicySpec {
        let mut spec = PolicySpec::new(name, wasm);
        spec.settings = Value::from(self.settings.clone()).to_string();
        spec.mode = self.mode;
        spec.on_fault = self.on_fault;
        spec.limits = self.limits;
        spec.grants = self.grants.clone();
        spec
    }
}
