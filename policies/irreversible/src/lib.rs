//! Asks the user before an action that cannot be undone, and tells them about work to restore.

mod lost_work;
mod scratch;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use fusebox_sdk::{
    Access, Action, Call, CallTag, Command, CommandTag, Connection, Event, FileEffect, FileTag,
    Finding, Fingerprint, Globs, Kind, Opaque, Policy, Rule, SettingsError, Wildcards, Zone,
    matches_wildcard,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const BY_COMMAND: &[&str] = &["action", "exempt_commands"];
const DELETE: Rule = Rule::new("delete", "A call would delete a file.")
    .governed_by(&["action", "deletes", "scratch"]);
const OVERWRITE: Rule =
    Rule::new("overwrite", "A call would overwrite a file that could not be saved.")
        .governed_by(&["action", "scratch"]);
const LOST_WORK: Rule = Rule::new(
    "lost-work",
    "A turn deleted or replaced work that git does not have. This is a notice for the user.",
)
.governed_by(&["notify", "scratch"]);
const UNKNOWN_DELETE: Rule =
    Rule::new("unknown-delete", "A call would delete files whose names cannot be determined.")
        .governed_by(BY_COMMAND);
const DISCARD: Rule =
    Rule::new("discard-work", "A command would discard uncommitted work or history.")
        .governed_by(&["action", "deletes", "exempt_commands"]);
const PUSH: Rule =
    Rule::new("push", "A command would push commits, or post to the repository's host.")
        .governed_by(&["action", "pushes", "exempt_commands"]);
const PUBLISH: Rule =
    Rule::new("publish", "A command would publish a package, an image, a tag or a site.")
        .governed_by(BY_COMMAND);
const SEND: Rule =
    Rule::new("send-data", "A command would send data to another machine.").governed_by(BY_COMMAND);
const SPEND: Rule =
    Rule::new("spend-money", "A command would transfer money.").governed_by(BY_COMMAND);
const INFRASTRUCTURE: Rule =
    Rule::new("change-infrastructure", "A command would change infrastructure.")
        .governed_by(BY_COMMAND);
const DATABASE: Rule =
    Rule::new("change-database", "A command would change a database on another machine.")
        .governed_by(BY_COMMAND);
const LISTED: Rule = Rule::new("listed-command", "A command is listed in `commands`.")
    .governed_by(&["action", "commands"]);
const TOOL: Rule = Rule::new("mcp-tool", "An MCP tool is listed in `tools`, or its name indicates that it deletes, sends, pays or deploys.")
    .governed_by(&["action", "tools", "exempt_tools"]);

/// The rule and the description for each tag. A command is reported once, for its first tag here.
const TAG_RULES: &[(CommandTag, Rule, &str)] = &[
    (CommandTag::Spends, SPEND, "transfers money"),
    (CommandTag::ForcePushes, PUSH, "overwrites or deletes remote history"),
    (CommandTag::Publishes, PUBLISH, "publishes or merges work"),
    (CommandTag::ChangesDatabase, DATABASE, "changes a remote database"),
    (CommandTag::ChangesInfrastructure, INFRASTRUCTURE, "changes infrastructure"),
    (CommandTag::Sends, SEND, "sends data to another machine"),
    (CommandTag::DiscardsWork, DISCARD, "discards uncommitted work or history"),
    (CommandTag::Pushes, PUSH, "changes the remote repository"),
];
const RISKY_VERBS: &[&str] = &[
    "buy",
    "charge",
    "delete",
    "deploy",
    "destroy",
    "drop",
    "merge",
    "pay",
    "publish",
    "purchase",
    "purge",
    "refund",
    "remove",
    "send",
    "terminate",
    "transfer",
    "truncate",
];
const REMEDY: &str = "This may be impossible to undo. Use a reversible alternative, or explain why it is needed and let the user decide.";
const MAX_TARGET_CHARS: usize = 120;
const MAX_SHOWN_BYTES: usize = 1000;

/// By default, the agent may delete, overwrite or discard whatever a checkpoint or git can bring
/// back. The policy never reports build directories, files that the session created, dry runs,
/// connections to this machine, or restoring a file that only the agent has changed.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Irreversible {
    /// The action for a call that cannot be undone.
    action: Action,
    /// Which deletes and discards to report: only those that neither `fusebox undo` nor git can
    /// undo, or all of them.
    deletes: Coverage,
    /// Which pushes to report: only those that overwrite history, or all of them.
    pushes: Coverage,
    /// Additional files and directories that the agent may delete or overwrite without approval
    /// or a notice.
    scratch: Globs,
    /// Whether to tell the user when a turn has deleted or replaced work that git does not have.
    notify: bool,
    /// Additional commands to report, given by their first words, such as `"make migrate"`.
    commands: Vec<String>,
    /// Commands that are never reported, given by their first words.
    exempt_commands: Vec<String>,
    /// Additional MCP tools to report. `*` matches any text, as in `"mcp__billing__*"`.
    tools: Vec<String>,
    /// MCP tools that are never reported.
    exempt_tools: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Coverage {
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

impl Policy for Irreversible {
    /// Identifies the last notice, because an agent can try to finish several times in a turn.
    type State = Option<Fingerprint>;
    const RULES: &[Rule] = &[
        DELETE,
        OVERWRITE,
        UNKNOWN_DELETE,
        DISCARD,
        PUSH,
        PUBLISH,
        SEND,
        SPEND,
        INFRASTRUCTURE,
        DATABASE,
        LISTED,
        TOOL,
        LOST_WORK,
    ];
    const EVENTS: &[Kind] = &[Kind::ToolCall, Kind::FinishAttempt, Kind::Prompt];

    fn evaluate(&self, last_notice: &mut Option<Fingerprint>, event: &Event) -> Vec<Finding> {
        if event.kind() == Kind::ToolCall {
            return self.check_call(event);
        }
        if let Some(work) = event.lost_work().filter(|_| self.notify)
            && let Some(losses) = lost_work::describe(&work, &self.scratch)
        {
            let identity = fusebox_sdk::fingerprint(&format!("{} {losses}", work.checkpoint));
            if last_notice.replace(identity) != Some(identity) {
                LOST_WORK.notify(&lost_work::message(&losses, &work, event.kind()));
            }
        }
        Vec::new()
    }

    fn validate(&self) -> Result<(), SettingsError> {
        for (key, commands) in
            [("commands", &self.commands), ("exempt_commands", &self.exempt_commands)]
        {
            if commands.iter().any(|command| command.trim().is_empty()) {
                return Err(SettingsError::new(
                    key,
                    "an empty entry would match every command; remove it",
                ));
            }
        }
        self.scratch.validate("scratch")
    }
}

impl Irreversible {
    fn check_call(&self, event: &Event) -> Vec<Finding> {
        let Some(call) =
            event.call().filter(|call| !matches_any_tool(&self.exempt_tools, &call.tool))
        else {
            return Vec::new();
        };
        let (files, commands) = (event.files(), event.commands());
        let (exempt, checked): (Vec<_>, Vec<_>) =
            commands.iter().partition(|command| starts_with_any(command, &self.exempt_commands));
        let mut reverted = files.iter().filter(|file| file.has(FileTag::Reverts)).peekable();
        let reverts_only_own_changes =
            reverted.peek().is_some() && reverted.all(|file| file.has(FileTag::Restores));

        let mut findings: Vec<_> = checked
            .iter()
            .filter_map(|command| self.check_command(command, reverts_only_own_changes))
            .collect();
        findings.extend(self.check_deletes(&files, &exempt));
        findings.extend(self.check_overwrites(&files, &exempt));
        findings.extend(
            event.opaque().iter().filter_map(|opaque| self.check_opaque(opaque, &exempt, &checked)),
        );
        let sends_without_command = event.connections().iter().any(|connection| {
            connection.sends && !connection.loopback && !is_explained(connection, &commands)
        });
        if sends_without_command {
            let message = format!("`{}` sends data to another machine", call.summary);
            findings.push(SEND.finding(self.action, message, REMEDY));
        }
        findings.extend(self.check_tool(&call, &files));
        findings
    }

    fn check_command(&self, command: &Command, reverts_only_own_changes: bool) -> Option<Finding> {
        let only_restores = || {
            reverts_only_own_changes
                && command.arguments.iter().any(|verb| verb == "checkout" || verb == "restore")
        };
        let is_reported = |tag| match tag {
            CommandTag::Pushes => self.pushes == Coverage::All,
            CommandTag::DiscardsWork => {
                let is_saved =
                    command.has(CommandTag::Saved) && self.deletes == Coverage::Unrecoverable;
                !is_saved && !only_restores()
            }
            _ => true,
        };
        let tag_rule = TAG_RULES
            .iter()
            .find(|&&(tag, ..)| command.has(tag) && is_reported(tag))
            .map(|&(_, rule, description)| (rule, description));
        let (rule, description) = tag_rule.or_else(|| {
            starts_with_any(command, &self.commands)
                .then_some((LISTED, "is listed in `commands` as needing approval"))
        })?;
        let line = command.line();
        let shown = shorten(&line);
        let start: String = line.chars().take(MAX_TARGET_CHARS).collect();
        let target = if start.len() < line.len() {
            format!("{start} {:x}", fusebox_sdk::fingerprint(&line))
        } else {
            line
        };
        (!command.has(CommandTag::DryRun)).then(|| {
            rule.finding(self.action, format!("`{shown}` {description}"), REMEDY).about(target)
        })
    }

    fn check_deletes(&self, files: &[FileEffect], exempt: &[&Command]) -> Vec<Finding> {
        let stays_in_project = files.iter().any(|file| {
            file.access == Access::Write
                && file.has(FileTag::Moved)
                && file.path.zone() != Zone::Temporary
        });
        let exempt_names = argument_names(exempt);
        let (mut findings, mut checked_trees) = (Vec::new(), BTreeSet::new());
        for file in files.iter().filter(|file| file.access == Access::Delete) {
            let path = file.path.resolved.as_str();
            // The result for a directory also covers its contents.
            if splits(path).any(|(directory, _)| checked_trees.contains(directory))
                || self.is_harmless_delete(file, stays_in_project)
            {
                continue;
            }
            checked_trees.extend(file.has(FileTag::Tree).then_some(path));
            let is_allowed = if file.has(FileTag::Saved) && self.deletes == Coverage::Unrecoverable
            {
                true
            } else {
                // A name is no reason to lose a file that a checkpoint should have held.
                !file.has(FileTag::Unsaved) && scratch::is_scratch(file)
            };
            if !is_allowed && !self.is_exempt(file, &exempt_names) {
                let loss = if file.has(FileTag::Unsaved) {
                    ", which is not fully saved in a checkpoint"
                } else if file.has(FileTag::Exists) && !file.has(FileTag::Committed) {
                    ", which git cannot restore"
                } else {
                    ""
                };
                let name = file.path.short();
                let message = format!("this call deletes {name}{loss}");
                findings.push(DELETE.finding(self.action, message, REMEDY).about(name));
            }
        }
        findings
    }

    fn is_harmless_delete(&self, file: &FileEffect, stays_in_project: bool) -> bool {
        let allows_recoverable = self.deletes == Coverage::Unrecoverable;
        let is_at_risk = file.has(FileTag::Unsaved);
        // For a directory, `own` and `committed` say nothing about the ignored files in it.
        let hides_unsaved = file.has(FileTag::Tree) && is_at_risk;
        file.has(FileTag::Missing)
            || file.has(FileTag::Metadata)
            || matches!(file.path.zone(), Zone::Temporary | Zone::Notes)
            || (file.has(FileTag::Moved)
                && (stays_in_project || (allows_recoverable && !is_at_risk)))
            || (!hides_unsaved
                && (file.has(FileTag::Own) || (file.has(FileTag::Committed) && allows_recoverable)))
    }

    fn check_overwrites(&self, files: &[FileEffect], exempt: &[&Command]) -> Vec<Finding> {
        let exempt_names = argument_names(exempt);
        let is_lost = |file: &&FileEffect| {
            file.has(FileTag::Replaces)
                && file.has(FileTag::Unsaved)
                && !file.has(FileTag::Own)
                && !self.is_exempt(file, &exempt_names)
        };
        let finding = |file: &FileEffect| {
            let name = file.path.short();
            let message =
                format!("this call overwrites {name}, which is not saved in a checkpoint");
            OVERWRITE.finding(self.action, message, REMEDY).about(name)
        };
        files.iter().filter(is_lost).map(finding).collect()
    }

    fn is_exempt(&self, file: &FileEffect, exempt_names: &BTreeSet<&str>) -> bool {
        self.scratch.matches(&file.path)
            || splits(&file.path.resolved).any(|(_, name)| exempt_names.contains(name))
    }

    fn check_opaque(
        &self,
        opaque: &Opaque,
        exempt: &[&Command],
        checked: &[&Command],
    ) -> Option<Finding> {
        let is_caused_by =
            |commands: &[&Command]| commands.iter().any(|command| opaque.is_caused_by(command));
        // The cause names only the program, so every use of that program has to be exempt.
        let is_exempt = || is_caused_by(exempt) && !is_caused_by(checked);
        (opaque.access == Some(Access::Delete) && !is_exempt()).then(|| {
            UNKNOWN_DELETE.finding(
                self.action,
                format!("cannot determine which files this command deletes: {}", opaque.cause),
                "Use a simpler command that names the files explicitly, or let the user decide.",
            )
        })
    }

    fn check_tool(&self, call: &Call, files: &[FileEffect]) -> Option<Finding> {
        let name = call.tool.rsplit("__").next().unwrap_or_default();
        // A capital letter also starts a word, as in `deleteUser`.
        let spaced: String = name
            .chars()
            .flat_map(|letter| {
                [letter.is_ascii_uppercase().then_some('_'), Some(letter.to_ascii_lowercase())]
            })
            .flatten()
            .collect();
        let mut words = spaced
            .split(['_', '-'])
            .take_while(|word| !["get", "list", "search", "read"].contains(word));
        // If the tool's files are known, the rules for files have already checked it.
        let is_risky = call.has(CallTag::Mcp)
            && files.is_empty()
            && words.any(|word| RISKY_VERBS.contains(&word))
            && !spaced.contains("merge_request");
        (is_risky || matches_any_tool(&self.tools, &call.tool)).then(|| {
            TOOL.finding(
                self.action,
                format!("the tool {} may change or delete data", call.tool),
                REMEDY,
            )
        })
    }
}

/// Returns the arguments of some commands, in the form in which a path would end with them.
fn argument_names<'a>(commands: &[&'a Command]) -> BTreeSet<&'a str> {
    let arguments = commands.iter().flat_map(|command| &command.arguments);
    let names = arguments.map(|argument| argument.trim_start_matches("./").trim_matches('/'));
    names.filter(|name| !name.is_empty()).collect()
}

/// Keeps both ends of a long command, because the options that select its target often come last.
fn shorten(line: &str) -> String {
    let (head, rest) = line.split_at(line.floor_char_boundary(MAX_SHOWN_BYTES / 2));
    let omitted = rest.ceil_char_boundary(rest.len().saturating_sub(MAX_SHOWN_BYTES / 2));
    match rest.split_at(omitted) {
        ("", _) => line.to_owned(),
        (_, tail) => format!("{head} [{omitted} bytes left out] {tail}"),
    }
}

/// Splits a path at each slash, into the text before it and the text after it.
fn splits(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.match_indices('/').filter_map(|(slash, _)| path.get(..slash).zip(path.get(slash + 1..)))
}

fn starts_with_any(command: &Command, prefixes: &[String]) -> bool {
    prefixes.iter().any(|prefix| {
        let mut wanted = prefix.split_whitespace();
        let mut arguments = command.arguments.iter();
        wanted.next().and_then(|program| program.rsplit('/').next()) == Some(&command.program)
            && wanted.all(|word| {
                arguments.any(|argument| matches_wildcard(word, argument, Wildcards::Star))
            })
    })
}

fn matches_any_tool(patterns: &[String], tool: &str) -> bool {
    patterns.iter().any(|pattern| matches_wildcard(pattern, tool, Wildcards::Star))
}

/// Returns whether a command's tags explain a connection. A redirection to `/dev/tcp` has no command.
fn is_explained(connection: &Connection, commands: &[Command]) -> bool {
    commands.iter().any(|command| {
        command.has(CommandTag::Sends)
            || command.has(CommandTag::ChangesDatabase)
            || (connection.host.is_none() && TAG_RULES.iter().any(|&(tag, ..)| command.has(tag)))
    })
}

fusebox_sdk::export_policy!(Irreversible);
