//! The messages that a live session sends to the model and to the user.
//!
//! Every refusal says what to do next.

use std::fmt::{self, Display};

use fusebox_core::event::{Action, Finding, Notice};
use fusebox_core::facts::disk::WatchGap;
use fusebox_core::feedback::{MAX_MESSAGE_BYTES, list_findings, list_questions, shorten};
use fusebox_core::pipeline::{Halt, HaltCause, SessionState};
use fusebox_core::settings::HaltEnds;
use fusebox_core::text::Escaped;

use crate::agents::hook::{FINISH_REFUSAL_PREFIX, SIGNATURE};
use crate::remote::upload::{Answer, Choice};
use crate::term;

const MAX_CAUSE_LINES: usize = 12;
const MAX_UNDONE_FILES: usize = 30;

/// What is being refused.
#[derive(Clone, Copy)]
pub(crate) enum Subject {
    Call,
    Finish,
}

impl Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call => write!(formatter, "{SIGNATURE}: this call "),
            Self::Finish => formatter.write_str(FINISH_REFUSAL_PREFIX),
        }
    }
}

/// `omitted` is the number of further findings that were not kept.
pub(crate) fn warning(findings: &[Finding], omitted: usize) -> String {
    format!("{SIGNATURE}: warning.\n{}", list_findings(findings, omitted))
}

pub(crate) fn notice(notice: &Notice) -> String {
    format!("{SIGNATURE}: {}", notice.line())
}

pub(crate) fn refusal(subject: Subject, findings: &[Finding]) -> String {
    format!(
        "{subject}is refused.\n{}\nOnly the user or their organization can change these rules. `fusebox policy list` shows where they are set.",
        list_findings(findings, 0)
    )
}

/// For a client that can ask the user itself.
pub(crate) fn question(findings: &[Finding], code: &str) -> String {
    let is_once = findings.iter().any(|finding| finding.once);
    let longer = if is_once {
        "This is for one use. Add `--session` or `--always`"
    } else {
        "Add `--always`"
    };
    format!(
        "{}needs your approval.\n{}\nAnswer here, or run `fusebox approve {code}`. {longer} to that command if you do not want to be asked again.",
        Subject::Call,
        list_questions(findings)
    )
}

/// For a client that cannot ask the user, so the model has to. `can_reply` says whether the user
/// can approve in a message.
pub(crate) fn awaiting_approval(
    subject: Subject,
    findings: &[Finding],
    code: &str,
    can_reply: bool,
) -> String {
    let reply = if can_reply {
        format!("send `approve {code}` as their next message, or to ")
    } else {
        String::new()
    };
    format!(
        "{subject}needs the user's approval.\n{}\nIf there is no other way, ask the user to {reply}run `fusebox approve {code}` in their own terminal, and wait.",
        list_findings(findings, 0)
    )
}

/// For a question that the user may not answer.
pub(crate) fn awaiting_approver(subject: Subject, findings: &[Finding], code: &str) -> String {
    format!(
        "{subject}needs approval from the organization.\n{}\nIts approvers are being asked, with the code {code}. If there is no other way, tell the user, and try again when they say that it is approved.",
        list_findings(findings, 0)
    )
}

pub(crate) fn answered(answer: &Answer, findings: &[Finding]) -> String {
    let verb = if answer.choice == Choice::Refuse { "refused" } else { "approved" };
    let approver = Escaped(answer.by.as_deref().unwrap_or("an approver"));
    format!("{SIGNATURE}: {approver} has {verb} this.\n{}", list_questions(findings))
}

pub(crate) fn outage(cause: &str) -> String {
    format!(
        "{SIGNATURE}: {}\nTool calls are refused until it answers. What has already happened is kept, and will be sent then.",
        shorten(cause, MAX_MESSAGE_BYTES)
    )
}

/// Confirms an approval that the user has typed as a message.
pub(crate) fn approved(findings: &[Finding]) -> String {
    let span = if findings.iter().any(|finding| finding.once) { "one use" } else { "this session" };
    format!("{SIGNATURE}: approved for {span}.\n{}", list_questions(findings))
}

pub(crate) fn not_approved(reason: &str) -> String {
    format!("{SIGNATURE}: that message approved nothing, because {reason}.")
}

pub(crate) fn halt(halt: &Halt) -> String {
    let next_step = match halt.ends {
        _ if halt.cause == HaltCause::Condition => {
            "The session can continue as soon as that no longer holds."
        }
        // A prompt would end the halt, but only a resume clears the state that a policy fails on.
        HaltEnds::Prompt if halt.findings.iter().all(|finding| finding.fault.is_none()) => {
            "The session continues at the user's next prompt."
        }
        _ => "The session continues after the user runs `fusebox resume` in their own terminal.",
    };
    format!(
        "{SIGNATURE}: this session is halted, and no tool will run.\n{}\n{next_step}",
        list_findings(&halt.findings, 0)
    )
}

/// A short form of the report, for the user.
pub(crate) fn summary(state: &SessionState) -> String {
    let (usage, rounds) = (state.usage(), state.rounds());
    let cost = usage.cost_usd().map(|usd| term::cost(usd, usage.cost_is_estimate()));
    let cost = cost.map(|cost| format!(" and {cost}")).unwrap_or_default();
    let error = rounds.last_error.as_ref().map(|error| format!("\nLast error: {}", Escaped(error)));
    format!(
        "This is round {}, after {} calls{cost}. Run `fusebox report` for details.{}",
        rounds.current().max(1),
        usage.tool_calls(),
        error.unwrap_or_default()
    )
}

pub(crate) fn watch_gap(gap: &WatchGap) -> String {
    format!("{SIGNATURE}: {}. Review the agent's changes yourself.", Escaped(gap))
}

pub(crate) fn not_saved(problem: &str) -> String {
    format!(
        "{SIGNATURE}: some files are not saved, so `fusebox undo` could not bring them back, and deleting them needs your approval. The cause: {}",
        shorten(problem, MAX_MESSAGE_BYTES)
    )
}

/// Tells the model which files an undo has changed.
pub(crate) fn undone(files: &[String]) -> Finding {
    let more = files.len().saturating_sub(MAX_UNDONE_FILES);
    let listed = files
        .iter()
        .take(MAX_UNDONE_FILES)
        .cloned()
        .chain((more > 0).then(|| format!("and {more} more")));
    let message = format!(
        "the user ran `fusebox undo`, and these files went back to an earlier state: {}",
        listed.collect::<Vec<_>>().join(", ")
    );
    let remedy = "Read them again before you rely on them, and do not redo the changes unless the user asks.";
    Finding::new("fusebox", "undo", Action::Steer, message, remedy)
}

pub(crate) fn check_not_started() -> String {
    format!(
        "{SIGNATURE}: the check could not be started, because the shell cannot find or run its program. Correct `check` in fusebox.toml."
    )
}

/// For an error in Fusebox itself. `is_refusal` says whether a call is being refused because of it.
pub(crate) fn failure(cause: &str, is_refusal: bool) -> String {
    let outcome =
        if is_refusal { "so this call is refused" } else { "so tool calls may be refused" };
    let lines = cause.lines().take(MAX_CAUSE_LINES).map(|line| shorten(line, MAX_MESSAGE_BYTES));
    format!(
        "{SIGNATURE}: the guard failed, {outcome}: {}\nThe user can run `fusebox doctor` to diagnose this, `fusebox off` to suspend Fusebox, or `fusebox init --undo` to remove its hooks.",
        lines.collect::<Vec<_>>().join("\n")
    )
}
