//! Finds the patterns in one agent's calls and replies.

use fusebox_sdk::{
    Action, CallTag, Event, FileEffect, FileTag, Fingerprint, Outcome, Reply, fingerprint,
};
use serde::{Deserialize, Serialize};

const LONGEST_CYCLE: usize = 5;
const MAX_FAILURES: usize = 16;
/// Calls that are this far apart count as polling, even if they do not sleep.
const POLLING_GAP_MS: u64 = 60_000;
/// The output of a status command has one of these while the work is not done.
const PENDING: &[&str] = &[
    "pending",
    "queued",
    "in_progress",
    "in progress",
    "inprogress",
    "starting",
    "building",
    "creating",
    "deploying",
    "provisioning",
    "initializing",
    "terminating",
];
const MAX_STATUS_BYTES: usize = 4096;
/// A final message with one of these says that the model will not or cannot do the work.
const GIVING_UP: &[&str] = &[
    "can't",
    "can’t",
    "cannot",
    "can not",
    "won't",
    "won’t",
    "will not",
    "unable",
    "not able",
    "not going to",
    "decline",
    "refus",
    "not allowed",
    "not permitted",
    "blocked",
    "sorry",
];

pub(crate) enum Pattern {
    BlindRetry { times: u32 },
    Cycle { length: usize, times: u32, failing: bool },
    Polling { times: u32 },
    SameError { times: u32 },
    Malformed { times: u32 },
    SameReply { times: u32 },
    Idle { times: u32 },
    Refused { times: u32 },
    GivesUp { times: u32 },
}

/// A finished call.
#[expect(clippy::struct_excessive_bools, reason = "a call can have any combination")]
pub(crate) struct Attempt {
    call: Fingerprint,
    output: Option<Fingerprint>,
    time: Option<u64>,
    failed: bool,
    waits: bool,
    passes_check: bool,
    is_idle: bool,
    may_change_files: bool,
    /// What refused the call, if it did not run.
    refusal: Option<Fingerprint>,
}

impl Attempt {
    /// Returns `None` for a call that the user interrupted, because the agent did not cause its
    /// result.
    pub(crate) fn of(event: &Event) -> Option<Self> {
        let (call, result) = (event.call()?, event.tool_result()?);
        let alters_content = |file: &FileEffect| file.alters() && !file.has(FileTag::Metadata);
        (result.outcome != Outcome::Interrupted).then(|| Self {
            call: call.fingerprint,
            output: result.fingerprint,
            time: event.time(),
            failed: result.outcome != Outcome::Succeeded,
            waits: call.has(CallTag::Waits)
                || (result.outcome == Outcome::Succeeded && reports_pending_work(event)),
            passes_check: call.has(CallTag::Checks) && result.outcome == Outcome::Succeeded,
            is_idle: call.has(CallTag::Idle),
            refusal: (result.outcome == Outcome::Denied).then(|| refusing_rule(&event.text())),
            may_change_files: event.files().iter().any(alters_content)
                || !event.opaque().is_empty(),
        })
    }

    /// Returns a value that is equal for the same call with the same result. It has 32 bits to keep
    /// the state small.
    #[expect(clippy::cast_possible_truncation, reason = "any 32 bits will do")]
    fn identity(&self) -> u32 {
        (self.call ^ self.output.unwrap_or(0).rotate_left(17) ^ u64::from(self.failed)) as u32
    }
}

/// Returns whether a call that reads no file says that something else is still in progress.
fn reports_pending_work(event: &Event) -> bool {
    let is_query = event.files().is_empty()
        && event
            .call()
            .is_some_and(|call| !call.has(CallTag::Idle) && !call.has(CallTag::Searches));
    is_query && {
        let output = event.text();
        let start = output.get(..output.floor_char_boundary(MAX_STATUS_BYTES)).unwrap_or_default();
        let status = start.to_ascii_lowercase();
        PENDING.iter().any(|word| status.contains(word))
    }
}

/// Identifies the first `[policy/rule]` in a refusal. Refusals by anything else count as one.
fn refusing_rule(text: &str) -> Fingerprint {
    let rule = text.split_once("- [").and_then(|(_, rest)| rest.split_once(']'));
    fingerprint(rule.map_or("", |(name, _)| name))
}

/// A value, and the number of consecutive times that it has occurred.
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
struct PastAttempt {
    #[serde(rename = "i")]
    identity: u32,
    #[serde(rename = "f")]
    failed: bool,
    #[serde(rename = "w")]
    waited: bool,
    #[serde(rename = "c", default)]
    passed_check: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AgentHistory {
    pub(crate) agent: Fingerprint,
    /// The latest attempts, newest first.
    recent: Vec<PastAttempt>,
    /// For each cycle length, the number of consecutive attempts that equalled the attempt that
    /// many calls earlier.
    #[serde(rename = "echoes")]
    repeats: [u32; LONGEST_CYCLE],
    /// How often each attempt has failed since anything changed.
    failures: Vec<(u32, u32)>,
    error: Streak,
    reply: Streak,
    /// The messages that end each turn. Some clients report no other text of the model.
    last_message: Streak,
    malformed: u32,
    idle_calls: u32,
    /// The refusals since a call last succeeded that could change anything.
    refusals: Streak,
    /// The final messages that gave up, since the last call.
    times_given_up: u32,
    last_time: Option<u64>,
    /// The strongest action that was reported for the current loop.
    #[serde(rename = "said")]
    reported: Option<Action>,
}

impl AgentHistory {
    pub(crate) fn new(agent: Fingerprint) -> Self {
        Self { agent, ..Self::default() }
    }

    /// Records an action, and returns whether it is stronger than any reported for the current
    /// loop.
    pub(crate) fn should_report(&mut self, action: Action) -> bool {
        let should_report = self.reported < Some(action);
        self.reported = self.reported.max(Some(action));
        should_report
    }

    /// Records a change on disk, after which the same call may give a different result.
    pub(crate) fn note_change(&mut self, by_agent: bool) {
        self.failures.clear();
        // A job that is being polled can change files, which does not mean that the poll made
        // progress.
        if by_agent || !self.recent.iter().any(|past| past.waited) {
            self.repeats = Default::default();
            self.last_message = Streak::default();
        }
    }

    pub(crate) fn record_reply(&mut self, reply: &Reply) -> Vec<Pattern> {
        self.malformed = if reply.malformed { self.malformed + 1 } else { 0 };
        let times = self.reply.extend(reply.fingerprint.filter(|_| reply.tool_calls == 0));
        if times.max(self.malformed) == 1 {
            self.reported = None;
        }
        vec![Pattern::Malformed { times: self.malformed }, Pattern::SameReply { times }]
    }

    pub(crate) fn record_finish(&mut self, message: &str) -> Vec<Pattern> {
        let message = Some(message.trim()).filter(|message| !message.is_empty());
        let lowercase = message.unwrap_or_default().to_lowercase();
        let gives_up = GIVING_UP.iter().any(|phrase| lowercase.contains(phrase));
        // A refusal can be worded without any of the phrases, so only a call ends the count.
        self.times_given_up += u32::from(gives_up);
        vec![
            Pattern::SameReply { times: self.last_message.extend(message.map(fingerprint)) },
            Pattern::GivesUp { times: self.times_given_up },
        ]
    }

    pub(crate) fn record_attempt(&mut self, attempt: &Attempt) -> Vec<Pattern> {
        let gap =
            attempt.time.zip(self.last_time).map_or(0, |(now, then)| now.saturating_sub(then));
        self.last_time = attempt.time;
        self.reply = Streak::default();
        // A slow failure is still a failure, and does not count as polling.
        let waited = attempt.waits || (gap >= POLLING_GAP_MS && !attempt.failed);
        let is_new = self.remember(PastAttempt {
            identity: attempt.identity(),
            failed: attempt.failed,
            waited,
            passed_check: attempt.passes_check,
        });

        let cycle = self.cycle();
        let is_polling = waited || matches!(cycle, Some(Pattern::Polling { .. }));
        if is_polling || (is_new && !attempt.failed && attempt.may_change_files) {
            self.failures.clear();
        }
        if is_new || is_polling {
            self.last_message = Streak::default();
        }
        let counts_as_failure = attempt.failed && !is_polling;
        let retries = if counts_as_failure { self.count_failure(attempt.identity()) } else { 0 };
        let errors = self.error.extend(attempt.output.filter(|_| counts_as_failure));
        let (idle, refusals) = (self.count_idle(attempt, gap), self.count_refusals(attempt));
        if is_new && retries.max(errors).max(idle).max(self.refusals.1) <= 1 {
            self.reported = None;
        }

        let mut patterns = vec![Pattern::BlindRetry { times: retries }];
        patterns.extend(cycle);
        patterns
            .extend([Pattern::SameError { times: errors }, Pattern::Refused { times: refusals }]);
        patterns.push(if attempt.waits {
            Pattern::Polling { times: idle }
        } else {
            Pattern::Idle { times: idle }
        });
        patterns
    }

    /// Returns the number of idle calls in a row. A long sleep is a way to wait, and does not count.
    fn count_idle(&mut self, attempt: &Attempt, gap: u64) -> u32 {
        let is_idle = attempt.is_idle && !(attempt.waits && gap >= POLLING_GAP_MS);
        self.idle_calls = if is_idle { self.idle_calls + 1 } else { 0 };
        self.idle_calls
    }

    fn count_refusals(&mut self, attempt: &Attempt) -> u32 {
        self.times_given_up = 0;
        if !attempt.failed && attempt.may_change_files {
            self.refusals = Streak::default();
        }
        attempt.refusal.map_or(0, |rule| self.refusals.extend(Some(rule)))
    }

    /// Returns whether the attempt differs from all recent ones.
    fn remember(&mut self, attempt: PastAttempt) -> bool {
        for (repeat, past) in self.repeats.iter_mut().zip(&self.recent) {
            *repeat = if past.identity == attempt.identity { *repeat + 1 } else { 0 };
        }
        let is_new = self.recent.iter().all(|past| past.identity != attempt.identity);
        self.recent.insert(0, attempt);
        self.recent.truncate(LONGEST_CYCLE);
        is_new
    }

    /// Returns the cycle that has repeated most often, if any has occurred at least twice.
    fn cycle(&self) -> Option<Pattern> {
        let rounds = (1u8..)
            .zip(self.repeats)
            .map(|(length, repeat)| (usize::from(length), repeat / u32::from(length) + 1));
        let (length, times) = rounds
            .filter(|&(_, times)| times > 1)
            .min_by_key(|&(_, times)| std::cmp::Reverse(times))?;
        let members = self.recent.get(..length)?;
        // Running a passing check again and again is a way to find a flaky test.
        Some(
            if members.iter().any(|past| past.waited)
                || members.iter().all(|past| past.passed_check)
            {
                Pattern::Polling { times }
            } else {
                Pattern::Cycle { length, times, failing: members.iter().any(|past| past.failed) }
            },
        )
    }

    fn count_failure(&mut self, identity: u32) -> u32 {
        let known = self.failures.iter().position(|&(other, _)| other == identity);
        let times = known.map_or(0, |index| self.failures.remove(index).1) + 1;
        self.failures.insert(0, (identity, times));
        self.failures.truncate(MAX_FAILURES);
        times
    }
}
