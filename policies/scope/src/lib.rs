//! Restricts where an agent may write.

use fusebox_sdk::{
    Access, Action, Event, FileEffect, FileTag, Finding, Globs, Kind, Path, PendingRestores,
    Policy, Rule, SettingsError, Zone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const OUTSIDE: Rule =
    Rule::new("outside-workspace", "A call would write or delete outside the workspace.")
        .governed_by(&["action", "allow_outside"]);
const NOT_ALLOWED: Rule =
    Rule::new("not-allowed", "A call would change a file that does not match `allow`.")
        .governed_by(&["action", "allow"]);
const DENIED: Rule = Rule::new("denied-path", "A call would change a file that matches `deny`.")
    .governed_by(&["deny"]);
const ON_DISK: Rule = Rule::new(
    "changed-on-disk",
    "A file outside the allowed scope changed on disk. The agent cannot finish until the file is restored or the change is approved.",
)
.governed_by(&["action_on_disk", "allow", "deny"]);

/// The agent may always write to temporary directories and to its own plan and memory files. Unless
/// `deny` matches, it may also write to the repository's other worktrees and to directories that
/// you gave the client access to. The policy never restricts reading.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Scope {
    /// The files in the workspace that the agent may change. If this is empty, it may change all of
    /// them. Files that git ignores do not need to be listed.
    allow: Globs,
    /// The files that the agent may never change, inside or outside the workspace. A call that
    /// would change one is always denied.
    deny: Globs,
    /// The paths outside the workspace that the agent may change, such as `/srv/data` or
    /// `**/.cache/my-tool`.
    allow_outside: Globs,
    /// The action for a call that would write outside the allowed paths.
    action: Action,
    /// The action for an out-of-scope change that is already on disk.
    action_on_disk: Action,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            allow: Globs::default(),
            deny: Globs::default(),
            allow_outside: Globs::default(),
            action: Action::Ask,
            action_on_disk: Action::Ask,
        }
    }
}

impl Policy for Scope {
    type State = PendingRestores;
    const RULES: &[Rule] = &[OUTSIDE, NOT_ALLOWED, DENIED, ON_DISK];
    const EVENTS: &[Kind] = &[Kind::ToolCall, Kind::FilesChanged, Kind::FinishAttempt];

    fn evaluate(&self, pending: &mut PendingRestores, event: &Event) -> Vec<Finding> {
        match event.kind() {
            Kind::ToolCall => {
                let is_restoring =
                    |file: &FileEffect| file.has(FileTag::Restores) || pending.contains(&file.path);
                let files = event.files();
                let changed = files.iter().filter(|file| file.alters() && !is_restoring(file));
                let mut findings: Vec<_> =
                    changed.filter_map(|file| self.check(file, event)).collect();
                findings
                    .dedup_by(|one, other| (one.rule, &one.target) == (other.rule, &other.target));
                findings
            }
            Kind::FilesChanged => {
                let changes = event.changes();
                let problem = |path: &Path| {
                    self.violation(path, false)
                        .map(|(_, why)| format!("{} changed on disk, and {why}", path.short()))
                };
                changes
                    .iter()
                    .filter_map(|change| {
                        pending
                            .note(change, &ON_DISK, self.action_on_disk, || problem(&change.path))
                    })
                    .collect()
            }
            _ => pending
                .findings(&ON_DISK, "the task cannot finish because of an out-of-scope change to"),
        }
    }

    fn validate(&self) -> Result<(), SettingsError> {
        self.allow.validate("allow")?;
        self.deny.validate("deny")?;
        self.allow_outside.validate("allow_outside")
    }
}

impl Scope {
    fn check(&self, file: &FileEffect, event: &Event) -> Option<Finding> {
        // The agent may write build output, and create the parent directories of an allowed file.
        let creates_directory = file.has(FileTag::Metadata) && file.has(FileTag::Tree);
        let (rule, why) =
            self.violation(&file.path, file.has(FileTag::Ignored) || creates_directory)?;
        let action = if rule == DENIED { Action::Deny } else { self.action };
        // None of these loses anything, so none is worth a question.
        let clears_cache = file.access == Access::Delete && file.path.is_tool_cache();
        if rule == OUTSIDE
            && action == Action::Ask
            && (creates_directory || clears_cache || file.has(FileTag::Own))
        {
            return None;
        }
        let name = file.path.short();
        let remedy = "Complete the task without changing this file. If that is impossible, explain which change is needed and why.";
        let message = format!("this call would change {name}, and {why}");
        Some(
            match (rule == OUTSIDE && action == Action::Ask).then(|| event.repository(&file.path)) {
                Some(Some(root)) => {
                    let message = format!(
                        "{message}, where no checkpoint holds it. An approval covers the repository {root} for the session"
                    );
                    rule.finding(action, message, remedy).about(format!("{root}/"))
                }
                Some(None) => rule
                    .finding(action, format!("{message}, where no checkpoint holds it"), remedy)
                    .about(name),
                None => rule.finding(action, message, remedy).about(name),
            },
        )
    }

    fn violation(&self, path: &Path, is_incidental: bool) -> Option<(Rule, String)> {
        let zone = path.zone();
        if matches!(zone, Zone::Temporary | Zone::Notes) {
            None
        } else if let Some(pattern) = self.deny.find(path) {
            Some((DENIED, format!("it matches the denied pattern `{pattern}`")))
        } else if path.relative.is_some() {
            (!self.allow.is_empty() && !is_incidental && !self.allow.matches(path))
                .then(|| (NOT_ALLOWED, "it is not one of the allowed files".to_owned()))
        } else {
            (matches!(zone, Zone::Outside | Zone::Guard) && !self.allow_outside.matches(path))
                .then(|| (OUTSIDE, "it is outside the workspace".to_owned()))
        }
    }
}

fusebox_sdk::export_policy!(Scope);

#[cfg(test)]
mod tests {
    use fusebox_sdk::Action::{Ask, Deny};
    use fusebox_sdk::testing::{Harness, TestEvent};
    use fusebox_sdk::{Access, ChangeKind};

    use super::*;

    fn scope() -> Harness<Scope> {
        Harness::with_settings(
            r#"{"allow": ["src/ui/**"], "deny": ["*.sql"], "allow_outside": ["/srv/data"]}"#,
        )
        .unwrap()
    }

    #[test]
    fn write_is_checked_by_its_location() {
        for (file, tags, expected) in [
            ("src/ui/a.ts", &[][..], None),
            ("src/api.ts", &[], Some(("not-allowed", Ask))),
            ("src/ui/a.sql", &[], Some(("denied-path", Deny))),
            ("/etc/hosts", &[], Some(("outside-workspace", Ask))),
            ("/srv/data/a", &[], None),
            ("/tmp/a.sql", &[], None),
            ("dist/a.js", &[FileTag::Ignored], None),
            ("src", &[FileTag::Metadata, FileTag::Tree], None),
            ("a.sql", &[FileTag::Restores], None),
        ] {
            assert_eq!(
                scope().verdicts(&TestEvent::shell("x").touching(Access::Write, file, tags)),
                Vec::from_iter(expected),
                "{file}"
            );
            assert_eq!(scope().verdicts(&TestEvent::read(file)), []);
        }
    }

    #[test]
    fn change_on_disk_blocks_the_finish_until_restored() {
        let (changed, restored) = (
            TestEvent::changed("a.sql", ChangeKind::Modified),
            TestEvent::changed("a.sql", ChangeKind::Restored),
        );
        let events = [
            changed,
            TestEvent::finish(),
            TestEvent::edit("a.sql", "b", "a"),
            restored,
            TestEvent::finish(),
        ];
        assert_eq!(
            scope().send_all(events),
            [(1, "changed-on-disk", Ask), (2, "changed-on-disk", Ask)]
        );
    }

    #[test]
    fn deny_is_reported_after_many_asks() {
        let call = (0..2000).fold(TestEvent::shell("touch"), |call, number| {
            call.touching(Access::Write, &format!("/srv/site{number}/a.txt"), &[])
        });
        let verdicts = scope().verdicts(&call.touching(Access::Write, "a.sql", &[]));
        assert_eq!(verdicts[0], ("denied-path", Deny));
    }
}
