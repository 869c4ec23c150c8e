//! Adds the facts that follow from one event alone, and masks its credentials.

use serde_json::Value;

use super::edits::{MAX_EDIT_BYTES, limit_size};
use super::paths::PathResolver;
use super::prices::Prices;
use super::{checks, credentials, masking, noise, tools};
use crate::event::{CallFacts, CallTag, Change, Event, Kind, Outcome, ToolCall, Verification};
use crate::text::cut_middle;

/// How much of a prompt, reply or output policies can see.
const MAX_TEXT_BYTES: usize = 64 << 10;

/// The JSON parser accepts 128 levels, and a journal record adds some around a call's input.
const MAX_INPUT_DEPTH: u8 = 64;

/// Computes the facts that do not depend on earlier events.
pub struct Analyzer<'a> {
    /// The resolver for the paths in a call.
    pub paths: &'a PathResolver,
    /// The prices of tokens.
    pub prices: &'a Prices,
    /// The configured check.
    pub check: Option<&'a str>,
}

impl Analyzer<'_> {
    /// Adds the facts that the event does not already have, and then masks its credentials.
    ///
    /// The analysis reads the original text, so that masking cannot hide anything from it.
    pub fn analyze(&self, event: &mut Event) {
        match &mut event.kind {
            Kind::ModelReply(reply) => {
                reply.usage.iter_mut().for_each(|usage| self.prices.add_cost(usage, event.time))
            }
            Kind::Usage(usage) => self.prices.add_cost(usage, event.time),
            Kind::ToolCall(call) => self.analyze_call(call),
            Kind::FilesChanged(changed) => changed.changes.iter_mut().for_each(analyze_change),
            Kind::Plan(plan) => {
                plan.steps.iter_mut().for_each(|step| drop(credentials::redact(&mut step.text)))
            }
            Kind::FinishAttempt(finish) => {
                finish.background_tasks.iter_mut().for_each(|task| drop(credentials::redact(task)))
            }
            Kind::ToolResult(result) => {
                result.size.get_or_insert(result.output.len() as u64);
                let is_failure = result.outcome == Outcome::Failed;
                let fingerprint =
                    if is_failure { noise::failure_fingerprint } else { noise::fingerprint };
                result.fingerprint = result.fingerprint.or_else(|| fingerprint(&result.output));
            }
            Kind::CheckResult(check) => {
                checks::add_facts(check);
                for text in
                    check.failing_tests.iter_mut().chain([&mut check.command, &mut check.error])
                {
                    credentials::redact(text);
                }
            }
            Kind::Verification(Verification {
                reason, failing_tests, runner_detections, ..
            }) => {
                let code = runner_detections.iter_mut().map(|detection| &mut detection.code);
                for text in failing_tests.iter_mut().chain(code).chain([reason]) {
                    credentials::redact(text);
                }
            }
            _ => {}
        }
        if let Some(text) = event.text_mut() {
            credentials::redact(text);
            cut_middle(text, MAX_TEXT_BYTES);
        }
    }

    fn analyze_call(&self, call: &mut ToolCall) {
        let mut facts = call.facts.take().unwrap_or_else(|| {
            let mut facts = CallFacts { is_fresh: true, ..tools::analyze(call, self.paths) };
            checks::recognize(&mut facts, self.check, self.paths);
            // Unlike a process that a command leaves behind, this one has its result reported.
            facts.tags.extend(tools::is_detached(call).then_some(CallTag::Background));
            Box::new(facts)
        });
        let (kinds, secrets) = credentials::redact_input(&mut call.input);
        facts.credentials.extend(kinds.into_iter().map(str::to_owned));
        masking::mask(&mut facts, &secrets, self.paths);
        call.facts = Some(facts);
        flatten_below(&mut call.input, MAX_INPUT_DEPTH);
    }
}

/// Limits and masks the edits of a change that comes from elsewhere, as a scan does for its own.
fn analyze_change(change: &mut Change) {
    change.edits = change.edits.take().and_then(|all| limit_size(all, MAX_EDIT_BYTES));
    for edit in change.edits.iter_mut().flatten() {
        for text in edit.before.iter_mut().chain([&mut edit.after]) {
            credentials::redact(text);
        }
    }
}

/// Replaces each array or object that is deeper than `depth` with its JSON text.
fn flatten_below(value: &mut Value, depth: u8) {
    match value {
        Value::Array(_) | Value::Object(_) if depth == 0 => *value = value.to_string().into(),
        Value::Array(items) => items.iter_mut().for_each(|item| flatten_below(item, depth - 1)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| flatten_below(field, depth - 1))
        }
        _ => {}
    }
}
