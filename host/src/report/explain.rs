//! What a command would do, and what each policy would say to it.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use super::style::{self, FAINT, GOOD, STRONG};
use crate::config::Home;
use crate::event::{Action, CallFacts, Event, Finding, Kind, ToolCall};
use crate::facts::text::Inert;
use crate::session::{Guard, Judges, surroundings};

#[derive(Serialize)]
pub(crate) struct Explanation {
    facts: CallFacts,
    action: Option<Action>,
    /// Of each policy that judges calls.
    verdicts: Vec<Verdict>,
}

#[derive(Serialize)]
struct Verdict {
    policy: String,
    findings: Vec<Reasoned>,
}

#[derive(Serialize)]
struct Reasoned {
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
        guard: &Guard,
        home: &Home,
    ) -> anyhow::Result<Self> {
        let call = ToolCall {
            cwd: Some(cwd.to_string_lossy().into_owned()),
            ..ToolCall::new("", "bash", serde_json::json!({ "command": command }))
        };
        let judged = guard.judge_once(
            &surroundings::scene(&root.to_string_lossy(), home, None),
            Event::from(Kind::ToolCall(call)),
        )?;
        let in_force = Judges::of(guard);
        let decision = &judged.verdict.decision;
        let findings = decision
            .findings()
            .iter()
            .map(|finding| (finding, false))
            .chain(decision.shadow_findings().iter().map(|finding| (finding, true)));
        let reasoned = |(finding, shadow): (&Finding, bool)| {
            let value = |key: &String| {
                Some((key.clone(), in_force.policies.get(&finding.policy)?.setting(key)?.clone()))
            };
            Reasoned {
                finding: finding.clone(),
                shadow,
                settings: guard.settings_behind(finding).iter().filter_map(value).collect(),
            }
        };
        let verdict = |policy: &String| Verdict {
            policy: policy.clone(),
            findings: findings
                .clone()
                .filter(|(finding, _)| finding.policy == *policy)
                .map(reasoned)
                .collect(),
        };
        let verdicts = judged.verdict.costs.keys().map(verdict).collect();
        Ok(Self {
            facts: judged.event.call().cloned().unwrap_or_default(),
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
                format!("  {FAINT}{}{FAINT:#}", Inert(notes.join(", ")))
            };
            writeln!(out, "  {verb:<7} {}{notes}", Inert(subject))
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
        for Verdict { policy, findings } in &self.verdicts {
            if findings.is_empty() {
                writeln!(out, "  {GOOD}pass {GOOD:#}  {policy}")?;
            }
            for Reasoned { finding, shadow, settings } in findings {
                super::terminal::write_finding(out, "", finding, *shadow, true)?;
                for (key, value) in settings {
                    writeln!(
                        out,
                        "         {FAINT}policy.{policy}.{} = {}{FAINT:#}",
                        Inert(key),
                        Inert(value)
                    )?;
                }
            }
        }
        match self.action {
            Some(action) => {
                writeln!(out, "\nThe decision is {0}{action}{0:#}.", style::of_action(action))
            }
            None => writeln!(out, "\nNo policy objects."),
        }
    }
}
