//! Converts the tool calls of every agent to one set of effects.

mod kind;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::slice;

use kind::Tool;
use serde_json::Value;

use super::edits::MAX_EDIT_BYTES;
use super::{PathResolver, mcp, patch, shell};
use crate::event::{
    Access, CallFacts, CallTag, Connection, Edit, FileEffect, FileTag, Fingerprint, Opaque, Path,
    ToolCall,
};

const PATH_KEYS: &[&str] =
    &["file_path", "filePath", "notebook_path", "absolute_path", "path", "dir_path"];
/// The last two hold the text that a tool types into a running terminal.
const COMMAND_KEYS: &[&str] = &["command", "cmd", "keystrokes", "chars"];
const DIRECTORY_KEYS: &[&str] = &["workdir", "working_directory", "dir_path", "directory", "cwd"];
/// These arguments only describe a call or set its timing, and a model varies them between calls.
const INCIDENTAL_KEYS: &[&str] = &[
    "description",
    "instruction",
    "justification",
    "timeout",
    "timeout_ms",
    "yield_time_ms",
    "max_output_tokens",
    "duration",
    "duration_ms",
    "initial_wait",
];

/// Returns the facts about a call. They are not masked, and the summary is not yet shortened.
pub(super) fn analyze(call: &ToolCall, paths: &PathResolver) -> CallFacts {
    let (input, cwd) = (&call.input, paths.working_dir(call.cwd.as_deref()));
    let locate = |path: &str| paths.locate(&cwd, path);
    let target = text(input, PATH_KEYS).map(locate);
    let mut facts = CallFacts { tool: call.tool.clone(), ..CallFacts::default() };
    let command_dir = || paths.join(&cwd, text(input, DIRECTORY_KEYS).unwrap_or_default());
    let opaque = |access| Opaque { access, cause: call.tool.clone() };

    match (Tool::from_call(call), target) {
        // A misplaced field must not make the command look as if it does nothing.
        (Tool::Shell | Tool::PowerShell, _) if input.is_null() => {
            facts.effects.opaque.push(Opaque::unanalyzed("the shell call has no `input`"))
        }
        (Tool::Shell, _) => {
            let command = shell_command(input).unwrap_or_default();
            facts = shell_facts(&command, &command, &command_dir(), paths, facts);
        }
        (Tool::PowerShell, _) => {
            let command = shell_command(input).unwrap_or_default();
            let script = shell::translate_powershell(&command);
            facts = shell_facts(&command, &script, &command_dir(), paths, facts);
        }
        (Tool::Mcp, _) => {
            facts.tags.insert(CallTag::Mcp);
            let edits = replacements(input).or_else(|| {
                text(input, &["content"]).map(|content| vec![Edit::overwrite(content)])
            });
            facts.effects = mcp::effects(&call.tool, input, edits.as_deref(), |access, path| {
                paths.locate_for(access, &cwd, path)
            });
            add_possible_command(call, &command_dir(), paths, &mut facts);
        }
        (Tool::Fetch, _) => {
            let url = text(input.get("ws").unwrap_or(input), &["url"]);
            facts.effects.connections.push(Connection::to(url, false))
        }
        (Tool::Read, Some(path)) => facts.effects.files.push(FileEffect::new(Access::Read, path)),
        (Tool::Search, path) => {
            facts.tags.insert(CallTag::Searches);
            let only_names = !call.tool.to_ascii_lowercase().contains("grep")
                && !["search_file_content", "rg"].contains(&call.tool.as_str());
            let listed = input.get("paths").into_iter();
            let listed = listed
                .flat_map(|paths| paths.as_array().map_or(slice::from_ref(paths), Vec::as_slice));
            let mut roots: Vec<_> =
                path.into_iter().chain(listed.filter_map(Value::as_str).map(locate)).collect();
            // A filter without wildcards names one file.
            let name = text(input, &["glob", "include"])
                .filter(|name| !name.contains(['*', '?', '[', '{', '!']));
            let directory = roots.first().map_or(&cwd, |root| &root.resolved);
            roots.extend(name.map(|name| paths.locate(directory, name)));
            let files = roots.into_iter().map(|path| FileEffect::new(Access::Read, path));
            facts.effects.files.extend(
                files.map(|file| if only_names { file.tagged(FileTag::Metadata) } else { file }),
            );
        }
        (Tool::Write, Some(path)) => {
            let edits = text(input, &["content", "contents", "file_text"])
                .map(|content| vec![Edit::overwrite(content)]);
            facts.effects.files.push(FileEffect { edits, ..FileEffect::new(Access::Write, path) });
        }
        (Tool::Edit, Some(path)) => facts.effects.files.push(edit(input, path)),
        (Tool::Delete, Some(path)) => {
            facts.effects.files.push(FileEffect::new(Access::Delete, path))
        }
        (Tool::Delete, None) => facts.effects.opaque.push(opaque(Some(Access::Delete))),
        (Tool::Patch, _) => {
            let patch =
                input.as_str().or_else(|| text(input, &["command", "input", "patch", "patchText"]));
            facts.effects.files = patch::codex(patch.unwrap_or_default(), locate);
            if facts.effects.files.len() > shell::MAX_FILES {
                facts.effects.files.truncate(shell::MAX_FILES);
                facts.effects.opaque.push(Opaque::unanalyzed("the patch names too many files"));
            }
        }
        (Tool::Write | Tool::Edit, None) => facts.effects.opaque.push(opaque(Some(Access::Write))),
        (Tool::Wait, _) => drop(facts.tags.insert(CallTag::Waits)),
        (Tool::Delegate, _) => drop(facts.tags.insert(CallTag::Delegates)),
        (Tool::Conversation | Tool::Read, _) => {}
        (Tool::Unknown, _) => {
            facts.effects.opaque.push(opaque(None));
            add_possible_command(call, &command_dir(), paths, &mut facts);
        }
    }

    if facts.summary.is_empty() {
        let subject = facts
            .effects
            .files
            .first()
            .map(|file| file.path.short())
            .or_else(|| text(input, &["pattern", "url", "query"]));
        facts.summary = format!("{} {}", call.tool, subject.unwrap_or_default());
    }
    if facts.fingerprint == Fingerprint::default() {
        facts.fingerprint = fingerprint(call);
    }
    for file in facts.effects.files.iter_mut().filter(|file| file.access != Access::Read) {
        file.repository = paths.repository_of(&file.path);
    }
    forget_large_edits(&mut facts.effects.files);
    facts
}

/// Returns `true` if the client runs the call's command in the background.
pub(super) fn is_detached(call: &ToolCall) -> bool {
    let is_set = |&key: &&str| call.input.get(key).is_some_and(|flag| flag == true);
    call.tool == "Monitor"
        || (call.tool == "bash" && call.input.get("mode").is_some_and(|mode| mode == "async"))
        || ["run_in_background", "is_background", "isBackground"].iter().any(is_set)
}

/// Returns the first of these arguments that is present and is a string.
fn text<'a>(input: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|&key| input.get(key)?.as_str())
}

/// Most tools take a command line. Older versions of Codex take a program and its arguments.
fn shell_command(input: &Value) -> Option<String> {
    if let Some(line) = input.as_str().or_else(|| text(input, COMMAND_KEYS)) {
        // Some tools take a program and a list of its arguments.
        let arguments = input.get("args").and_then(Value::as_array).into_iter().flatten();
        let arguments = shlex::try_join(arguments.filter_map(Value::as_str)).unwrap_or_default();
        return Some(if arguments.is_empty() {
            line.to_owned()
        } else {
            format!("{line} {arguments}")
        });
    }
    let words = COMMAND_KEYS.iter().find_map(|&key| input.get(key)?.as_array())?;
    match words.iter().filter_map(Value::as_str).collect::<Vec<_>>().as_slice() {
        &[_, "-c" | "-lc", script] => Some(script.to_owned()),
        words => shlex::try_join(words.iter().copied()).ok(),
    }
}

/// Adds the effects of the command in the arguments of an unknown tool, if there is one.
///
/// The fingerprint is left to cover all arguments, because the others may matter too.
fn add_possible_command(call: &ToolCall, cwd: &str, paths: &PathResolver, facts: &mut CallFacts) {
    let Some(command) = call.input.is_object().then(|| shell_command(&call.input)).flatten() else {
        return;
    };
    let analysis = shell::analyze(&command, cwd, paths);
    facts.tags.extend(analysis.tags);
    facts.effects.extend(analysis.effects);
    facts.summary = command;
}

/// Returns the facts about `command`. `script` is the same command in POSIX syntax.
fn shell_facts(
    command: &str,
    script: &str,
    cwd: &str,
    paths: &PathResolver,
    mut facts: CallFacts,
) -> CallFacts {
    let analysis = shell::analyze(script, cwd, paths);
    // Two polls have the same fingerprint even if they sleep for different times.
    let mut pieces = command.trim().split("sleep ");
    let without_delays: String = pieces
        .next()
        .into_iter()
        .chain(pieces.map(|piece| {
            piece.trim_start_matches(|digit: char| digit.is_ascii_digit() || digit == '.')
        }))
        .collect();
    facts.tags.extend(analysis.tags);
    CallFacts {
        summary: command.to_owned(),
        fingerprint: Fingerprint::of([cwd, &without_delays].join("\0")),
        effects: analysis.effects,
        ..facts
    }
}

fn replacements(input: &Value) -> Option<Vec<Edit>> {
    let replacement = |edit: &Value| {
        let after = text(edit, &["new_string", "new_str", "newText", "newString"])?;
        // These tools create the file when the text to replace is empty.
        Some(match text(edit, &["old_string", "old_str", "oldText", "oldString"])? {
            "" => Edit::overwrite(after),
            before => Edit::replace(before, after),
        })
    };
    match input.get("edits").and_then(Value::as_array) {
        Some(edits) => edits.iter().map(replacement).collect(),
        None => replacement(input).map(|edit| vec![edit]),
    }
}

fn edit(input: &Value, path: Path) -> FileEffect {
    let edits = replacements(input);
    let creates = edits.iter().flatten().any(|edit| edit.before.is_none());
    let file = FileEffect { edits, ..FileEffect::new(Access::Write, path) };
    if creates { file } else { file.tagged(FileTag::Exists) }
}

fn fingerprint(call: &ToolCall) -> Fingerprint {
    let arguments = match &call.input {
        Value::Object(all) => {
            let essential = all.iter().filter(|(key, _)| !INCIDENTAL_KEYS.contains(&key.as_str()));
            serde_json::to_string(&essential.collect::<BTreeMap<_, _>>()).unwrap_or_default()
        }
        other => other.to_string(),
    };
    Fingerprint::of(format!("{}\0{arguments}", call.tool))
}

/// Marks the edits that do not fit in [`MAX_EDIT_BYTES`] as unknown.
pub(crate) fn forget_large_edits(files: &mut [FileEffect]) {
    let mut remaining = MAX_EDIT_BYTES;
    for file in files {
        match remaining.checked_sub(file.edits.iter().flatten().map(Edit::size).sum()) {
            Some(left) => remaining = left,
            None => file.edits = None,
        }
    }
}
