//! Unit-test a policy natively, with plain `cargo test`.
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

pub use event::{TestEvent, path};

use crate::event::Source;
use crate::policy::{checked_settings, step};
use crate::{Action, Event, Finding, Policy, SettingsError};

/// One session of one policy. Like the host, it sends only the events that the policy asked for,
/// and keeps the state as JSON in between.
pub struct Harness<P> {
    policy: P,
    state: Vec<u8>,
}

impl<P: Policy> Harness<P> {
    /// Starts a session.
    pub fn new(policy: P) -> Self {
        Self { policy, state: Vec::new() }
    }

    /// Starts a session with settings given as JSON.
    ///
    /// # Errors
    ///
    /// Whatever the host would be told at load.
    pub fn with_settings(json: &str) -> Result<Self, SettingsError> {
        checked_settings(json).map(Self::new)
    }

    /// Evaluates an event.
    ///
    /// # Panics
    ///
    /// If the state doesn't survive being stored, or a finding's rule is not in [`Policy::RULES`].
    pub fn send(&mut self, event: &TestEvent) -> Vec<Finding> {
        if !P::EVENTS.contains(&event.kind) {
            return Vec::new();
        }
        let (findings, state) =
            step(&self.policy, &self.state, &Event { source: Source::Test(event) })
                .unwrap_or_else(|error| panic!("the state does not survive JSON: {error}"));
        for finding in &findings {
            let declared = P::RULES.iter().any(|rule| rule.name == finding.rule);
            assert!(declared, "`{}` is missing from RULES", finding.rule);
        }
        if let Some(state) = state {
            self.state = state;
        }
        findings
    }

    /// Evaluates an event, and returns the rule and action of each finding.
    pub fn verdicts(&mut self, event: &TestEvent) -> Vec<(&'static str, Action)> {
        self.send(event).iter().map(|finding| (finding.rule, finding.action)).collect()
    }

    /// Evaluates events in turn, and returns each finding's event (counted from 1), rule and action.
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

    /// The size of the stored state, in bytes.
    pub fn state_size(&self) -> usize {
        self.state.len()
    }
}
