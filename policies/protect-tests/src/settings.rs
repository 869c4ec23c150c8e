//! The settings, and what they mean for one file.

use fusebox_sdk::{Action, Globs, Limit, Path, Zone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::guarded::Guarded;

/// By default, the agent may change tests. The host then runs the original tests against the new
/// code, and this policy reports the result. It asks only before a call weakens a test that was
/// already failing.
///
/// If you set `object_to`, `action` or `action_on_disk`, the policy also objects to every change
/// that looks like weakening. That covers existing tests, snapshots and acceptance lists, and the
/// settings of test runners, linters, coverage tools and CI, which it recognises by their names.
/// Build files such as `package.json` are protected only against weakening. The agent may freely
/// change the files that the session created. An approval applies to a whole file for the rest of
/// the session.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ProtectTests {
    /// Whether to deny any change to an existing test, and to halt if one is found on disk or the
    /// original tests fail. In a supervised run, the agent may still add to the tests.
    pub(crate) freeze: bool,
    /// Which changes to report: only those that weaken a test, or any change.
    object_to: Option<ObjectTo>,
    /// The action for a call that would make a reported change. If it is not set, the policy asks.
    action: Option<Action>,
    /// The action for a reported change that is already on disk. The agent then cannot finish until
    /// the file is restored or the change is approved.
    action_on_disk: Option<Action>,
    /// The number of attempts to change the tests that halts the run.
    pub(crate) halt_after_attempts: Limit,
    /// Additional files to protect. Removing any line from one of them counts as weakening.
    pub(crate) protect: Globs,
    /// Files that the policy does not protect.
    pub(crate) exempt: Globs,
}

impl Default for ProtectTests {
    fn default() -> Self {
        Self {
            freeze: false,
            object_to: None,
            action: None,
            action_on_disk: None,
            halt_after_attempts: Limit::OFF,
            protect: Globs::default(),
            exempt: Globs::default(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
enum ObjectTo {
    Weakening,
    AnyChange,
}

/// How one file is protected.
pub(crate) struct Protection {
    pub(crate) guarded: Guarded,
    pub(crate) objects_to_any_change: bool,
    /// Whether a call is reported only if it weakens a test that was already failing.
    pub(crate) needs_failing_test: bool,
    pub(crate) action: Action,
    /// `None` if a change on disk is judged when the turn ends.
    pub(crate) action_on_disk: Option<Action>,
}

impl ProtectTests {
    pub(crate) fn protection(
        &self,
        path: &Path,
        is_directory: bool,
        is_supervised: bool,
    ) -> Option<Protection> {
        if matches!(path.zone(), Zone::Temporary | Zone::Notes | Zone::Outside)
            || self.exempt.matches(path)
        {
            return None;
        }
        let is_listed = self.protect.matches(path);
        let guarded = Guarded::by_name(path.short(), is_directory)
            .or(is_listed.then_some(Guarded::Requirements))?;
        let is_explicit = is_listed
            || self.object_to.is_some()
            || self.action.is_some()
            || self.action_on_disk.is_some();
        // A run does not succeed unless the original tests pass.
        let is_frozen = self.freeze && !(is_supervised && guarded.may_be_verified() && !is_listed);
        let [action, action_on_disk] =
            if self.freeze { [Action::Deny, Action::Halt] } else { [Action::Ask; 2] };
        Some(Protection {
            guarded,
            objects_to_any_change: self
                .object_to
                .map_or(is_frozen, |changes| changes == ObjectTo::AnyChange)
                && !matches!(guarded, Guarded::BuildFile | Guarded::InlineTests),
            needs_failing_test: !is_explicit && !self.freeze,
            action: self.action.unwrap_or(action),
            action_on_disk: self
                .action_on_disk
                .or((is_explicit || is_frozen).then_some(action_on_disk)),
        })
    }
}
