//! Evaluates one shell command without running it.

use std::path::Path;

use anyhow::Context;
use fusebox_core::event::{Action, CallFacts, Event, Finding, Kind, Notice, ToolCall};
use fusebox_core::pipeline::{DiskWorkspace, Input, Pipeline, SessionState};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::config::Home;
use crate::store::ConfigSnapshot;
use crate::workspace::{identify, local_paths};

/// What a command would do, and what each policy finds in it.
#[derive(Serialize)]
pub(crate) struct Explanation {
    pub(crate) facts: CallFacts,
    pub(crate) action: Option<Action>,
    /// One entry for each policy that evaluates tool calls.
    pub(crate) verdicts: Vec<PolicyFindings>,
    pub(crate) notices: Vec<Notice>,
}

#[derive(Serialize)]
pub(crate) struct PolicyFindings {
    pub(crate) policy: String,
    pub(crate) findings: Vec<ExplainedFinding>,
}

#[derive(Serialize)]
pub(crate) struct ExplainedFinding {
    #[serde(flatten)]
    pub(crate) finding: Finding,
    pub(crate) shadow: bool,
    /// The values of the settings that govern the rule.
    pub(crate) settings: Map<String, Value>,
}

impl Explanation {
    /// Evaluates a command as the first call of a new session. Nothing is run or recorded.
    pub(crate) fn evaluate(
        command: &str,
        cwd: &Path,
        root: &Path,
        pipeline: &Pipeline,
        home: &Home,
    ) -> anyhow::Result<Self> {
        let call = ToolCall::new("", "bash", serde_json::json!({ "command": command }))
            .in_directory(Some(cwd.to_string_lossy().into_owned()));
        let input = Input::Live { event: Event::from(Kind::ToolCall(call)), now: Timestamp::now() };
        let paths = local_paths(&root.to_string_lossy(), home, None);
        let mut workspace = DiskWorkspace::read_only(&paths)
            .with_checkpoints(None, &pipeline.settings().checkpoints);
        let mut state = SessionState::default();
        identify(state.context_mut(), pipeline.settings());
        let mut processed = pipeline.process(&mut state, &mut workspace, input)?;
        let evaluation = processed.evaluations.pop().context("the call was not evaluated")?;
        let snapshot = ConfigSnapshot::from_pipeline(pipeline);
        let decision = &evaluation.verdict.decision;
        let findings = decision
            .findings()
            .iter()
            .map(|finding| (finding, false))
            .chain(decision.shadow_findings().iter().map(|finding| (finding, true)));
        let explain = |(finding, shadow): (&Finding, bool)| {
            let value = |key: &String| {
                Some((key.clone(), snapshot.policies.get(&finding.policy)?.setting(key)?.clone()))
            };
            ExplainedFinding {
                finding: finding.clone(),
                shadow,
                settings: governing_settings(pipeline, finding).iter().filter_map(value).collect(),
            }
        };
        let verdict = |policy: &String| PolicyFindings {
            policy: policy.clone(),
            findings: findings
                .clone()
                .filter(|(finding, _)| finding.policy == *policy)
                .map(explain)
                .collect(),
        };
        let verdicts = evaluation.verdict.costs.keys().map(verdict).collect();
        Ok(Self {
            facts: evaluation.event.call().cloned().unwrap_or_default(),
            action: decision.action(),
            verdicts,
            notices: decision.notices().to_vec(),
        })
    }
}

/// Returns the names of the settings that govern a finding's rule.
fn governing_settings<'a>(pipeline: &'a Pipeline, finding: &Finding) -> &'a [String] {
    let mut policies = pipeline.loaded_policies().iter();
    let policy = policies.find(|policy| policy.spec().name == finding.policy);
    let mut rules = policy.into_iter().flat_map(|policy| &policy.description().rules);
    rules.find(|rule| rule.name == finding.rule).map_or(&[], |rule| &rule.settings)
}
