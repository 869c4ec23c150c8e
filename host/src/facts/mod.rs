//! Works out what is true of an event, once for all policies. Nothing here judges.
//!
//! The [`Analyst`] needs only the event, and does the slow work. The [`Tracker`] adds what follows
//! from earlier events, and is quick, because a live session runs it under the journal's lock.

mod noise;
mod patch;
mod prices;
mod scene;
mod text;
mod tools;
mod tracker;

pub(crate) use prices::{Price, Prices};
pub(crate) use scene::Scene;
pub(crate) use tracker::Tracker;

use crate::event::{Event, Fingerprint, Kind};

/// How much of a prompt, reply or output policies can see.
const MAX_TEXT_BYTES: usize = 64 << 10;

pub(crate) struct Analyst<'a> {
    pub(crate) scene: &'a Scene,
    pub(crate) prices: &'a Prices,
}

impl Analyst<'_> {
    /// Fills in the facts that the event doesn't state itself.
    pub(crate) fn complete(&self, event: &mut Event) {
        match &mut event.kind {
            Kind::ModelReply(reply) => {
                reply.usage.iter_mut().for_each(|usage| self.prices.complete(usage, event.time))
            }
            Kind::Usage(usage) => self.prices.complete(usage, event.time),
            Kind::ToolCall(call) if call.facts.is_none() => {
                call.facts = Some(Box::new(tools::analyse(call, self.scene)))
            }
            Kind::ToolResult(result) => {
                result.size.get_or_insert(result.output.len() as u64);
                result.fingerprint =
                    result.fingerprint.or_else(|| noise::fingerprint(&result.output));
            }
            Kind::CheckResult(check) => {
                check.identity.get_or_insert_with(|| Fingerprint::of(&check.command));
                check.fingerprint = check.fingerprint.or_else(|| noise::fingerprint(&check.output));
            }
            _ => {}
        }
        if let Some(text) = event.text_mut() {
            text::cut_middle(text, MAX_TEXT_BYTES);
        }
    }
}
