//! What a command would do, and what each policy would say to it.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use fusebox_core::event::{Action, CallFacts, Event, Finding, Kind, ToolCall};
use fusebox_core::pipeline::{DiskWorkspace, Input, Pipeline, SessionState};
use fusebox_core::text::Escaped;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::config::Home;
use crate::store::ConfigSnapshot;
use crate::term::{self, FAINT, GOOD, STRONG};
use crate::workspace::local_paths;

#[derive(Serialize)]
pub(crate) struct Explanation {
    facts: CallFacts,
    action: Option<Action>,
    /// Of each policy that judges calls.
    verdicts: Vec<PolicyFindings>,
}

#[derive(Serialize)]
struct PolicyFindings {
    policy: String,
    findings: Vec<ExplainedFinding>,
}

#[derive(Serialize)]
struct ExplainedFinding {
    #[serde(flatten)]
    finding: Finding,
    shadow: bool,
    /// The values of the settings that govern the rule.
    settings: Map<String, Value>,
}

impl Explanation {
    /// Judges a command as the first call of a session here. Nothing is run or recorded.
    pub(crate) fn of(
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
        let mut workspace = DiskWorkspace::read_only(&paths);
        let mut processed =
            pipeline.process(&mut SessionState::default(), &mut workspace, input)?;
        let evaluation = processed.evaluations.pop().context("the call was not evaluated")?;
        let in_force = ConfigSnapshot::of(pipeline);
        let decision = &evaluation.verdict.decision;
        let findings = decision
            .findings()
            .iter()
            .map(|finding| (finding, false))
            .chain(decision.shadow_findings().iter().map(|finding| (finding, true)));
        let reasoned = |(finding, shadow): (&Finding, bool)| {
            let value = |key: &String| {
                Some((key.clone(), in_force.policies.get(&finding.policy)?.setting(key)?.clone()))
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
                .map(reasoned)
                .collect(),
        };
        let verdicts = evaluation.verdict.costs.keys().map(verdict).collect();
        Ok(Self {
            facts: evaluation.event.call().cloned().unwrap_or_default(),
            action: decision.action(),
            verdicts,
        })
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let effects = &self.facts.effects;
        writeln!(out, "{STRONG}Effects{STRONG:#}")?;
        let mut row = |verb: &str, subject: &str, notes: Vec<&str>| {
            let notes = if notes.is_empty() {
                String::new()
            } else {
                format!("  {FAINT}{}{FAINT:#}", Escaped(notes.join(", ")))
            };
            writeln!(out, "  {verb:<7} {}{notes}", Escaped(subject))
        };
        for command in &effects.commands {
            let words = std::iter::once(&command.program).chain(&command.arguments).map(|word| {
                if word.contains(char::is_whitespace) { format!("'{word}'") } else { word.clone() }
            });
            row(
                "run",
                &words.collect::<Vec<_>>().join(" "),
                command
                    .tags
                    .iter()
                    .map(|tag| tag.as_str())
                    .chain(command.context.as_deref())
                    .collect(),
            )?;
        }
        for file in &effects.files {
            row(
                file.access.as_str(),
                file.path.short(),
                std::iter::once(file.path.zone.as_str())
                    .chain(file.tags.iter().map(|tag| tag.as_str()))
                    .collect(),
            )?;
        }
        for connection in &effects.connections {
            let host = connection.host.as_deref().unwrap_or("an unknown host");
            row(
                if connection.sends { "send" } else { "fetch" },
                host,
                Vec::from_iter(connection.loopback.then_some("loopback")),
            )?;
        }
        for opaque in &effects.opaque {
            row(
                "opaque",
                &opaque.cause,
                opaque
                    .access
                    .into_iter()
                    .flat_map(|access| ["unknown files", access.as_str()])
                    .collect(),
            )?;
        }

        writeln!(out, "\n{STRONG}Verdicts{STRONG:#}")?;
        for PolicyFindings { policy, findings } in &self.verdicts {
            if findings.is_empty() {
                writeln!(out, "  {GOOD}pass {GOOD:#}  {policy}")?;
            }
            for ExplainedFinding { finding, shadow, settings } in findings {
                super::terminal::write_finding(out, "", finding, *shadow, true)?;
                for (key, value) in settings {
                    writeln!(
                        out,
                        "         {FAINT}policy.{policy}.{} = {}{FAINT:#}",
                        Escaped(key),
                        Escaped(value)
                    )?;
                }
            }
        }
        match self.action {
            Some(action) => {
                writeln!(out, "\nThe decision is {0}{action}{0:#}.", term::of_action(action))
            }
            None => writeln!(out, "\nNo policy objects."),
        }
    }
}

/// Returns the names of the settings that govern a finding's rule.
fn governing_settings<'a>(pipeline: &'a Pipeline, finding: &Finding) -> &'a [String] {
    let mut policies = pipeline.loaded_policies().iter();
    let policy = policies.find(|policy| policy.spec().name == finding.policy);
    let mut rules = policy.into_iter().flat_map(|policy| &policy.description().rules);
    rules.find(|rule| rule.name == finding.rule).map_or(&[], |rule| &rule.settings)
}
