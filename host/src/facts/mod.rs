//! Works out what is true of an event, once for all policies. Nothing here judges.
//!
//! The [`Analyst`] needs only the event, and does the slow work. The [`Tracker`] adds what follows
//! from earlier events, and never touches the disk.

mod acquaintance;
mod checks;
mod credentials;
pub(crate) mod disk;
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

use std::collections::BTreeSet;

use serde_json::Value;

pub(crate) use credentials::redact;
pub(crate) use prices::{Price, Prices};
pub(crate) use scene::Scene;
pub(crate) use tools::forget_large_edits;
pub(crate) use tracker::Tracker;

use crate::event::{CallFacts, Event, Kind};

/// How much of a prompt, reply or output policies can see.
const MAX_TEXT_BYTES: usize = 64 << 10;

/// A JSON parser stops at 128 levels, and a journal's record adds some to a call's input.
const MAX_INPUT_DEPTH: u8 = 64;

pub(crate) struct Analyst<'a> {
    pub(crate) scene: &'a Scene,
    pub(crate) prices: &'a Prices,
    /// The configured check.
    pub(crate) check: Option<&'a str>,
}

impl Analyst<'_> {
    /// Fills in the facts that the event doesn't state itself.
    pub(crate) fn complete(&self, event: &mut Event) {
        if let Some(text) = event.text_mut() {
            credentials::redact(text);
        }
        match &mut event.kind {
            Kind::ModelReply(reply) => {
                reply.usage.iter_mut().for_each(|usage| self.prices.complete(usage, event.time))
            }
            Kind::Usage(usage) => self.prices.complete(usage, event.time),
            Kind::ToolCall(call) => {
                let mut kinds = BTreeSet::new();
                credentials::redact_json(&mut call.input, &mut kinds);
                let mut facts = call.facts.take().unwrap_or_else(|| {
                    let mut facts =
                        CallFacts { is_fresh: true, ..tools::analyse(call, self.scene) };
                    checks::recognise(&mut facts, self.check, self.scene);
                    Box::new(facts)
                });
                facts.credentials.extend(kinds.into_iter().map(str::to_owned));
                call.facts = Some(facts);
                flatten_below(&mut call.input, MAX_INPUT_DEPTH);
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
                credentials::redact(&mut check.command);
                checks::complete(check);
            }
            _ => {}
        }
        if let Some(text) = event.text_mut() {
            text::cut_middle(text, MAX_TEXT_BYTES);
        }
    }
}

/// What lies deeper becomes its own text.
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
