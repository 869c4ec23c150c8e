//! A compact list of a session's events, for the HTML report.

use fusebox_core::event::{Event, Finding, Kind, Notice, OriginalTests, Outcome, is_default};
use fusebox_core::pipeline::{Evaluation, UsageTotals};
use fusebox_core::text::one_line;
use serde::Serialize;

use super::verification;

const MAX_TEXT_CHARS: usize = 200;

#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub(crate) struct Timeline {
    entries: Vec<TimelineEntry>,
    #[serde(skip)]
    spent: UsageTotals,
    #[serde(skip)]
    calls: u64,
}

#[derive(Debug, Serialize)]
struct TimelineEntry {
    kind: &'static str,
    /// The number of tool calls made so far.
    call: u64,
    /// Milliseconds since the Unix epoch.
    #[serde(skip_serializing_if = "is_default")]
    time: Option<i64>,
    text: String,
    #[serde(skip_serializing_if = "is_default")]
    failed: bool,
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
    pub(crate) fn record(&mut self, Evaluation { event, decision, .. }: &Evaluation) {
        self.calls += u64::from(matches!(event.kind, Kind::ToolCall(_)));
        let spend = event
            .usage()
            .filter(|usage| usage.tokens.total() > 0 || usage.cost_usd > Some(0.0))
            .map(|usage| {
                self.spent.add(usage);
                let is_main_request =
                    event.subagent.is_none() && matches!(event.kind, Kind::ModelReply(_));
                Spend {
                    tokens: self.spent.tokens().total(),
                    usd: self.spent.cost_usd(),
                    context: is_main_request.then(|| usage.tokens.context()),
                }
            });
        if spend.is_none()
            && is_default(decision)
            && matches!(event.kind, Kind::Usage(_) | Kind::ModelRequest)
        {
            return;
        }
        self.entries.push(TimelineEntry {
            kind: event.kind.name(),
            call: self.calls,
            time: event.time.map(jiff::Timestamp::as_millisecond),
            text: one_line(&describe(event), MAX_TEXT_CHARS),
            failed: match &event.kind {
                Kind::ToolResult(result) => result.outcome != Outcome::Succeeded,
                Kind::CheckResult(check) => !check.passed,
                Kind::Verification(found) => found.outcome == OriginalTests::Failed,
                _ => false,
            },
            spend,
            findings: decision.findings().to_vec(),
            shadow: decision.shadow_findings().to_vec(),
            notices: decision.notices().to_vec(),
        });
    }
}

fn describe(event: &Event) -> String {
    match &event.kind {
        Kind::ToolCall(call) => {
            call.facts.as_ref().map_or_else(|| call.tool.clone(), |facts| facts.summary.clone())
        }
        Kind::ToolResult(result) => {
            let last_line = result
                .output
                .lines()
                .rfind(|line| !line.trim().is_empty())
                .unwrap_or_default()
                .trim();
            match (result.outcome, result.exit_code) {
                (Outcome::Succeeded, _) => last_line.to_owned(),
                (_, Some(code)) => format!("exit {code}: {last_line}"),
                (outcome, None) => format!("{outcome}: {last_line}"),
            }
        }
        Kind::CheckResult(check) if check.passed => format!("passed: {}", check.command),
        Kind::CheckResult(check) => format!("failed: {}", check.error),
        Kind::Verification(found) => verification::describe(found),
        Kind::FilesChanged(changed) => {
            let descriptions = changed
                .changes
                .iter()
                .take(8)
                .map(|change| format!("{} {}", change.kind, change.path.short()));
            descriptions.collect::<Vec<_>>().join(", ")
        }
        Kind::Plan(plan) => {
            plan.steps.iter().map(|step| step.text.as_str()).collect::<Vec<_>>().join("; ")
        }
        _ => event.text().to_owned(),
    }
}
