//! Tests for live sessions: hooks, the journal, and the commands that a user runs.

mod approvals;
mod client;
mod failures;
mod git;
mod halts;
mod journal;
mod prompts;
mod results;
mod setup;
mod stops;
mod trust;
mod usage;
mod verification;

pub(crate) use client::{
    AGENTS, Client, TEST_SOURCE, additional_context, approval_code, refusal_reason, wait_for_reply,
};
