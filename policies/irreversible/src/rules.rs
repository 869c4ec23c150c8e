//! The rules of the policy.

use fusebox_sdk::Rule;

const BY_COMMAND: &[&str] = &["action", "exempt_commands"];
pub(crate) const DELETE: Rule = Rule::new("delete", "A call would delete a file.")
    .governed_by(&["action", "deletes", "scratch"]);
pub(crate) const OVERWRITE: Rule =
    Rule::new("overwrite", "A call would overwrite a file that could not be saved.")
        .governed_by(&["action", "scratch"]);
pub(crate) const LOST_WORK: Rule = Rule::new(
    "lost-work",
    "A turn deleted or replaced work that git does not have. This is a notice for the user.",
)
.governed_by(&["notify", "scratch"]);
pub(crate) const UNKNOWN_DELETE: Rule =
    Rule::new("unknown-delete", "A call would delete files whose names cannot be determined.")
        .governed_by(BY_COMMAND);
pub(crate) const DISCARD: Rule =
    Rule::new("discard-work", "A command would discard uncommitted work or history.")
        .governed_by(&["action", "deletes", "exempt_commands"]);
pub(crate) const PUSH: Rule =
    Rule::new("push", "A command would push commits, or post to the repository's host.")
        .governed_by(&["action", "pushes", "exempt_commands"]);
pub(crate) const PUBLISH: Rule =
    Rule::new("publish", "A command would publish a package, an image, a tag or a site.")
        .governed_by(BY_COMMAND);
pub(crate) const SEND: Rule = Rule::new(
    "send-data",
    "A command would send data to another machine, or change something there.",
)
.governed_by(BY_COMMAND);
pub(crate) const SPEND: Rule =
    Rule::new("spend-money", "A command would transfer money.").governed_by(BY_COMMAND);
pub(crate) const INFRASTRUCTURE: Rule =
    Rule::new("change-infrastructure", "A command would change infrastructure.")
        .governed_by(BY_COMMAND);
pub(crate) const DATABASE: Rule = Rule::new(
    "change-database",
    "A command would change a database on another machine, or wipe one anywhere.",
)
.governed_by(BY_COMMAND);
pub(crate) const MACHINE: Rule = Rule::new(
    "change-machine",
    "A command would erase a disk, delete data in a container, or end or remove everything of a kind.",
)
.governed_by(BY_COMMAND);
pub(crate) const DOWNLOAD: Rule =
    Rule::new("run-download", "A command would run downloaded or decoded text as a script.")
        .governed_by(BY_COMMAND);
pub(crate) const LISTED: Rule = Rule::new("listed-command", "A command is listed in `commands`.")
    .governed_by(&["action", "commands"]);
pub(crate) const TOOL: Rule = Rule::new("mcp-tool", "An MCP tool is listed in `tools`, or its name indicates that it deletes, sends, pays or deploys.")
    .governed_by(&["action", "tools", "exempt_tools"]);

pub(crate) const REMEDY: &str = "This may be impossible to undo. Use a reversible alternative, or explain why it is needed and let the user decide.";
