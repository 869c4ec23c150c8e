//! Fits a policy's findings into the host's output limit without hiding any from the decision.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::{Finding, fingerprint};

/// The host's default limit is 64 KiB. The remainder is reserved for the summary finding.
const MAX_BYTES: usize = 60 << 10;
/// The host stores one approval for each finding, and keeps a limited number for a session.
const MAX_FINDINGS: usize = 100;
/// The host counts this many bytes for each finding in addition to its text.
const FINDING_OVERHEAD: usize = 64;

/// Fits findings into the host's output limit.
///
/// Up to 100 findings, or 60 KiB of them, are returned unchanged. A longer list is sorted by action,
/// strongest first, and the findings that do not fit are replaced with one. That finding has the
/// strongest of their actions and says how many it represents. Its target is a digest of their
/// rules and targets, so approving it approves exactly that set.
///
/// [`export_policy!`](crate::export_policy) and the test harness apply this function to the result
/// of [`Policy::evaluate`](crate::Policy::evaluate). A policy should return all of its findings and
/// never shorten the list itself.
pub fn limit_findings(mut findings: Vec<Finding>) -> Vec<Finding> {
    if count_fitting(&findings) == findings.len() {
        return findings;
    }
    // A finding without a target is approved for one exact call, which a digest cannot express.
    // Such findings go first, so that they are the last to be summarised.
    findings.sort_by_key(|finding| (Reverse(finding.action), finding.target.is_some()));
    let overflow = findings.split_off(count_fitting(&findings));
    // The host shows only the first few findings, and its count of the rest does not include these.
    if let Some(summary) = summarise(&overflow) {
        let index = findings.partition_point(|finding| finding.action > summary.action);
        findings.insert(index, summary);
    }
    findings
}

fn count_fitting(findings: &[Finding]) -> usize {
    let mut bytes = 0;
    let fits = |finding: &&Finding| {
        bytes += size(finding);
        bytes <= MAX_BYTES
    };
    findings.iter().take(MAX_FINDINGS).take_while(fits).count()
}

fn size(finding: &Finding) -> usize {
    let Finding { message, remedy, target, .. } = finding;
    let target = target.as_ref().map_or(0, String::len);
    FINDING_OVERHEAD + finding.name().len() + message.len() + remedy.len() + target
}

/// Builds one finding that represents all of `overflow`, which is sorted strongest first.
fn summarise(overflow: &[Finding]) -> Option<Finding> {
    let (strongest, count) = (overflow.first()?, overflow.len());
    let identities: BTreeSet<_> = overflow.iter().map(identity).collect();
    let digest = identities
        .into_iter()
        .fold(0, |digest: u64, identity| fingerprint(&format!("{digest:x} {identity:x}")));
    let findings = if count == 1 { "finding is" } else { "findings are" };
    Some(Finding {
        rule: strongest.rule,
        action: strongest.action,
        message: format!(
            "{count} more {findings} not listed separately, starting with: {:.300}",
            strongest.message
        ),
        remedy: format!("{:.400}", strongest.remedy),
        target: Some(format!("{count} more {digest:016x}")),
        label: strongest.label.as_ref().map(|label| format!("{label:.200}")),
    })
}

fn identity(finding: &Finding) -> u64 {
    let subject = finding.target.as_ref().unwrap_or(&finding.message);
    fingerprint(&[finding.name(), subject].join("\0"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Action, Rule};

    const RULE: Rule = Rule::new("rule", "A call changes a file.");

    fn findings(action: Action, numbers: impl IntoIterator<Item = usize>) -> Vec<Finding> {
        let finding = |number| RULE.finding(action, "message", "remedy").about(format!("{number}"));
        numbers.into_iter().map(finding).collect()
    }

    #[test]
    fn findings_that_fit_are_unchanged() {
        let all = [findings(Action::Ask, 1..MAX_FINDINGS), findings(Action::Deny, [0])].concat();
        assert_eq!(limit_findings(all.clone()), all);
    }

    #[test]
    fn deny_comes_first_after_any_number_of_asks() {
        let deny = findings(Action::Deny, [0]);
        let limited = limit_findings([findings(Action::Ask, 0..2000), deny.clone()].concat());
        assert_eq!(limited[0], deny[0]);
    }

    #[test]
    fn summary_has_the_count_and_the_strongest_remaining_action() {
        let all = [findings(Action::Steer, 0..50), findings(Action::Ask, 0..=MAX_FINDINGS)];
        let summary = limit_findings(all.concat()).remove(0);
        assert_eq!(summary.action, Action::Ask);
        assert!(summary.message.starts_with("51 more"), "{}", summary.message);
    }

    #[test]
    fn summary_target_identifies_the_set_of_remaining_findings() {
        let target = |rest: &[usize]| {
            let numbers = (0..MAX_FINDINGS).chain(rest.iter().copied());
            limit_findings(findings(Action::Ask, numbers)).remove(0).target
        };
        assert_eq!(target(&[500, 501]), target(&[501, 500]));
        assert_ne!(target(&[500, 501]), target(&[500, 502]));
        assert_ne!(target(&[500, 501]), target(&[500, 501, 502]));
    }

    #[test]
    fn long_findings_fit_the_default_output_limit() {
        for length in [60, 1000, 5000, 100_000] {
            let text = "🦀".repeat(length);
            let finding = RULE.finding(Action::Deny, &text, &text).labelled(&text);
            let limited = limit_findings(vec![finding; 200]);
            assert!(limited.iter().map(size).sum::<usize>() <= 64 << 10, "{length}");
            assert_eq!(limited.last().unwrap().action, Action::Deny);
        }
    }
}
