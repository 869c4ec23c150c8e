//! Approves a question when the user sends `approve CODE` as a message.

use crate::agents::{Agent, Process};
use crate::messages;
use crate::store::Record;
use crate::workspace::LocalSession;

const CODE_LENGTH: usize = 8;

/// Applies the approval in a prompt from the user, if it is one, and tells them the result.
pub(super) fn apply(session: &mut LocalSession, agent: Agent, prompt: &str) {
    let Some((code, is_for_session)) = parse(prompt) else { return };
    let request =
        session.txn.state().pending_approvals().find(|request| request.code == code).cloned();
    let notice = match request {
        _ if session.pipeline.is_remote() => messages::not_approved(
            "a server decides this session, so only its operator can approve",
        ),
        _ if Process::is_client_nested(agent) => {
            messages::not_approved("another agent started this client")
        }
        None => messages::not_approved("nothing in this session is waiting for that code"),
        Some(request) if session.txn.session.state.needs_approver(&request.findings) => {
            messages::not_approved("only your organization's approvers can approve that")
        }
        Some(request) => {
            let record = if is_for_session {
                Record::approval_for_session(request, None)
            } else {
                Record::approval(request, false, None)
            };
            let notice = messages::approved(record.findings());
            session.txn.intervene(record);
            notice
        }
    };
    session.outbox().queue_notice(notice);
}

/// Returns the code, and whether it is for the session. The message must start with the approval
/// and have one line, so that pasted or generated text which quotes a refusal approves nothing.
fn parse(prompt: &str) -> Option<(String, bool)> {
    let line = Some(prompt.trim()).filter(|line| !line.contains('\n'))?.to_ascii_lowercase();
    let words = line.split_whitespace().map(|word| word.trim_matches(['`', '.', ',', '!']));
    let (options, words): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with("--"));
    let (["fusebox", "approve", code, ..] | ["approve", code, ..]) = words[..] else { return None };
    let is_code = code.len() == CODE_LENGTH && code.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_code.then(|| (code.to_owned(), options.contains(&"--session")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_message_that_starts_with_the_approval_counts() {
        for (prompt, expected) in [
            (" Approve 1A2B3C4D.\r\n", Some(false)),
            ("`fusebox approve 1a2b3c4d`, then go on", Some(false)),
            ("approve --session 1a2b3c4d", Some(true)),
            ("do not approve 1a2b3c4d", None),
            ("approve 1a2b3c4d?", None),
            ("approve 1a2b3c4d\nis what it asked for", None),
            ("approve the pull request", None),
        ] {
            assert_eq!(
                parse(prompt),
                expected.map(|session| ("1a2b3c4d".to_owned(), session)),
                "{prompt}"
            );
        }
    }
}
