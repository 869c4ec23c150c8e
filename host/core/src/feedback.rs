//! Formats findings as text for the model, and notices as text for the user.

use crate::event::{Decision, Finding, Notice};
use crate::text::{Escaped, cut_middle};

const MAX_LISTED_FINDINGS: usize = 6;
const MAX_REMEDY_BYTES: usize = 400;
const MAX_RULE_BYTES: usize = 60;
/// The longest message that is passed to the model.
pub const MAX_MESSAGE_BYTES: usize = 2000;

impl Decision {
    /// Returns the findings as text for the model, or `None` if there are none.
    ///
    /// Each finding is one line that starts with the name of its rule. A policy's text is shortened
    /// and escaped, so it cannot pass for another line. After six findings, the text says how many
    /// more there are.
    pub fn feedback(&self) -> Option<String> {
        (!self.findings().is_empty()).then(|| list_findings(self.findings(), 0))
    }
}

impl Notice {
    /// Returns the notice as one line that starts with the name of its rule. The policy's text is
    /// shortened and escaped.
    pub fn line(&self) -> String {
        let rule = shorten(&self.rule, MAX_RULE_BYTES);
        let mode = if self.shadow { " (shadow)" } else { "" };
        format!("[{}/{rule}]{mode} {}", self.policy, shorten(&self.message, MAX_MESSAGE_BYTES))
    }
}

/// Lists the first few findings, one on each line, and counts the rest.
///
/// `omitted` is the number of findings that the caller has already left out.
pub fn list_findings(findings: &[Finding], omitted: usize) -> String {
    list(findings, omitted, |finding| {
        format!("{} {}", describe(finding), shorten(&finding.remedy, MAX_REMEDY_BYTES))
    })
}

/// Lists findings for the user, to whom the remedies are not addressed.
pub fn list_questions(findings: &[Finding]) -> String {
    list(findings, 0, describe)
}

fn describe(finding: &Finding) -> String {
    let rule = shorten(&finding.rule, MAX_RULE_BYTES);
    let message = shorten(&finding.message_with_context(), MAX_MESSAGE_BYTES);
    format!("- [{}/{rule}] {}.", finding.policy, message.trim_end_matches('.'))
}

fn list(findings: &[Finding], omitted: usize, line: impl Fn(&Finding) -> String) -> String {
    let more = omitted + findings.len().saturating_sub(MAX_LISTED_FINDINGS);
    let listed = findings.iter().take(MAX_LISTED_FINDINGS).map(line);
    listed.chain((more > 0).then(|| format!("- and {more} more"))).collect::<Vec<_>>().join("\n")
}

/// Limits text to about `limit` bytes, and escapes it so that it stays on one line.
pub fn shorten(text: &str, limit: usize) -> String {
    let mut text = text.to_owned();
    cut_middle(&mut text, limit);
    Escaped(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Action;

    #[test]
    fn long_list_says_how_many_findings_it_leaves_out() {
        let findings = vec![Finding::new("p", "r", Action::Ask, "one\nline.", "Stop."); 8];
        let expected = "- [p/r] one line. Stop.\n".repeat(6) + "- and 5 more";
        assert_eq!(list_findings(&findings, 3), expected);
    }
}
