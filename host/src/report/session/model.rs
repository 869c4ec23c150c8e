//! The data in a session's report. The field names are the keys of `fusebox report --json`.

use std::collections::{BTreeMap, BTreeSet};

use fusebox_core::event::{
    Action, Author, Change, ChangeKind, Check, Finding, Notice, Tokens, Verification,
};
use fusebox_core::facts::disk::checkpoints::ReturnPoint;
use fusebox_core::pipeline::{Halt, HaltCause};
use serde::Serialize;

use super::actions::Actions;
use crate::report::round_prompt::RoundPrompt;
use crate::store::{ConfigSnapshot, SessionRecord};

#[derive(Debug, Default, Serialize)]
pub(crate) struct SessionReport {
    pub(crate) session: String,
    pub(crate) agent: String,
    pub(crate) workspace: String,
    /// The goal of a supervised run, or the user's last prompt in any other session.
    pub(crate) goal: Option<String>,
    /// The user's first prompt, unless it is the goal. A later one can be just "yes".
    pub(crate) first_prompt: Option<String>,
    pub(crate) outcome: SessionOutcome,
    /// The findings that explain the current halt.
    pub(crate) halt: Vec<Finding>,
    #[serde(skip)]
    pub(super) halt_cause: Option<HaltCause>,
    /// The first reason why some of the agent's work was not evaluated.
    #[serde(skip)]
    pub(super) unverified: Option<String>,
    pub(crate) round: u32,
    pub(crate) last_error: Option<String>,
    pub(crate) tool_calls: u64,
    pub(crate) tokens: Tokens,
    pub(crate) cost_usd: Option<f64>,
    pub(crate) cost_is_estimate: bool,
    pub(crate) rounds: Vec<Round>,
    pub(crate) last_actions: Actions,
    pub(crate) files_changed: Vec<FileChange>,
    /// `None` if the workspace was not fully watched, or if an enforcing policy faulted.
    pub(crate) tests_untouched: Option<bool>,
    pub(crate) tests_changed: Vec<String>,
    /// The last comparison with the original tests, unless the agent has changed files since.
    pub(crate) verification: Option<Verification>,
    /// The same as one sentence.
    pub(crate) verification_summary: Option<String>,
    pub(crate) rules: Vec<RuleCount>,
    pub(crate) notices: Vec<Notice>,
    /// The checkpoint to return to, if the session is halted and has changed files.
    pub(crate) checkpoint: Option<ReturnPoint>,
    pub(crate) restart_prompt: Option<String>,
    #[serde(skip)]
    pub(crate) last_check: Option<Check>,
    #[serde(skip)]
    pub(super) changes: BTreeMap<String, Change>,
    /// The files whose change a policy objected to, and that are neither restored nor approved.
    #[serde(skip)]
    pub(super) out_of_bounds: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SessionOutcome {
    /// The session has neither halted nor passed.
    #[default]
    Open,
    Halted,
    /// The check of a supervised run passed, and no policy objected to the finish.
    Passed,
}

impl SessionOutcome {
    pub(crate) fn new(session: &SessionRecord, halt: Option<&Halt>) -> Self {
        match halt {
            Some(_) => Self::Halted,
            None if session.state.has_passed() => Self::Passed,
            None => Self::Open,
        }
    }
}

#[derive(Debug, Default, Serialize)]
#[expect(clippy::struct_field_names, reason = "`round` is the key in the JSON output")]
pub(crate) struct Round {
    pub(crate) round: u32,
    pub(crate) files: BTreeSet<String>,
    /// `None` if the round ended before its check.
    pub(crate) passed: Option<bool>,
    pub(crate) error: Option<String>,
    /// The session's total at the end of the round, as is `cost_usd`.
    pub(crate) tokens: u64,
    pub(crate) cost_usd: Option<f64>,
    pub(crate) cost_is_estimate: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct FileChange {
    pub(crate) path: String,
    pub(crate) kind: ChangeKind,
    pub(crate) author: Author,
}

/// The number of findings with the same rule and action.
#[derive(Debug, Serialize)]
pub(crate) struct RuleCount {
    pub(crate) policy: String,
    pub(crate) rule: String,
    pub(crate) action: Action,
    pub(crate) shadow: bool,
    pub(crate) count: u64,
}

impl RuleCount {
    pub(crate) fn name(&self) -> String {
        format!("{}/{}", self.policy, self.rule)
    }
}

impl SessionReport {
    /// Returns the first and the latest prompt, each with a label.
    pub(crate) fn prompts(&self) -> impl Iterator<Item = (&str, &String)> {
        ["Goal", "Latest prompt"].into_iter().zip(self.first_prompt.iter().chain(&self.goal))
    }

    /// Returns why some of the work was not evaluated, unless the halt already explains that.
    pub(crate) fn unverified_reason(&self) -> Option<&str> {
        self.unverified.as_deref().filter(|_| self.halt_cause != Some(HaltCause::Unverified))
    }

    pub(super) fn build_restart_prompt(&self, snapshot: Option<&ConfigSnapshot>) -> String {
        let is_policy_halt = self.halt_cause == Some(HaltCause::Policy);
        let mut reasons = if is_policy_halt { self.halt.clone() } else { Vec::new() };
        // A halt's remedy tells the agent to stop, which is the wrong advice for a fresh start.
        for finding in &mut reasons {
            "Take another approach.".clone_into(&mut finding.remedy);
        }
        RoundPrompt { remedies: &reasons, ..self.round_prompt(snapshot) }.to_string()
    }

    /// Returns a prompt that describes the session so far, with no round number or remedies.
    pub(crate) fn round_prompt<'a>(
        &'a self,
        snapshot: Option<&'a ConfigSnapshot>,
    ) -> RoundPrompt<'a> {
        RoundPrompt {
            round: None,
            goal: self.goal.as_deref(),
            first_prompt: self.first_prompt.as_deref(),
            last_check: self.last_check.as_ref(),
            last_error: self.last_error.as_deref(),
            changed_files: self
                .files_changed
                .iter()
                .filter(|file| file.author != Author::Unattributed)
                .map(|file| file.path.as_str())
                .collect(),
            out_of_bounds: self.out_of_bounds.iter().map(String::as_str).collect(),
            snapshot,
            remedies: &[],
        }
    }
}
