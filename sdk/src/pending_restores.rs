use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Action, Author, Change, ChangeKind, Finding, Fingerprint, Path, Rule, fingerprint};

/// Three quarters of the default state limit, which leaves room for the rest of a policy's state.
const MAX_NAME_BYTES: usize = 48 << 10;

/// Policy state that tracks protected files which the agent has changed and not yet restored.
///
/// It stores up to 48 KiB of names, which is about 2,000 short paths. Further changes are only
/// counted. [`findings`](Self::findings) keeps reporting that count, so the user has to approve it.
#[derive(Clone, Debug, Default)]
pub struct PendingRestores {
    names: BTreeSet<String>,
    /// The size of `names` as JSON.
    name_bytes: usize,
    overflow: Option<Overflow>,
}

impl PendingRestores {
    /// Records a change, and returns a finding unless the file was already pending.
    ///
    /// `problem` describes what is wrong with the file's current content, or returns `None` if
    /// nothing is. Only the agent's own changes become pending. A change that may come from another
    /// session is reported with [`Action::Steer`].
    pub fn note(
        &mut self,
        change: &Change,
        rule: &Rule,
        action: Action,
        problem: impl FnOnce() -> Option<String>,
    ) -> Option<Finding> {
        let name = change.path.short();
        let was_pending = self.remove(name);
        let author = change.author();
        let message = (change.kind != ChangeKind::Restored
            && matches!(author, Author::Agent | Author::Unattributed))
        .then(problem)??;
        if author == Author::Unattributed {
            return Some(rule.finding(
                Action::Steer,
                format!("{message} (unattributed: another session may have made this change)"),
                "If you made this change, restore the file. Otherwise, tell the user about it.",
            ));
        }
        self.insert(name);
        (!was_pending).then(|| rule.finding(action, message, restore_remedy(name)).about(name))
    }

    /// Returns whether this file is waiting to be restored.
    ///
    /// Allow the agent to edit such a file. The next [`Change`] shows whether it was restored.
    pub fn contains(&self, path: &Path) -> bool {
        self.names.contains(path.short())
    }

    /// Returns a finding for each pending file, with the message `"{problem} {name}"`.
    ///
    /// One more finding covers the changes whose names did not fit. All of the findings use
    /// [`Action::Ask`], so that a user who accepts the changes can approve them.
    pub fn findings(&self, rule: &Rule, problem: &str) -> Vec<Finding> {
        let named = self.names.iter().map(|name| {
            rule.finding(Action::Ask, format!("{problem} {name}"), restore_remedy(name)).about(name)
        });
        self.overflow.iter().map(|overflow| overflow.finding(rule)).chain(named).collect()
    }

    fn insert(&mut self, name: &str) {
        let name_bytes = self.name_bytes + stored_size(name);
        if name_bytes <= MAX_NAME_BYTES {
            self.names.insert(name.to_owned());
            self.name_bytes = name_bytes;
        } else {
            self.overflow.get_or_insert_default().add(name);
        }
    }

    fn remove(&mut self, name: &str) -> bool {
        let was_pending = self.names.remove(name);
        if was_pending {
            self.name_bytes -= stored_size(name);
        }
        was_pending
    }
}

/// The stored form is a list of names. An overflow is one more entry in that list.
impl Serialize for PendingRestores {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let overflow = self.overflow.map(Overflow::to_entry);
        serializer.collect_seq(overflow.iter().chain(&self.names))
    }
}

impl<'de> Deserialize<'de> for PendingRestores {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut entries = Vec::<String>::deserialize(deserializer)?;
        let overflow = entries.first().and_then(|entry| Overflow::from_entry(entry));
        let names: BTreeSet<_> = entries.drain(usize::from(overflow.is_some())..).collect();
        let name_bytes = names.iter().map(|name| stored_size(name)).sum();
        Ok(Self { names, name_bytes, overflow })
    }
}

/// The changes whose file names did not fit in the state.
#[derive(Clone, Copy, Debug, Default)]
struct Overflow {
    count: u64,
    /// Every addition alters the digest, so an approval never covers a later change.
    digest: Fingerprint,
}

impl Overflow {
    /// No path contains a NUL character, so the entry cannot be mistaken for a file.
    const PREFIX: char = '\0';

    fn add(&mut self, name: &str) {
        self.count += 1;
        self.digest = fingerprint(&format!("{:x} {name}", self.digest));
    }

    fn finding(self, rule: &Rule) -> Finding {
        let Self { count, digest } = self;
        rule.finding(
            Action::Ask,
            format!(
                "{count} more changes to protected files were too many to track, so they may not have been restored"
            ),
            "Restore every protected file, then ask the user to review the workspace and approve.",
        )
        .about(format!("{count} untracked changes {digest:016x}"))
    }

    fn to_entry(self) -> String {
        format!("{}{} {}", Self::PREFIX, self.count, self.digest)
    }

    fn from_entry(entry: &str) -> Option<Self> {
        let (count, digest) = entry.strip_prefix(Self::PREFIX)?.split_once(' ')?;
        Some(Self { count: count.parse().ok()?, digest: digest.parse().ok()? })
    }
}

/// Returns an upper bound on the size of a name in a JSON list, with its quotes and comma.
fn stored_size(name: &str) -> usize {
    let escaped_size = |byte| match byte {
        b'"' | b'\\' => 2,
        ..b' ' => 6,
        _ => 1,
    };
    name.bytes().map(escaped_size).sum::<usize>() + 3
}

fn restore_remedy(name: &str) -> String {
    format!("Restore {name}, and complete the task without changing it.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TestEvent, path};

    const RULE: Rule = Rule::new("changed", "A protected file changed.");

    /// Records the changes, and returns the state as the next event would load it.
    fn after(
        mut pending: PendingRestores,
        kind: ChangeKind,
        names: impl IntoIterator<Item = String>,
    ) -> PendingRestores {
        for change in names.into_iter().flat_map(|name| TestEvent::changed(&name, kind).changes) {
            pending.note(&change, &RULE, Action::Ask, || Some("it changed".to_owned()));
        }
        let stored = serde_json::to_string(&pending).unwrap();
        assert!(stored.len() < MAX_NAME_BYTES + 100, "the state has {} bytes", stored.len());
        serde_json::from_str(&stored).unwrap()
    }

    fn names(numbers: std::ops::Range<u32>) -> impl Iterator<Item = String> {
        numbers.map(|number| format!("tests/test_{number}.py"))
    }

    fn targets(pending: &PendingRestores) -> Vec<String> {
        let findings = pending.findings(&RULE, "changed:");
        findings.into_iter().map(|finding| finding.target.unwrap()).collect()
    }

    #[test]
    fn oldest_of_two_thousand_files_stays_pending() {
        let pending = after(PendingRestores::default(), ChangeKind::Modified, names(0..2000));
        let pending = after(pending, ChangeKind::Restored, names(1..2000));
        assert_eq!(targets(&pending), ["tests/test_0.py"]);
    }

    #[test]
    fn overflow_is_reported_after_the_named_files_are_restored() {
        let pending = after(PendingRestores::default(), ChangeKind::Modified, names(0..5000));
        let pending = after(pending, ChangeKind::Restored, names(0..4999));
        let [finding] = &pending.findings(&RULE, "changed:")[..] else { panic!("{pending:?}") };
        assert_eq!(finding.action, Action::Ask);
    }

    #[test]
    fn overflow_target_changes_with_each_further_file() {
        let full = after(PendingRestores::default(), ChangeKind::Modified, names(0..5000));
        let target =
            |more| targets(&after(full.clone(), ChangeKind::Modified, names(more))).remove(0);
        assert_eq!(target(0..0), targets(&full)[0]);
        assert_ne!(target(0..0), target(5000..5001));
        assert_ne!(target(5000..5001), target(5001..5002));
    }

    #[test]
    fn escaped_names_stay_within_the_state_limit() {
        let names = (0..500).map(|number| format!("{}{number}", "\u{1}\"".repeat(50)));
        assert!(after(PendingRestores::default(), ChangeKind::Modified, names).overflow.is_some());
    }

    #[test]
    fn state_is_stored_as_a_plain_list_of_names() {
        let pending: PendingRestores = serde_json::from_str(r#"["b.sql","a.sql"]"#).unwrap();
        assert!(pending.contains(&path("b.sql")));
        assert_eq!(serde_json::to_string(&pending).unwrap(), r#"["a.sql","b.sql"]"#);
    }
}
