//! Converts the tool calls of every agent to one set of effects.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{PathResolver, mcp, patch, shell};
use crate::event::{
    Access, CallFacts, CallTag, Connection, Edit, FileEffect, FileTag, Fingerprint, Opaque, Path,
    ToolCall,
};

/// Policies see at most this much edited text in one call, which bounds the fuel that they use.
const MAX_EDIT_BYTES: usize = 256 << 10;

const PATH_KEYS: &[&str] = &["file_path", "notebook_path", "absolute_path", "path", "dir_path"];
const DIRECTORY_KEYS: &[&str] = &["workdir", "dir_path", "directory", "cwd"];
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
];

enum Tool {
    Shell,
    Read,
    Search,
    Write,
    Edit,
    Patch,
    Fetch,
    Mcp,
    Wait,
    Delegate,
    /// The tool affects only the conversation.
    Conversation,
    Unknown,
}

impl Tool {
    fn from_call(call: &ToolCall) -> Self {
        match call.tool.as_str() {
            "Bash" | "bash" | "shell" | "shell_command" | "exec_command" | "local_shell"
            | "container.exec" | "run_shell_command" | "execute_bash" | "bash_command" => {
                Self::Shell
            }
            "Read" | "NotebookRead" | "read_file" | "view_image" => Self::Read,
            "Grep"
            | "Glob"
            | "LS"
            | "glob"
            | "grep_search"
            | "search_file_content"
            | "list_directory"
            | "list_dir"
            | "grep_files" => Self::Search,
            "Write" | "write_file" => Self::Write,
            "Edit" | "MultiEdit" | "NotebookEdit" | "replace" => Self::Edit,
            "apply_patch" => Self::Patch,
            "WebFetch" | "WebSearch" | "web_fetch" | "web_search" | "google_web_search" => {
                Self::Fetch
            }
            "str_replace_editor" | "str_replace_based_edit_tool" => {
                match text(&call.input, &["command"]) {
                    Some("view") => Self::Read,
                    Some("create") => Self::Write,
                    _ => Self::Edit,
                }
            }
            "BashOutput" | "TaskOutput" | "Sleep" | "wait" => Self::Wait,
            "write_stdin" if text(&call.input, &["chars"]).is_none_or(str::is_empty) => Self::Wait,
            "Agent" | "Task" | "invoke_agent" => Self::Delegate,
            "TodoWrite" | "TaskCreate" | "TaskUpdate" | "TaskList" | "TaskGet" | "update_plan"
            | "write_todos" | "EnterPlanMode" | "ExitPlanMode" | "AskUserQuestion" | "ask_user"
            | "Skill" | "ToolSearch" | "tool_search" | "complete_task" => Self::Conversation,
            name if name.starts_with("mcp_") => Self::Mcp,
            name if name.ends_with("spawn_agent") => Self::Delegate,
            name if name.ends_with("wait_agent") => Self::Wait,
            _ => Self::Unknown,
        }
    }
}

/// Returns the facts about a call. They are not masked, and the summary is not yet shortened.
pub(super) fn analyze(call: &ToolCall, paths: &PathResolver) -> CallFacts {
    let (input, cwd) = (&call.input, paths.working_dir(call.cwd.as_deref()));
    let locate = |path: &str| paths.locate(&cwd, path);
    let target = text(input, PATH_KEYS).map(locate);
    let mut facts = CallFacts { tool: call.tool.clone(), ..CallFacts::default() };
    let opaque = |access| Opaque { access, cause: call.tool.clone() };

    match (Tool::from_call(call), target) {
        // A misplaced field must not make the command look as if it does nothing.
        (Tool::Shell, _) if input.is_null() => {
            facts.effects.opaque.push(Opaque::unanalyzed("the shell call has no `input`"))
        }
        (Tool::Shell, _) => {
            let cwd = paths.join(&cwd, text(input, DIRECTORY_KEYS).unwrap_or_default());
            facts = shell_facts(&shell_command(input), &cwd, paths, facts);
            let is_detached = ["run_in_background", "is_background"]
                .iter()
                .any(|&key| input.get(key).is_some_and(|flag| flag == true));
            facts.tags.extend(is_detached.then_some(CallTag::Background));
        }
        (Tool::Mcp, _) => {
            facts.tags.insert(CallTag::Mcp);
            let edits = replacements(input).or_else(|| {
                text(input, &["content"]).map(|content| vec![Edit::overwrite(content)])
            });
            facts.effects = mcp::effects(&call.tool, input, edits.as_deref(), |access, path| {
                paths.locate_for(access, &cwd, path)
            });
            if let Some(command) = text(input, &["command"]).filter(|_| {
                ["shell", "bash", "command", "terminal", "process"]
                    .iter()
                    .any(|word| call.tool.contains(word))
            }) {
                facts = shell_facts(command, &cwd, paths, facts);
            }
        }
        (Tool::Fetch, _) => {
            facts.effects.connections.push(Connection::to(text(input, &["url"]), false))
        }
        (Tool::Read, Some(path)) => facts.effects.files.push(FileEffect::new(Access::Read, path)),
        (Tool::Search, path) => {
            facts.tags.insert(CallTag::Searches);
            let only_names = !call.tool.to_ascii_lowercase().contains("grep")
                && call.tool != "search_file_content";
            let file = path.map(|path| FileEffect::new(Access::Read, path));
            facts.effects.files.extend(
                file.map(|file| if only_names { file.tagged(FileTag::Metadata) } else { file }),
            );
        }
        (Tool::Write, Some(path)) => {
            let edits = text(input, &["content", "file_text"])
                .map(|content| vec![Edit::overwrite(content)]);
            facts.effects.files.push(FileEffect { edits, ..FileEffect::new(Access::Write, path) });
        }
        (Tool::Edit, Some(path)) => facts.effects.files.push(edit(input, path)),
        (Tool::Patch, _) => {
            let patch = input.as_str().or_else(|| text(input, &["command", "input", "patch"]));
            facts.effects.files = patch::codex(patch.unwrap_or_default(), locate);
        }
        (Tool::Write | Tool::Edit, None) => facts.effects.opaque.push(opaque(Some(Access::Write))),
        (Tool::Wait, _) => drop(facts.tags.insert(CallTag::Waits)),
        (Tool::Delegate, _) => drop(facts.tags.insert(CallTag::Delegates)),
        (Tool::Conversation | Tool::Read, _) => {}
        (Tool::Unknown, _) => facts.effects.opaque.push(opaque(None)),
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
    forget_large_edits(&mut facts.effects.files);
    facts
}

/// Returns the first of these arguments that is present and is a string.
fn text<'a>(input: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|&key| input.get(key)?.as_str())
}

/// Most tools take a command line. Older versions of Codex take a program and its arguments.
fn shell_command(input: &Value) -> String {
    if let Some(line) = input.as_str().or_else(|| text(input, &["command", "cmd", "keystrokes"])) {
        return line.to_owned();
    }
    let words: Vec<_> = input
        .get("command")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    match words[..] {
        [_, "-c" | "-lc", script] => script.to_owned(),
        _ => shlex::try_join(words).unwrap_or_default(),
    }
}

fn shell_facts(command: &str, cwd: &str, paths: &PathResolver, mut facts: CallFacts) -> CallFacts {
    let analysis = shell::analyze(command, cwd, paths);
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
        let after = text(edit, &["new_string", "new_str", "newText"])?;
        // These tools create the file when the text to replace is empty.
        Some(match text(edit, &["old_string", "old_str", "oldText"])? {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn facts(tool: &str, input: Value) -> CallFacts {
        analyze(&ToolCall::new("", tool, input), &PathResolver::recorded(Some("/p")))
    }

    #[test]
    fn every_agents_edit_has_the_same_effect() {
        let patch = "*** Begin Patch\n*** Update File: src/a.py\n@@\n-old\n+new\n*** End Patch\n";
        let replace =
            json!({"file_path": "/p/src/a.py", "old_string": "old\n", "new_string": "new\n"});
        let expected = facts("Edit", replace).effects;
        assert_eq!(expected.files[0].edits, Some(vec![Edit::replace("old\n", "new\n")]));
        for (tool, input) in [
            (
                "replace",
                json!({"file_path": "x/../src/a.py", "old_string": "old\n", "new_string": "new\n"}),
            ),
            (
                "MultiEdit",
                json!({"file_path": "src/a.py", "edits": [{"old_string": "old\n", "new_string": "new\n"}]}),
            ),
            ("apply_patch", json!({"command": patch})),
            ("apply_patch", json!(patch)),
        ] {
            assert_eq!(facts(tool, input).effects, expected, "{tool}");
        }
    }

    #[test]
    fn a_patch_has_an_effect_for_each_file() {
        let patch = "*** Begin Patch\n*** Add File: a\n+1\n*** Delete File: b\n*** Update File: c\n*** Move to: d\n@@\n x\n-2\n*** End Patch";
        let files = facts("apply_patch", json!(patch)).effects.files;
        let seen: Vec<_> =
            files.iter().map(|file| format!("{} {}", file.access, file.path.short())).collect();
        assert_eq!(seen, ["write a", "delete b", "delete c", "write d", "write c"]);
        assert_eq!(files[0].edits, Some(vec![Edit::overwrite("1\n")]));
        assert_eq!(files[4].edits, Some(vec![Edit::replace("x\n2\n", "x\n")]));
    }

    #[test]
    fn a_description_does_not_change_the_fingerprint() {
        let claude = facts("Bash", json!({"command": "make", "description": "Build"})).fingerprint;
        assert_eq!(
            facts("shell", json!({"command": ["bash", "-lc", "make"], "workdir": "/p"}))
                .fingerprint,
            claude
        );
        assert_ne!(
            facts("exec_command", json!({"cmd": "make", "workdir": "src"})).fingerprint,
            claude
        );
    }

    #[test]
    fn an_unknown_tool_is_opaque() {
        assert_eq!(
            facts("Teleport", json!({})).effects.opaque,
            [Opaque { access: None, cause: "Teleport".to_owned() }]
        );
    }

    #[test]
    fn a_huge_write_has_a_path_but_no_edits() {
        let files =
            facts("Write", json!({"file_path": "a", "content": "x".repeat(MAX_EDIT_BYTES + 1)}))
                .effects
                .files;
        assert_eq!((files[0].path.short(), &files[0].edits), ("a", &None));
    }
}
