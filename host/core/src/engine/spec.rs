//! The configuration of one policy.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::limits::Limits;
use super::wasm::Wasm;
use crate::event::Action;

/// A policy's component, with its settings, limits and grants.
///
/// # Examples
///
/// Add your own policy to a preset, and record its findings without enforcing them:
///
/// ```no_run
/// use fusebox_core::{Mode, Pipeline, PolicySpec, Preset, Settings, Wasm};
///
/// let wasm = Wasm::new(std::fs::read("no-friday-deploys.wasm")?);
/// let mut policy = PolicySpec::new("no-friday-deploys", wasm);
/// policy.settings = r#"{"timezone": "UTC"}"#.to_owned();
/// policy.mode = Mode::Shadow;
///
/// let pipeline = Pipeline::builder(Settings::preset(Preset::Standard)?).policy(policy).build()?;
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PolicySpec {
    /// The name that identifies the policy in findings and in a session's state.
    pub name: String,
    /// The component that implements the policy.
    pub wasm: Arc<Wasm>,
    /// The policy's own settings, as the text of a JSON object. The policy validates them when it
    /// is loaded.
    pub settings: String,
    /// Whether the policy's findings are enforced.
    pub mode: Mode,
    /// The action to take if the policy fails to evaluate a tool call.
    ///
    /// With [`Action::Ask`] or [`Action::Deny`], a fault on any other event only steers, and three
    /// consecutive faults halt the session. [`Action::Steer`] never halts, and [`Action::Halt`]
    /// always does.
    pub on_fault: Action,
    /// The resources that the policy may use.
    pub limits: Limits,
    /// What the policy may access in addition to events.
    pub grants: Grants,
}

/// Whether a policy runs, and whether its findings are enforced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The policy's findings are part of the decision.
    #[default]
    Enforce,
    /// The policy's findings are recorded as [shadow findings](crate::Decision::shadow_findings),
    /// and do not affect the action.
    Shadow,
    /// The policy is not loaded.
    Off,
}

/// What the user allows a policy to access in addition to events. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Grants {
    /// The globs of the files that the policy may read, relative to the workspace root.
    ///
    /// A policy that asks to read files fails to load if this is empty.
    pub workspace: Vec<String>,
}

impl PolicySpec {
    /// Creates an enforced policy with the default limits, and with no settings or grants.
    ///
    /// If the policy fails to evaluate a tool call, the call is denied.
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
