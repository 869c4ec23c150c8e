//! Computes the facts about an event, once for all policies. This module makes no decisions.
//!
//! The [`Analyst`] needs only the event, and does the slow work. The [`Tracker`] adds the facts
//! that depend on earlier events, and never reads the disk.

mod acquaintance;
mod checks;
mod credentials;
pub(crate) mod disk;
mod folders;
mod masking;
mod mcp;
mod noise;
mod patch;
mod plans;
mod prices;
mod scene;
mod shell;
pub(crate) mod text;
mod tools;
mod tracker;

use serde_json::Value;

pub(crate) use credentials::redact;
pub(crate) use prices::{Price, Prices};
pub(crate) use scene::Scene;
pub(crate) use tools::forget_large_edits;
pub(crate) use tracker::Tracker;

use crate::event::{CallFacts, Event, Kind, ToolCall};

/// How much of a prompt, reply or output policies can see.
const MAX_TEXT_BYTES: usize = 64 << 10;

/// The JSON parser accepts 128 levels, and a journal record adds some around a call's input.
const MAX_INPUT_DEPTH: u8 = 64;

pub(crate) struct Analyst<'a> {
    pub(crate) scene: &'a Scene,
    pub(crate) prices: &'a Prices,
    /// The configured check.
    pub(crate) check: Option<&'a str>,
}

impl Analyst<'_> {
    /// Adds the facts that the event does not already have, and then masks its credentials.
    ///
    /// The analysis reads the original text, so that masking cannot hide anything from it.
    pub(crate) fn complete(&self, event: &mut Event) {
        match &mut event.kind {
            Kind::ModelReply(reply) => {
                reply.usage.iter_mut().for_each(|usage| self.prices.complete(usage, event.time))
            }
            Kind::Usage(usage) => self.prices.complete(usage, event.time),
            Kind::ToolCall(call) => self.complete_call(call),
            Kind::Plan(plan) => {
                plan.steps.iter_mut().for_each(|step| drop(credentials::redact(&mut step.text)))
            }
            Kind::FinishAttempt(finish) => {
                finish.background_tasks.iter_mut().for_each(|task| drop(credentials::redact(task)))
            }
            Kind::ToolResult(result) => {
                result.size.get_or_insert(result.output.len() as u64);
                result.fingerprint =
                    result.fingerprint.or_else(|| noise::fingerprint(&result.output));
            }
            Kind::CheckResult(check) => {
                checks::complete(check);
                for text in
                    check.failing_tests.iter_mut().chain([&mut check.command, &mut check.error])
                {
                    credentials::redact(text);
                }
            }
            _ => {}
        }
        if let Some(text) = event.text_mut() {
            credentials::redact(text);
            text::cut_middle(text, MAX_TEXT_BYTES);
        }
    }

    fn complete_call(&self, call: &mut ToolCall) {
        let mut facts = call.facts.take().unwrap_or_else(|| {
            let mut facts = CallFacts { is_fresh: true, ..tools::analyse(call, self.scene) };
            checks::recognise(&mut facts, self.check, self.scene);
            Box::new(facts)
        });
        let (kinds, secrets) = credentials::redact_input(&mut call.input);
        facts.credentials.extend(kinds.into_iter().map(str::to_owned));
        masking::mask(&mut facts, &secrets, self.scene);
        call.facts = Some(facts);
        flatten_below(&mut call.input, MAX_INPUT_DEPTH);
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
