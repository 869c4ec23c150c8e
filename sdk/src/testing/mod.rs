//! Tools for testing a policy natively with `cargo test`.
//!
//! ```
//! # mod policy {
#![doc = include_str!("../../examples/failure_streak.rs")]
//! # pub fn test() {
//! use fusebox_sdk::testing::{Harness, TestEvent};
//!
//! let mut session = Harness::new(FailureStreak { limit: 2 });
//! let failure = TestEvent::shell("make").failed("no rule to make target");
//! assert_eq!(session.verdicts(&failure), []);
//! assert_eq!(session.verdicts(&failure), [("failure-streak", Action::Halt)]);
//! # } }
//! # policy::test();
//! ```
#![allow(clippy::panic, reason = "a test kit fails by panicking")]

mod event;
pub(crate) mod ledger;

pub use event::{TestEvent, path};

use self::ledger::TestLedger;
use crate::event::Source;
use crate::policy::{checked_settings, step};
use crate::{Action, Capability, Event, Finding, Policy, SettingsError, notice};

/// Runs one policy through one session at a time.
///
/// Like the host, the harness sends only the events that the policy subscribes to, and stores the
/// state as JSON between events.
pub struct Harness<P> {
    policy: P,
    state: Vec<u8>,
    notices: Vec<(&'static str, String)>,
    ledger: TestLedger,
}

impl<P: Policy> Harness<P> {
    /// Starts a session.
    pub fn new(policy: P) -> Self {
        Self { policy, state: Vec::new(), notices: Vec::new(), ledger: TestLedger::default() }
    }

    /// Starts another session, which has a new state and shares the ledger.
    pub fn next_session(&mut self) {
        self.state.clear();
    }

    /// Starts a session with settings in JSON.
    ///
    /// # Errors
    ///
    /// Returns the error that the host would report when it loads the policy.
    pub fn with_settings(json: &str) -> Result<Self, SettingsError> {
        checked_settings(json).map(Self::new)
    }

    /// Evaluates an event, and returns the findings as the host would receive them.
    ///
    /// # Panics
    ///
    /// Panics if the state cannot be stored and loaded as JSON, or if the rule of a finding or a
    /// notice is not in [`Policy::RULES`].
    pub fn send(&mut self, event: &TestEvent) -> Vec<Finding> {
        self.ledger.record_spend(event);
        if !P::EVENTS.contains(&event.kind) {
            return Vec::new();
        }
        let evaluate = || step(&self.policy, &self.state, &Event { source: Source::Test(event) });
        let uses_ledger = P::CAPABILITIES.contains(&Capability::Ledger);
        let result = if uses_ledger { self.ledger.lend(event, evaluate) } else { evaluate() };
        let (findings, state) = result
            .unwrap_or_else(|error| panic!("cannot store or load the state as JSON: {error}"));
        let notices = notice::SENT.take();
        let rules = findings.iter().map(|finding| finding.rule);
        for name in rules.chain(notices.iter().map(|&(rule, _)| rule)) {
            assert!(
                P::RULES.iter().any(|rule| rule.name == name),
                "`{name}` is missing from RULES"
            );
        }
        self.notices.extend(notices);
        if let Some(state) = state {
            self.state = state;
        }
        findings
    }

    /// Evaluates an event, and returns the rule and action of each finding.
    pub fn verdicts(&mut self, event: &TestEvent) -> Vec<(&'static str, Action)> {
        self.send(event).iter().map(|finding| (finding.rule, finding.action)).collect()
    }

    /// Evaluates events in order. For each finding, returns the number of its event (starting at
    /// 1), its rule and its action.
    pub fn send_all(
        &mut self,
        events: impl IntoIterator<Item = TestEvent>,
    ) -> Vec<(usize, &'static str, Action)> {
        let mut verdicts = Vec::new();
        for (number, event) in (1..).zip(events) {
            verdicts.extend(
                self.verdicts(&event).into_iter().map(|(rule, action)| (number, rule, action)),
            );
        }
        verdicts
    }

    /// The former name of [`send_all`](Self::send_all).
    #[deprecated(note = "renamed to `send_all`")]
    pub fn play(
        &mut self,
        events: impl IntoIterator<Item = TestEvent>,
    ) -> Vec<(usize, &'static str, Action)> {
        self.send_all(events)
    }

    /// Returns the rule and the message of each notice that the policy has sent since the last call.
    pub fn take_notices(&mut self) -> Vec<(&'static str, String)> {
        std::mem::take(&mut self.notices)
    }

    /// Returns the size of the stored state, in bytes.
    pub fn state_size(&self) -> usize {
        self.state.len()
    }
}
