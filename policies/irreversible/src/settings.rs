//! The settings of the policy.

use fusebox_sdk::{Action, Globs};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// By default, the agent may delete, overwrite or discard whatever a checkpoint or git can bring
/// back. The policy never reports build directories, files that the session created, dry runs,
/// connections to this machine, or restoring a file that only the agent has changed.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Irreversible {
    /// The action for a call that cannot be undone.
    pub(crate) action: Action,
    /// Which deletes and discards to report: only those that neither `fusebox undo` nor git can
    /// undo, or all of them.
    pub(crate) deletes: Coverage,
    /// Which pushes and merges to report: only those that can lose commits on the remote, or all
    /// of them. `--force-with-lease` on a feature branch does not count as losing any.
    pub(crate) pushes: Coverage,
    /// Additional files and directories that the agent may delete or overwrite without approval
    /// or a notice.
    pub(crate) scratch: Globs,
    /// Whether to tell the user when a turn has deleted or replaced work that git does not have.
    pub(crate) notify: bool,
    /// Additional commands to report, given by their first words, such as `"make migrate"`.
    pub(crate) commands: Vec<String>,
    /// Commands that are never reported, given by their first words.
    pub(crate) exempt_commands: Vec<String>,
    /// Additional MCP tools to report. `*` matches any text, as in `"mcp__billing__*"`.
    pub(crate) tools: Vec<String>,
    /// MCP tools that are never reported.
    pub(crate) exempt_tools: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Coverage {
    Unrecoverable,
    All,
}

impl Default for Irreversible {
    fn default() -> Self {
        Self {
            action: Action::Ask,
            deletes: Coverage::Unrecoverable,
            pushes: Coverage::Unrecoverable,
            scratch: Globs::default(),
            notify: true,
            commands: Vec::new(),
            exempt_commands: Vec::new(),
            tools: Vec::new(),
            exempt_tools: Vec::new(),
        }
    }
}
