//! Commands that run on another machine or in a container.
//!
//! The inner command is analyzed like any other. Its files are not this machine's, so its writes
//! and deletes become tags of the outer command.

use crate::event::{Access, CommandTag, Connection, Effects, FileEffect, FileTag, Path, Zone};
use crate::facts::PathResolver;
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::knowledge::Place;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::state::Shell;
use crate::facts::shell::stream::Stream;
use crate::facts::shell::word::Word;

/// A build or a run creates these again.
const GENERATED: &str = ".cache .mypy_cache .next .pytest_cache .ruff_cache __pycache__ build cache dist node_modules target tmp";

/// Analyzes what `ssh` runs: its arguments as a script, or else its standard input.
pub(super) fn on_host(invocation: &mut Invocation, host: Option<&Word>, command: &[Word]) {
    let script = match invocation.stdin.text() {
        Some(input) if command.is_empty() => input.to_owned(),
        _ => command.iter().map(Word::text).collect::<Vec<_>>().join(" "),
    };
    let name = Connection::to(host.and_then(Word::as_path).as_deref(), false).host;
    let stdin = if command.is_empty() { &Stream::Unknown } else { invocation.stdin };
    let changes = run(invocation, Place::Host, name.as_deref(), command, |shell| {
        shell.script(&script, stdin)
    });
    let has_unseen_script = script.is_empty() && invocation.shell.context.input.is_some();
    invocation.connect(host, changes || has_unseen_script);
}

pub(super) fn in_container(
    invocation: &mut Invocation,
    place: Place,
    command: &[Word],
    is_script: bool,
) {
    let stdin = invocation.stdin;
    let variables = invocation.parse().values("-e --env");
    let changes = run(invocation, place, None, command, |shell| {
        for (name, value) in variables.iter().filter_map(Word::split_assignment) {
            shell.set(&name, Some([value].into()));
        }
        match command.last() {
            Some(script) if is_script => shell.script(&script.text(), stdin),
            _ => shell.execute(command, stdin),
        }
    });
    // The workspace can be mounted in the container.
    if place == Place::Container && changes {
        invocation.record_opaque();
    }
    if place == Place::Cluster {
        invocation.connect(None, changes && !invocation.tags.contains(&CommandTag::Checks));
    }
}

/// Analyzes the inner command, and returns whether it may change anything where it runs.
fn run(
    invocation: &mut Invocation,
    place: Place,
    name: Option<&str>,
    command: &[Word],
    work: impl FnOnce(&mut Shell) -> Stream,
) -> bool {
    let paths = PathResolver::recorded(None);
    let mut inner = invocation.shell.child(&paths, "");
    inner.place = place;
    (inner.steps, inner.expanded_bytes) = (invocation.shell.steps, invocation.shell.expanded_bytes);
    inner.flow.input.clone_from(&invocation.shell.flow.input);
    inner.context.wrappers.extend(invocation.describe_as_wrapper(command));
    inner.nested(work);
    (invocation.shell.steps, invocation.shell.expanded_bytes) = (inner.steps, inner.expanded_bytes);

    let has = |tag| inner.effects.commands.iter().any(|command| command.tags.contains(&tag));
    let changes = may_change(&inner.effects) || has(CommandTag::EndsProcesses);
    invocation.tag_if(has(CommandTag::Checks), CommandTag::Checks);
    let deletes = (place != Place::NewContainer && deletes_data(&inner.effects))
        || (!place.is_local_container()
            && (inner.deletes_rows || replaces_database(&inner.effects)));
    invocation.tag_if(deletes, CommandTag::Deletes);
    let shown: Vec<_> =
        inner.effects.files.iter().filter(|file| inner.shows(file)).cloned().collect();

    // A container's processes are not the machine's.
    let applies = |tag| place == Place::Host || tag != CommandTag::AffectsAll;
    let effects = invocation.adopt(inner, CommandTag::Remote, applies);
    let onward = effects.connections.into_iter().filter(|connection| !connection.loopback);
    invocation.shell.effects.connections.extend(onward);
    for file in shown {
        let resolved =
            format!("{}:{}", name.unwrap_or(invocation.program), with_slash(&file.path.resolved));
        invocation.shell.flow.exposed.insert(resolved.clone());
        invocation
            .shell
            .add_file(FileEffect::new(Access::Read, Path::new(resolved, None, Zone::Unknown)));
    }
    changes
}

/// Policies take the text after the last slash as a file's name.
fn with_slash(path: &str) -> String {
    if path.contains('/') { path.to_owned() } else { format!("./{path}") }
}

fn may_change(effects: &Effects) -> bool {
    !effects.opaque.is_empty()
        || effects.connections.iter().any(|connection| connection.sends)
        || effects
            .files
            .iter()
            .any(|file| file.access != Access::Read && file.path.zone != Zone::Temporary)
}

fn deletes_data(effects: &Effects) -> bool {
    let is_data = |file: &FileEffect| {
        let path = &file.path.resolved;
        file.access == Access::Delete
            && file.path.zone != Zone::Temporary
            && !file.has(FileTag::Moved)
            && !file.has(FileTag::Metadata)
            && !path.split('/').any(|name| list_contains(GENERATED, name))
            && ![".lock", ".pid", ".pyc", ".sock"].iter().any(|ending| path.ends_with(ending))
    };
    effects.files.iter().any(is_data)
        || effects.opaque.iter().any(|opaque| opaque.access == Some(Access::Delete))
}

fn replaces_database(effects: &Effects) -> bool {
    effects.files.iter().any(|file| {
        let extension = file.path.resolved.rsplit('.').next().unwrap_or_default();
        file.access == Access::Write
            && file.path.zone != Zone::Temporary
            && !file.has(FileTag::Metadata)
            && list_contains("db duckdb rdb sqlite sqlite3", extension)
    })
}
