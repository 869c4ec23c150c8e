//! Follows one session of a repeated job, and keeps the job's counters in the ledger.

use fusebox_sdk::ledger::{self, Scope};
use fusebox_sdk::{
    Author, CallTag, CommandTag, Event, FileEffect, Fingerprint, Kind, Outcome, Usage, Zone,
    fingerprint,
};
use heck::ToSnakeCase;
use serde::{Deserialize, Serialize};

const SCOPE: &Scope = &Scope::Project;
const UNPRICED_TOKENS_PER_USD: f64 = 200_000.0;
/// An MCP tool with one of these words in its name changes something.
const CHANGING_VERBS: &[&str] = &[
    "add",
    "assign",
    "close",
    "create",
    "delete",
    "edit",
    "insert",
    "merge",
    "move",
    "post",
    "publish",
    "remove",
    "reply",
    "save",
    "send",
    "set",
    "transition",
    "update",
    "upload",
    "write",
];
/// A job fetches its input in this many calls. Later ones depend on what the model chooses to try.
const INPUT_CALLS: usize = 5;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Job {
    prompt: Fingerprint,
    pub(crate) is_halted: bool,
    is_counted: bool,
    /// Whether the session has made a new change, or has been given new input.
    has_new_work: bool,
    /// The first calls of this session, whose outputs are its input.
    first_calls: Vec<Fingerprint>,
    /// The cost that the ledger does not have yet.
    unreported_usd: f64,
    /// The failure of the last check, and whether an earlier session ended with it.
    failure: Option<(Fingerprint, bool)>,
}

impl Job {
    pub(crate) fn new(prompt: &str) -> Self {
        let words: Vec<_> = prompt.split_whitespace().filter(|word| !is_time(word)).collect();
        Self { prompt: fingerprint(&words.join(" ")), ..Self::default() }
    }

    /// Returns the number of sessions that got nowhere since the last that did, and their cost.
    pub(crate) fn wasted(&self, since: u64) -> (u32, f64) {
        let total = |name| {
            u32::try_from(ledger::total(SCOPE, &self.counter(name), since)).unwrap_or(u32::MAX)
        };
        (total("sessions"), f64::from(total("tenths of cents")) / 1000.0)
    }

    pub(crate) fn record(&mut self, event: &Event, since: u64) {
        self.unreported_usd += event.usage().as_ref().map_or(0.0, cost);
        if let Some(check) = event.check() {
            self.failure = match self.failure {
                _ if check.passed => None,
                Some(failure) if failure.0 == check.fingerprint => Some(failure),
                _ => Some((check.fingerprint, self.has_seen(check.fingerprint, since))),
            };
        }
        self.has_new_work |= self.is_new_input(event, since).unwrap_or(false);
        if !self.has_new_work
            && let Some(change) = change(event)
        {
            self.has_new_work = !self.has_seen(change, since);
            self.remember(change);
        }
    }

    /// Returns whether a call that earlier sessions also began with has returned something new.
    fn is_new_input(&mut self, event: &Event, since: u64) -> Option<bool> {
        let (call, result) = (event.call()?.fingerprint, event.tool_result()?);
        if self.first_calls.len() == INPUT_CALLS || self.first_calls.contains(&call) {
            return None;
        }
        self.first_calls.push(call);
        let output = result.fingerprint.filter(|_| result.outcome == Outcome::Succeeded)?;
        let (call, answer) = (call.rotate_left(2), call.rotate_left(2) ^ output);
        let is_new = self.has_seen(call, since) && !self.has_seen(answer, since);
        self.remember(call);
        self.remember(answer);
        Some(is_new)
    }

    /// Adds the session's result so far to the job's counters.
    #[expect(clippy::cast_possible_truncation, reason = "the conversion saturates")]
    pub(crate) fn report(&mut self, since: u64) {
        let is_stuck = self.failure.is_some_and(|(_, is_old)| is_old);
        if let Some((failure, _)) =
            self.failure.filter(|&(failure, _)| !self.has_seen(failure, since))
        {
            self.remember(failure);
        }
        if self.has_new_work && !is_stuck {
            self.forgive();
        } else if !self.is_halted {
            let is_first = !std::mem::replace(&mut self.is_counted, true);
            ledger::add(SCOPE, &self.counter("sessions"), is_first.into());
            let usd = std::mem::take(&mut self.unreported_usd);
            ledger::add(SCOPE, &self.counter("tenths of cents"), (usd * 1000.0).round() as i32);
        }
    }

    /// Resets the job's counters.
    pub(crate) fn forgive(&mut self) {
        self.is_halted = false;
        for name in ["sessions", "tenths of cents"] {
            ledger::reset(SCOPE, &self.counter(name));
        }
    }

    fn has_seen(&self, value: Fingerprint, since: u64) -> bool {
        ledger::total(SCOPE, &self.counter(&format!("{value:x}")), since) > 0
    }

    fn remember(&self, value: Fingerprint) {
        ledger::add(SCOPE, &self.counter(&format!("{value:x}")), 1);
    }

    fn counter(&self, name: &str) -> String {
        format!("{:x} {name}", self.prompt)
    }
}

/// Returns whether a word is a time of day, and not the name of a file or a position in one.
fn is_time(word: &str) -> bool {
    let value = word.rsplit('=').next().unwrap_or(word).to_ascii_lowercase();
    let mut parts = value.as_bytes().array_windows();
    parts.any(|part| matches!(part, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']))
        && value
            .split(|letter: char| !letter.is_alphabetic())
            .all(|letters| matches!(letters, "" | "t" | "z" | "am" | "pm" | "utc"))
}

#[expect(clippy::cast_precision_loss, reason = "counts of tokens fit in 53 bits")]
fn cost(usage: &Usage) -> f64 {
    let tokens = usage.tokens.total() as f64 - 0.9 * usage.tokens.cache_read as f64;
    usage.cost_usd.unwrap_or(tokens / UNPRICED_TOKENS_PER_USD)
}

/// Identifies what an event changed, if it changed anything that lasts.
fn change(event: &Event) -> Option<Fingerprint> {
    if event.kind() == Kind::FilesChanged {
        let changes = event.changes().into_iter().filter(|change| change.author() == Author::Agent);
        return changes
            .map(|change| fingerprint(&change.path.resolved) ^ change.after.unwrap_or(0))
            .reduce(u64::wrapping_add);
    }
    let (call, result) =
        (event.call()?, event.tool_result().filter(|result| result.outcome == Outcome::Succeeded)?);
    let is_lasting = |file: &FileEffect| file.alters() && file.path.zone() != Zone::Temporary;
    let tool = call.tool.rsplit("__").next().unwrap_or_default().to_snake_case();
    let tags = [
        CommandTag::Commits,
        CommandTag::Pushes,
        CommandTag::Publishes,
        CommandTag::ChangesDatabase,
    ];
    let acts = event.connections().iter().any(|connection| connection.sends)
        || event.commands().iter().any(|command| tags.into_iter().any(|tag| command.has(tag)))
        || (call.has(CallTag::Mcp) && tool.split('_').any(|word| CHANGING_VERBS.contains(&word)));
    // The same request can have a new effect, which then shows in its output.
    let output = result.fingerprint.filter(|_| acts).unwrap_or(0);
    (acts || event.files().iter().any(is_lasting))
        .then_some(call.fingerprint ^ output.rotate_left(1))
}
