//! Finds the patterns in one agent's calls and replies.

use fusebox_sdk::{Action, CallTag, Event, FileEffect, FileTag, Fingerprint, Outcome, Reply};
use serde::{Deserialize, Serialize};

const LONGEST_CYCLE: usize = 5;
const MAX_FAILURES: usize = 16;
/// Calls this far apart are waiting for something, even if they don't sleep.
const POLLING_GAP_MS: u64 = 60_000;

pub(crate) enum Pattern {
    BlindRetry { times: u32 },
    Cycle { length: usize, times: u32, failing: bool },
    Polling { times: u32 },
    SameError { times: u32 },
    Malformed { times: u32 },
    SameReply { times: u32 },
}

/// A finished call.
pub(crate) struct Attempt {
    call: Fingerprint,
    output: Option<Fingerprint>,
    time: Option<u64>,
    failed: bool,
    waits: bool,
    may_change_files: bool,
}

impl Attempt {
    /// None for a call that a person interrupted, which says nothing about the agent.
    pub(crate) fn of(event: &Event) -> Option<Self> {
        let (call, result) = (event.call()?, event.tool_result()?);
        let alters_content = |file: &FileEffect| file.alters() && !file.has(FileTag::Metadata);
        (result.outcome != Outcome::Interrupted).then(|| Self {
            call: call.fingerprint,
            output: result.fingerprint,
            time: event.time(),
            failed: result.outcome != Outcome::Succeeded,
            waits: call.has(CallTag::Waits),
            may_change_files: event.files().iter().any(alters_content)
                || !event.opaque().is_empty(),
        })
    }

    /// Equal for the same call with the same result. Half a fingerprint keeps the state small.
    #[expect(clippy::cast_possible_truncation, reason = "any 32 bits will do")]
    fn identity(&self) -> u32 {
        (self.call ^ self.output.unwrap_or(0).rotate_left(17) ^ u64::from(self.failed)) as u32
    }
}

/// How many times in a row one value has been seen.
#[derive(Default, Serialize, Deserialize)]
struct Streak(Option<Fingerprint>, u32);

impl Streak {
    fn extend(&mut self, value: Option<Fingerprint>) -> u32 {
        let continues = value.is_some() && value == self.0;
        *self = Self(value, if continues { self.1 + 1 } else { value.is_some().into() });
        self.1
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Past {
    #[serde(rename = "i")]
    identity: u32,
    #[serde(rename = "f")]
    failed: bool,
    #[serde(rename = "w")]
    waited: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Thread {
    pub(crate) agent: Fingerprint,
    /// The latest attempts, newest first.
    recent: Vec<Past>,
    /// For each length of cycle, how many attempts in a row equalled the one that far back.
    echoes: [u32; LONGEST_CYCLE],
    /// How often each attempt has failed since anything changed.
    failures: Vec<(u32, u32)>,
    error: Streak,
    reply: Streak,
    malformed: u32,
    last_time: Option<u64>,
    /// What was last said about the current loop.
    said: Option<Action>,
}

impl Thread {
    pub(crate) fn new(agent: Fingerprint) -> Self {
        Self { agent, ..Self::default() }
    }

    /// Whether this is worse than what was already said about the current loop.
    pub(crate) fn is_news(&mut self, action: Action) -> bool {
        let is_news = self.said < Some(action);
        self.said = self.said.max(Some(action));
        is_news
    }

    /// The same call may now give another result.
    pub(crate) fn note_change(&mut self, by_agent: bool) {
        self.failures.clear();
        // A job that is being polled changes files by itself, and that is no answer to the poll.
        if by_agent || !self.recent.iter().any(|past| past.waited) {
            self.echoes = Default::default();
        }
    }

    pub(crate) fn record_reply(&mut self, reply: &Reply) -> Vec<Pattern> {
        self.malformed = if reply.malformed { self.malformed + 1 } else { 0 };
        let times = self.reply.extend(reply.fingerprint.filter(|_| reply.tool_calls == 0));
        if times.max(self.malformed) == 1 {
            self.said = None;
        }
        vec![Pattern::Malformed { times: self.malformed }, Pattern::SameReply { times }]
    }

    pub(crate) fn record_attempt(&mut self, attempt: &Attempt) -> Vec<Pattern> {
        let gap =
            attempt.time.zip(self.last_time).map_or(0, |(now, then)| now.saturating_sub(then));
        self.last_time = attempt.time;
        self.reply = Streak::default();
        // A failure that takes long is a slow failure, not a poll.
        let waited = attempt.waits || (gap >= POLLING_GAP_MS && !attempt.failed);
        let is_new =
            self.remember(Past { identity: attempt.identity(), failed: attempt.failed, waited });

        let cycle = self.cycle();
        let is_polling = waited || matches!(cycle, Some(Pattern::Polling { .. }));
        if is_polling || (is_new && !attempt.failed && attempt.may_change_files) {
            self.failures.clear();
        }
        let counts_as_failure = attempt.failed && !is_polling;
        let retries = if counts_as_failure { self.count_failure(attempt.identity()) } else { 0 };
        let errors = self.error.extend(attempt.output.filter(|_| counts_as_failure));
        if is_new && retries <= 1 && errors <= 1 {
            self.said = None;
        }

        let mut patterns = vec![Pattern::BlindRetry { times: retries }];
        patterns.extend(cycle);
        patterns.push(Pattern::SameError { times: errors });
        patterns
    }

    /// Returns whether the attempt differs from all recent ones.
    fn remember(&mut self, attempt: Past) -> bool {
        for (echo, past) in self.echoes.iter_mut().zip(&self.recent) {
            *echo = if past.identity == attempt.identity { *echo + 1 } else { 0 };
        }
        let is_new = self.recent.iter().all(|past| past.identity != attempt.identity);
        self.recent.insert(0, attempt);
        self.recent.truncate(LONGEST_CYCLE);
        is_new
    }

    /// The cycle that has gone round most often, if any has twice.
    fn cycle(&self) -> Option<Pattern> {
        let rounds = (1u8..)
            .zip(self.echoes)
            .map(|(length, echo)| (usize::from(length), echo / u32::from(length) + 1));
        let (length, times) = rounds
            .filter(|&(_, times)| times > 1)
            .min_by_key(|&(_, times)| std::cmp::Reverse(times))?;
        let members = self.recent.get(..length)?;
        Some(if members.iter().any(|past| past.waited) {
            Pattern::Polling { times }
        } else {
            Pattern::Cycle { length, times, failing: members.iter().any(|past| past.failed) }
        })
    }

    fn count_failure(&mut self, identity: u32) -> u32 {
        let known = self.failures.iter().position(|&(other, _)| other == identity);
        let times = known.map_or(0, |index| self.failures.remove(index).1) + 1;
        self.failures.insert(0, (identity, times));
        self.failures.truncate(MAX_FAILURES);
        times
    }
}
