//! Finds the setting that would silence a rule whose questions the user always approves.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::journal::{Journal, LogAction, LogEntry, LogFilter, SessionKey};
use crate::store::{ConfigSnapshot, PolicySnapshot, SessionRecord};

const MAX_EXAMPLES: u32 = 20;

#[derive(Default, Serialize)]
pub(super) struct Suggestion {
    /// The table of `fusebox.toml`, such as `policy.irreversible`.
    pub(super) table: String,
    /// The keys that control the rule, as its policy states them.
    pub(super) settings: Vec<String>,
    /// A line for that table that lets the latest approved calls pass, if one can be derived.
    pub(super) line: Option<String>,
}

impl Suggestion {
    pub(super) fn find(
        journal: &Journal,
        policy: &str,
        rule: &str,
        only_served: bool,
    ) -> anyhow::Result<Self> {
        let filter = LogFilter {
            policy: Some(policy),
            rule: Some(rule),
            actions: &[LogAction::Ask],
            ..LogFilter::default()
        };
        let mut questions = Vec::new();
        journal.read_log(&filter, Some(MAX_EXAMPLES), |entry| {
            let is_visible =
                !only_served || entry.agent.as_deref() == Some(SessionKey::SERVER_AGENT);
            questions.extend((is_visible && !entry.shadow).then_some(entry));
            Ok(())
        })?;
        let table = format!("policy.{policy}");
        let snapshot =
            questions.last().map(|entry| configuration_of(journal, entry)).transpose()?.flatten();
        let Some(policy) = snapshot.as_ref().and_then(|snapshot| snapshot.policies.get(policy))
        else {
            return Ok(Self { table, ..Self::default() });
        };
        // A rule that is declared in TOML has a table of its own.
        if policy.settings.get(rule).is_some_and(|declared| declared.get("action").is_some()) {
            let line = Some(r#"action = "steer""#.to_owned());
            return Ok(Self {
                table: format!("{table}.{rule}"),
                settings: vec!["action".to_owned()],
                line,
            });
        }
        let settings = policy.rule_settings.get(rule).cloned().unwrap_or_default();
        let line = settings.iter().find_map(|key| exemption(policy, key, &questions));
        Ok(Self { table, settings, line })
    }
}

fn configuration_of(journal: &Journal, entry: &LogEntry) -> anyhow::Result<Option<ConfigSnapshot>> {
    let Some((agent, name)) = entry.agent.clone().zip(entry.session.clone()) else {
        return Ok(None);
    };
    let session: Option<SessionRecord> = journal.session(&SessionKey { agent, name })?;
    session.map_or(Ok(None), |session| journal.configuration(&session.state.configuration))
}

/// Extends a list of exemptions with the subjects of the questions, if each can be named there.
fn exemption(policy: &PolicySnapshot, key: &str, questions: &[LogEntry]) -> Option<String> {
    let subject = |entry: &LogEntry| {
        let (target, call) = (entry.target.as_deref(), entry.call.as_deref());
        // A target can also be a description, such as `curl to example.com`.
        let subject = match key {
            "exempt_commands" => {
                target.filter(|target| call.is_some_and(|call| call.contains(target)))
            }
            "exempt_tools" => call?.split(' ').next(),
            "exempt" | "allow" | "allow_outside" | "scratch" => {
                target.filter(|target| !target.contains(' '))
            }
            _ => None,
        };
        subject.map(str::to_owned)
    };
    let new: BTreeSet<_> = questions.iter().map(subject).collect::<Option<_>>()?;
    let new = if key == "exempt_commands" { shared_starts(&new) } else { new };
    let current = policy.setting(key)?.as_array()?.iter().filter_map(Value::as_str);
    let mut list: toml_edit::Array = current.clone().collect();
    list.extend(new.iter().filter(|subject| current.clone().all(|known| known != *subject)));
    Some(format!("{key} = {list}"))
}

/// Replaces the commands that begin with the same two words with all the words that they share.
fn shared_starts(commands: &BTreeSet<String>) -> BTreeSet<String> {
    let commands: Vec<Vec<_>> = commands.iter().map(|line| line.split(' ').collect()).collect();
    let groups = commands.chunk_by(|one, other| one.iter().take(2).eq(other.iter().take(2)));
    let shared_start = |group: &[Vec<&str>]| {
        let is_shared = |&(index, word): &(usize, &&str)| {
            group.iter().all(|words| words.get(index) == Some(word))
        };
        let words = group.iter().take(1).flatten().enumerate().take_while(is_shared);
        words.map(|(_, word)| *word).collect::<Vec<_>>().join(" ")
    };
    groups.map(shared_start).collect()
}
