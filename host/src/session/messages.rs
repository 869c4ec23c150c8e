//! What a model or a person is told. Every refusal names the way forward.

use super::Halt;
use super::guard::State;
use crate::agents::hook::{FINISH_REFUSAL_PREFIX, SIGNATURE};
use crate::config::HaltEnds;
use crate::event::Finding;
use crate::facts::text::{Inert, cut_middle};

const MAX_FINDINGS: usize = 6;
const MAX_MESSAGE_BYTES: usize = 2000;
const MAX_REMEDY_BYTES: usize = 400;
const MAX_RULE_BYTES: usize = 60;

pub(super) fn advice(findings: &[Finding]) -> String {
    format!("{SIGNATURE}: a word on how this is going.{}", list(findings))
}

/// What a refusal is about.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Call,
    Finish,
}

impl std::fmt::Display for Subject {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Call => write!(formatter, "{SIGNATURE}: this call "),
            Self::Finish => formatter.write_str(FINISH_REFUSAL_PREFIX),
        }
    }
}

pub(super) fn refusal(what: Subject, findings: &[Finding]) -> String {
    format!(
        "{what}is refused.{}\nOnly a person can change these rules; `fusebox policy list` shows where they are set.",
        list(findings)
    )
}

pub(super) fn question(findings: &[Finding], code: &str) -> String {
    format!(
        "{SIGNATURE}: this call needs a person's approval, here or with `fusebox approve {code}`.{}",
        list(findings)
    )
}

pub(super) fn awaiting_approval(what: Subject, findings: &[Finding], code: &str) -> String {
    let way_forward = format!(
        "If it has to be this way, ask the user to run `fusebox approve {code}` in a terminal of their own, and wait."
    );
    format!("{what}needs a person's approval.{}\n{way_forward}", list(findings))
}

pub(super) fn halt(halt: &Halt) -> String {
    let way_forward = match halt.ends {
        HaltEnds::Prompt => "It goes on at the user's next prompt.",
        HaltEnds::Resume => {
            "It goes on once the user runs `fusebox resume` in a terminal of their own."
        }
    };
    format!(
        "{SIGNATURE}: this session is halted, and no tool will run.{}\n{way_forward}",
        list(&halt.findings)
    )
}

/// The report in brief, for a person.
pub(super) fn standing(state: &State) -> String {
    let (tally, round) = (&state.tally, state.rounds.current().max(1));
    let cost = tally.cost_usd().map(|usd| format!(" and ${usd:.2}")).unwrap_or_default();
    let error = state
        .rounds
        .last_error
        .as_ref()
        .map(|error| format!("\nLast error: {}", Inert(error)))
        .unwrap_or_default();
    format!(
        "This is round {round}, after {} calls{cost}; `fusebox report` has the whole story.{error}",
        tally.tool_calls()
    )
}

pub(super) fn failure(cause: &str, is_refusal: bool) -> String {
    let outcome =
        if is_refusal { "so this call is refused" } else { "so tool calls may be refused" };
    let cause: Vec<_> =
        cause.lines().map(|line| bounded(line, MAX_MESSAGE_BYTES)).take(12).collect();
    let cure = "The user can mend that, see more with `fusebox doctor`, or suspend the guard with `fusebox off`.";
    format!("{SIGNATURE}: the guard failed, {outcome}: {}\n{cure}", cause.join("\n"))
}

/// A policy's words are bounded, kept to their line, and put under its name.
pub(crate) fn list(findings: &[Finding]) -> String {
    let line = |finding: &Finding| {
        let (message, remedy) = (
            bounded(&finding.message_with_context(), MAX_MESSAGE_BYTES),
            bounded(&finding.remedy, MAX_REMEDY_BYTES),
        );
        format!(
            "\n- [{}/{}] {}. {remedy}",
            finding.policy,
            bounded(&finding.rule, MAX_RULE_BYTES),
            message.trim_end_matches('.')
        )
    };
    let more = findings
        .len()
        .checked_sub(MAX_FINDINGS)
        .filter(|&more| more > 0)
        .map(|more| format!("\n- and {more} more"));
    findings.iter().take(MAX_FINDINGS).map(line).chain(more).collect()
}

fn bounded(text: &str, limit: usize) -> String {
    let mut text = text.to_owned();
    cut_middle(&mut text, limit);
    Inert(text).to_string()
}
