//! The steps of a session, for the HTML report and the dashboard.

use fusebox_core::event::{
    Action, Author, Event, Finding, Kind, Notice, OriginalTests, Outcome, Runner, is_default,
};
use fusebox_core::pipeline::{Evaluation, UsageTotals};
use fusebox_core::text::{cut_middle, one_line};
use serde::Serialize;

use super::call::{describe_open, describe_result};
use super::diff::FileDiff;
use super::verification;
use crate::store::{Record, full_text};
use crate::term::count;

const MAX_TEXT_CHARS: usize = 200;
/// The outputs are most of a session, and a page can hold many sessions.
const MAX_OUTPUT_BYTES: usize = 4 << 10;

#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Timeline {
    entries: Vec<TimelineEntry>,
    #[serde(skip)]
    spent: UsageTotals,
    #[serde(skip)]
    calls: u64,
    #[serde(skip)]
    open_calls: Vec<OpenCall>,
}

#[derive(Debug)]
struct OpenCall {
    id: String,
    entry: usize,
    action: Option<Action>,
}

/// One event. The entry of a tool call also has its result and its changes on disk.
#[derive(Debug, Default, Serialize)]
struct TimelineEntry {
    kind: &'static str,
    /// The number of tool calls made so far.
    call: u64,
    /// Milliseconds since the Unix epoch.
    #[serde(skip_serializing_if = "is_default")]
    time: Option<i64>,
    text: String,
    #[serde(skip_serializing_if = "is_default")]
    full_text: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    result: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    output: String,
    #[serde(skip_serializing_if = "is_default")]
    failed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    diffs: Vec<FileDiff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spend: Option<Spend>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shadow: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notices: Vec<Notice>,
}

/// The session's usage so far.
#[derive(Debug, Serialize)]
struct Spend {
    tokens: u64,
    usd: Option<f64>,
    /// The size of this request in tokens, if the main agent made it.
    context: Option<u64>,
}

impl Timeline {
    /// Adds an event with its new findings, and with its diffs if it reports changes on disk.
    pub(super) fn record(
        &mut self,
        evaluation: &Evaluation,
        findings: Vec<Finding>,
        diffs: Vec<FileDiff>,
    ) {
        let Evaluation { event, decision, action, .. } = evaluation;
        self.calls += u64::from(matches!(event.kind, Kind::ToolCall(_)));
        let mut entry = TimelineEntry {
            call: self.calls,
            spend: self.add_usage(event),
            findings,
            shadow: decision.shadow_findings().to_vec(),
            notices: decision.notices().to_vec(),
            ..TimelineEntry::describing(event)
        };
        entry.diffs.extend(diffs);
        let is_plain =
            entry.findings.is_empty() && entry.shadow.is_empty() && entry.notices.is_empty();
        let call = match &event.kind {
            Kind::Usage(_) | Kind::ModelRequest if is_plain && entry.spend.is_none() => return,
            Kind::ToolCall(call) => {
                entry.result = Some(describe_open(*action).to_owned());
                self.open_calls.push(OpenCall {
                    id: call.id.clone(),
                    entry: self.entries.len(),
                    action: *action,
                });
                None
            }
            Kind::ToolResult(result) => {
                let position = self.open_calls.iter().position(|call| call.id == result.id);
                let call = position.map(|position| self.open_calls.remove(position));
                entry.result =
                    Some(describe_result(result, call.as_ref().and_then(|call| call.action)));
                call.map(|call| call.entry)
            }
            // With several calls at once, it is not known which one made a change.
            Kind::FilesChanged(changed) if let [call] = self.open_calls.as_slice() => {
                let is_agents = |author| matches!(author, Author::Agent | Author::Approved);
                let is_shown = changed.changes.len() == entry.diffs.len();
                (is_shown && changed.changes.iter().all(|change| is_agents(change.author)))
                    .then_some(call.entry)
            }
            _ => None,
        };
        match call.and_then(|index| self.entries.get_mut(index)) {
            Some(call) => call.absorb(entry),
            None => self.entries.push(entry),
        }
    }

    /// Adds what the user or a supervisor did.
    pub(super) fn record_intervention(&mut self, record: &Record, time: jiff::Timestamp) {
        let about = |findings: &[Finding]| {
            findings.iter().map(Finding::message_with_context).collect::<Vec<_>>().join("; ")
        };
        let (kind, text) = match record {
            // The result of the call shows an answer in the client.
            Record::Approval { findings, in_client: false, .. } => ("approval", about(findings)),
            Record::Refusal { findings, in_client: false, .. } => ("refusal", about(findings)),
            Record::Halt { .. } => ("halt", String::new()),
            Record::Stop { .. } => ("stop", "The user stopped the session.".to_owned()),
            Record::Undo { checkpoint, files } => {
                ("undo", format!("The user returned {} to {checkpoint}.", count(*files, "file")))
            }
            _ => return,
        };
        let findings =
            if let Record::Halt { findings, .. } = record { findings.clone() } else { Vec::new() };
        let (call, time) = (self.calls, Some(time.as_millisecond()));
        self.entries.push(TimelineEntry {
            kind,
            call,
            time,
            findings,
            ..TimelineEntry::with_text(&text)
        });
    }

    /// Removes the entries before `start`, which a reader already has. Returns the number of entries
    /// that later events cannot change.
    #[cfg(feature = "server")]
    pub(crate) fn skip(&mut self, start: usize) -> usize {
        let settled = self.open_calls.first().map_or(self.entries.len(), |call| call.entry);
        self.entries.drain(..start.min(self.entries.len()));
        settled
    }

    fn add_usage(&mut self, event: &Event) -> Option<Spend> {
        let usage =
            event.usage().filter(|usage| usage.tokens.total() > 0 || usage.cost_usd > Some(0.0))?;
        self.spent.add(usage);
        let is_main_request = event.subagent.is_none() && matches!(event.kind, Kind::ModelReply(_));
        Some(Spend {
            tokens: self.spent.tokens().total(),
            usd: self.spent.cost_usd(),
            context: is_main_request.then(|| usage.tokens.context()),
        })
    }
}

impl TimelineEntry {
    fn with_text(full: &str) -> Self {
        let text = one_line(full, MAX_TEXT_CHARS);
        Self {
            full_text: (text != full.trim()).then(|| full.trim().to_owned()),
            text,
            ..Self::default()
        }
    }

    fn describing(event: &Event) -> Self {
        let output = || {
            let mut output = event.text().trim_end().to_owned();
            cut_middle(&mut output, MAX_OUTPUT_BYTES);
            output
        };
        let entry = match &event.kind {
            Kind::ToolCall(call) => Self {
                text: event.call().map_or(&call.tool, |facts| &facts.summary).clone(),
                full_text: full_text(call),
                diffs: event.call().map(FileDiff::of_call).unwrap_or_default(),
                ..Self::default()
            },
            // The text of a refusal only repeats the findings.
            Kind::ToolResult(result) => Self {
                output: if result.outcome == Outcome::Denied { String::new() } else { output() },
                failed: result.outcome != Outcome::Succeeded,
                ..Self::default()
            },
            Kind::CheckResult(check) => Self {
                result: Some(if check.passed { "passed" } else { "failed" }.to_owned()),
                output: if check.runner == Runner::Agent { String::new() } else { output() },
                failed: !check.passed,
                ..Self::with_text(if check.error.is_empty() {
                    &check.command
                } else {
                    &check.error
                })
            },
            Kind::Verification(found) => Self {
                failed: found.outcome == OriginalTests::Failed,
                ..Self::with_text(&verification::describe(found))
            },
            Kind::FilesChanged(found) => {
                let changes = found.changes.iter().map(|change| {
                    format!("{} {} ({})", change.kind, change.path.short(), change.author)
                });
                Self::with_text(&changes.collect::<Vec<_>>().join(", "))
            }
            Kind::Plan(plan) => Self::with_text(
                &plan.steps.iter().map(|step| step.text.as_str()).collect::<Vec<_>>().join("; "),
            ),
            _ => Self::with_text(event.text()),
        };
        Self {
            kind: event.kind.name(),
            time: event.time.map(jiff::Timestamp::as_millisecond),
            ..entry
        }
    }

    /// Adds a call's result, or its changes on disk, to the entry of the call.
    fn absorb(&mut self, later: Self) {
        if later.result.is_some() {
            (self.result, self.output, self.failed) = (later.result, later.output, later.failed);
        }
        FileDiff::prefer(&mut self.diffs, later.diffs);
        for (known, new) in [(&mut self.findings, later.findings), (&mut self.shadow, later.shadow)]
        {
            let new: Vec<_> = new.into_iter().filter(|finding| !known.contains(finding)).collect();
            known.extend(new);
        }
        self.notices.extend(later.notices);
    }
}
