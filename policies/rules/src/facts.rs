//! The facts of the event that the rules are evaluated on.

use std::cell::LazyCell;

use fusebox_sdk::{Call, Command, Connection, Context, Event, FileEffect, FileTag};
use serde_json::Value;

use crate::timeline::Timeline;

/// The facts of one event. They are shared between rules, so each is fetched at most once.
pub(crate) struct Facts<'a> {
    pub(crate) event: &'a Event<'a>,
    pub(crate) call: Call,
    pub(crate) commands: Vec<Command>,
    pub(crate) timeline: Lazy<'a, Timeline>,
    pub(crate) files: Lazy<'a, Vec<FileEffect>>,
    pub(crate) connections: Lazy<'a, Vec<Connection>>,
    pub(crate) text: Lazy<'a, String>,
    pub(crate) input: Lazy<'a, Value>,
    pub(crate) context: Lazy<'a, Context>,
    /// The branch that each command runs on.
    pub(crate) branches: Lazy<'a, Vec<Option<String>>>,
}

type Lazy<'a, T> = LazyCell<T, Box<dyn FnOnce() -> T + 'a>>;

impl<'a> Facts<'a> {
    pub(crate) fn of(event: &'a Event<'a>) -> Option<Self> {
        let (call, commands) = (event.call()?, event.commands());
        Some(Self {
            event,
            call,
            commands,
            timeline: LazyCell::new(Box::new(|| Timeline::of(event))),
            files: LazyCell::new(Box::new(|| event.files())),
            connections: LazyCell::new(Box::new(|| event.connections())),
            input: LazyCell::new(Box::new(|| {
                event.input().and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
            })),
            context: LazyCell::new(Box::new(|| event.context())),
            branches: LazyCell::new(Box::new(|| branches(event))),
            text: LazyCell::new(Box::new(|| event.text())),
        })
    }
}

fn branches(event: &Event) -> Vec<Option<String>> {
    let (mut branch, files) = (event.context().branch, event.files());
    let is_file = |name: &str| {
        name == "."
            || files.iter().any(|file| {
                file.has(FileTag::Reverts)
                    && file
                        .path
                        .resolved
                        .ends_with(name.trim_start_matches("./").trim_end_matches('/'))
            })
    };
    let advance = |command: &Command| {
        let next = switched_branch(command, is_file).map(str::to_owned).or(branch.clone());
        std::mem::replace(&mut branch, next)
    };
    event.commands().iter().map(advance).collect()
}

/// Returns the branch that a `git switch` or a `git checkout` names.
fn switched_branch(command: &Command, is_file: impl Fn(&str) -> bool) -> Option<&str> {
    let (subcommand, rest) =
        command.arguments.split_first().filter(|_| command.program == "git")?;
    if !["switch", "checkout"].contains(&subcommand.as_str())
        || rest.iter().any(|word| word == "--")
    {
        return None;
    }
    let creates = |word: &String| {
        word == "--create"
            || (word.starts_with('-')
                && !word.starts_with("--")
                && word.ends_with(['b', 'B', 'c', 'C']))
    };
    if let Some(name) = rest.iter().skip_while(|word| !creates(word)).nth(1) {
        return Some(name);
    }
    match rest.iter().filter(|word| !word.starts_with('-')).collect::<Vec<_>>()[..] {
        [name] if !name.contains('$') && (subcommand == "switch" || !is_file(name)) => Some(name),
        _ => None,
    }
}
