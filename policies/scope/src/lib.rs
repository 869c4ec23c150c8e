//! Keeps an agent's writes where they belong.

use fusebox_sdk::{
    Action, Event, FileEffect, FileTag, Finding, Globs, Kind, Path, PendingRestores, Policy, Rule,
    SettingsError, Zone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const OUTSIDE: Rule =
    Rule::new("outside-workspace", "A call would write or delete outside the workspace.")
        .governed_by(&["action", "allow_outside"]);
const NOT_ALLOWED: Rule =
    Rule::new("not-allowed", "A call would change a file that `allow` doesn't cover.")
        .governed_by(&["action", "allow"]);
const DENIED: Rule = Rule::new("denied-path", "A call would change a file that `deny` covers.")
    .governed_by(&["deny"]);
const ON_DISK: Rule = Rule::new(
    "changed-on-disk",
    "Such a change was found on disk. The agent can't finish until it is undone or approved.",
)
.governed_by(&["action_on_disk", "allow", "deny"]);

/// Temporary folders, the repository's other worktrees, folders that the client was given, and the
/// agent's own plan and memory files are always fine. Reading is never limited.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Scope {
    /// The part of the workspace that may change. If empty, all of it. Files that git ignores always may.
    allow: Globs,
    /// What may never change, in the workspace or outside it. A call that would is always denied.
    deny: Globs,
    /// Places outside the workspace that may change, such as `/srv/data` or `**/.cache/my-tool`.
    allow_outside: Globs,
    /// What to do about a call that would write anywhere else.
    action: Action,
    /// What to do about such a change once it is on disk.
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
                event
                    .files()
                    .iter()
                    .filter(|file| file.alters() && !is_restoring(file))
                    .filter_map(|file| self.check(file))
                    .collect()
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
            _ => pending.findings(&ON_DISK, "the work is not done with a change out of scope in"),
        }
    }

    fn validate(&self) -> Result<(), SettingsError> {
        self.allow.validate("allow")?;
        self.deny.validate("deny")?;
        self.allow_outside.validate("allow_outside")
    }
}

impl Scope {
    fn check(&self, file: &FileEffect) -> Option<Finding> {
        // Making the folders on the way to an allowed file is fine, and so is what a build leaves.
        let is_incidental =
            file.has(FileTag::Ignored) || (file.has(FileTag::Metadata) && file.has(FileTag::Tree));
        let (rule, why) = self.violation(&file.path, is_incidental)?;
        let action = if rule == DENIED { Action::Deny } else { self.action };
        let name = file.path.short();
        let remedy =
            "Do the work without changing it; if that can't be done, say what it needs and why.";
        Some(
            rule.finding(action, format!("this call would change {name}, and {why}"), remedy)
                .about(name),
        )
    }

    fn violation(&self, path: &Path, is_incidental: bool) -> Option<(Rule, String)> {
        let zone = path.zone();
        if matches!(zone, Zone::Temporary | Zone::Notes) {
            None
        } else if let Some(pattern) = self.deny.find(path) {
            Some((DENIED, format!("`{pattern}` is denied")))
        } else if path.relative.is_some() {
            (!self.allow.is_empty() && !is_incidental && !self.allow.matches(path))
                .then(|| (NOT_ALLOWED, "it is not among the allowed files".to_owned()))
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
    fn writes_are_judged_by_where_they_land() {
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
    fn a_change_on_disk_has_to_be_put_back() {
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
