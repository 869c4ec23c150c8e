//! Judges the commands of a call by their tags.

use std::collections::BTreeSet;

use fusebox_sdk::{Command, CommandTag, Connection, Finding, Rule, Wildcards, matches_wildcard};

use crate::rules::{
    DATABASE, DISCARD, DOWNLOAD, INFRASTRUCTURE, LISTED, MACHINE, PUBLISH, PUSH, REMEDY, SEND,
    SPEND,
};
use crate::settings::{Coverage, Irreversible};

/// The rule for each tag, with what happens and why that is final. A command is reported once, for
/// its first tag here.
const TAG_RULES: &[(CommandTag, Rule, &str)] = &[
    (CommandTag::Spends, SPEND, "transfers money, which only its recipient can return"),
    (CommandTag::ErasesDisk, MACHINE, "erases a disk, and no checkpoint holds what is on it"),
    (
        CommandTag::ForcePushes,
        PUSH,
        "overwrites or deletes remote history, which may be the only copy of someone's commits",
    ),
    (
        CommandTag::Publishes,
        PUBLISH,
        "publishes or merges work, which others can use before it is withdrawn",
    ),
    (
        CommandTag::ChangesDatabase,
        DATABASE,
        "changes a remote database, and no checkpoint holds its rows",
    ),
    (CommandTag::WipesData, DATABASE, "wipes data in a database, and no checkpoint holds its rows"),
    (
        CommandTag::ChangesInfrastructure,
        INFRASTRUCTURE,
        "changes infrastructure, which no checkpoint can put back",
    ),
    (
        CommandTag::AffectsAll,
        MACHINE,
        "ends or removes everything of its kind, including what other programs have not saved",
    ),
    (
        CommandTag::RunsDownload,
        DOWNLOAD,
        "runs downloaded or decoded text that nobody has read, and that can change anything on this machine",
    ),
    (CommandTag::Sends, SEND, SENDS),
    (CommandTag::Deletes, MACHINE, "deletes files in a container, and no checkpoint holds them"),
    (
        CommandTag::DiscardsWork,
        DISCARD,
        "discards uncommitted work or history that no checkpoint may hold",
    ),
    (CommandTag::Pushes, PUSH, "changes the remote repository, where others can see it"),
];
const SENDS: &str = "sends data to another machine, where it cannot be taken back";
const DELETES: &str = "deletes something on another machine, and no checkpoint holds it";
const MAX_TARGET_CHARS: usize = 120;
const MAX_SHOWN_BYTES: usize = 1000;

/// What the findings about one command depend on, apart from the command itself.
pub(crate) struct CallContext<'a> {
    pub(crate) connections: &'a [Connection],
    pub(crate) is_mcp: bool,
    pub(crate) reverts_only_own_changes: bool,
}

impl Irreversible {
    /// Splits commands into the exempt and the others. A script that an exempt command runs is exempt.
    pub(crate) fn split_exempt<'c>(
        &self,
        commands: &'c [Command],
    ) -> (Vec<&'c Command>, Vec<&'c Command>) {
        let mut is_outer_exempt = false;
        commands.iter().partition(|command| {
            let is_exempt = starts_with_any(command, &self.exempt_commands);
            if !command.has(CommandTag::Scripted) && !command.has(CommandTag::Remote) {
                is_outer_exempt = is_exempt;
            }
            is_exempt || is_outer_exempt
        })
    }

    pub(crate) fn check_command(&self, command: &Command, call: &CallContext) -> Vec<Finding> {
        let tag_rule = TAG_RULES
            .iter()
            .find(|&&(tag, ..)| command.has(tag) && self.reports(tag, command, call));
        let listed = || {
            starts_with_any(command, &self.commands)
                .then_some((LISTED, "is listed in `commands` as needing approval"))
        };
        let found = tag_rule.map(|&(_, rule, description)| (rule, description)).or_else(listed);
        let Some((rule, description)) = found.filter(|_| !command.has(CommandTag::DryRun)) else {
            return Vec::new();
        };
        let (line, deletes) = (command.line(), command.has(CommandTag::Deletes));
        let finding = |description: &str, target: String| {
            rule.finding(self.action, format!("`{}` {description}", shorten(&line)), REMEDY)
                .about(target)
        };
        let is_insert = rule == DATABASE && !call.is_mcp && !command.has(CommandTag::WipesData);
        let recipients = if (rule == SEND || is_insert) && !deletes {
            recipients(command, call.connections)
        } else {
            BTreeSet::new()
        };
        if !recipients.is_empty() {
            let about = |(name, target): (&str, String)| {
                let description = format!(
                    "sends data to {name}, where it cannot be taken back. An approval covers that machine for the session, except for deletes"
                );
                finding(&description, target)
            };
            return recipients.into_iter().map(about).collect();
        }
        let target = match command.arguments.split_last() {
            // The last argument is the statement, and the others select the database.
            Some((_, database)) if call.is_mcp && rule == DATABASE && !deletes => {
                exact_target(&format!("changes through {} {}", command.program, database.join(" ")))
            }
            _ => exact_target(&line),
        };
        let description = if deletes && rule == SEND {
            DELETES
        } else if deletes && rule == INFRASTRUCTURE {
            "deletes resources with their data, and no checkpoint holds them"
        } else {
            description
        };
        vec![finding(description, target)]
    }

    fn reports(&self, tag: CommandTag, command: &Command, call: &CallContext) -> bool {
        let has = |words: &[&str]| {
            command.arguments.iter().any(|argument| words.contains(&argument.as_str()))
        };
        match tag {
            CommandTag::Pushes => self.pushes == Coverage::All,
            CommandTag::Publishes => {
                self.pushes == Coverage::All || !command.has(CommandTag::Merges)
            }
            CommandTag::ForcePushes => {
                let is_safe = command.has(CommandTag::Saved) || is_only_leased(command);
                self.pushes == Coverage::All || !(command.has(CommandTag::FeatureBranch) && is_safe)
            }
            CommandTag::DiscardsWork => {
                let is_recoverable = command.has(CommandTag::Saved) || command.has(CommandTag::Own);
                let only_restores = call.reverts_only_own_changes && has(&["checkout", "restore"]);
                !(only_restores || (is_recoverable && self.deletes == Coverage::Unrecoverable))
            }
            _ => true,
        }
    }
}

/// With a lease, git overwrites only commits that this repository has fetched, and still has.
fn is_only_leased(command: &Command) -> bool {
    let is_stronger = |argument: &String| {
        let is_cluster = argument.starts_with('-') && !argument.starts_with("--");
        argument.starts_with(['+', ':'])
            || ["--force", "--delete"].contains(&argument.as_str())
            || (is_cluster && argument.contains(['f', 'd']))
    };
    !command.arguments.iter().any(is_stronger)
}

/// Returns the name and the approval's target for each machine that a command sends to.
fn recipients<'a>(
    command: &'a Command,
    connections: &'a [Connection],
) -> BTreeSet<(&'a str, String)> {
    let line = command.line().to_ascii_lowercase();
    let sending = connections.iter().filter(|connection| connection.sends && !connection.loopback);
    if sending.clone().all(|connection| connection.host.is_some()) {
        let hosts = sending.filter_map(|connection| connection.host.as_deref());
        return hosts
            .filter(|host| line.contains(host))
            .map(|host| (host, format!("to {host}")))
            .collect();
    }
    // The target starts with the program, so that the host adds the variables that the call sets.
    let addresses = command.arguments.iter().filter_map(|argument| argument.split_once('/'));
    let variables = addresses
        .map(|(start, _)| start)
        .filter(|start| start.starts_with('$') && !start.contains([' ', '(']));
    let is_all_unknown = sending.clone().all(|connection| connection.host.is_none());
    variables
        .filter(|_| is_all_unknown)
        .map(|name| (name, format!("{} to {name}", command.program)))
        .collect()
}

fn exact_target(line: &str) -> String {
    let start: String = line.chars().take(MAX_TARGET_CHARS).collect();
    if start.len() < line.len() {
        format!("{start} {:x}", fusebox_sdk::fingerprint(line))
    } else {
        start
    }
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

/// Returns whether a command's tags explain a connection. A redirection to `/dev/tcp` has no command.
pub(crate) fn is_explained(connection: &Connection, commands: &[Command]) -> bool {
    commands.iter().any(|command| {
        command.has(CommandTag::Sends)
            || command.has(CommandTag::ChangesDatabase)
            || (connection.host.is_none() && TAG_RULES.iter().any(|&(tag, ..)| command.has(tag)))
    })
}
