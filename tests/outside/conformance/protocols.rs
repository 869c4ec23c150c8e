//! Each client's side of its hook protocol: what it sends, and what it does with a reply.

use serde_json::{Value, json};

/// What a client does after a hook.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Effect {
    pub(super) question: Option<String>,
    pub(super) refusal: Option<String>,
    pub(super) ends_loop: bool,
    pub(super) for_model: Option<String>,
    pub(super) for_user: Option<String>,
}

pub(super) struct Protocol {
    pub(super) agent: &'static str,
    /// The file that `init` writes, relative to the home directory.
    pub(super) hook_file: &'static str,
    /// The events for a prompt, the start of a call, its end, and a finish.
    pub(super) events: [&'static str; 4],
    /// The hook that follows the start of a call, unless the call was refused.
    pub(super) permission_event: Option<&'static str>,
    /// The names of the fields for the session, the tool and the tool's arguments.
    pub(super) keys: [&'static str; 3],
    pub(super) shell_tool: &'static str,
    /// Returns the tool and the arguments that write a file.
    pub(super) write: fn(&str) -> (&'static str, Value),
    /// Returns the fields that report a command's output and exit code.
    pub(super) result: fn(&str, i32) -> Value,
    pub(super) read_reply: fn(&[Value]) -> Effect,
    /// Whether the reply to a call can end the loop.
    pub(super) can_end_loop: bool,
    pub(super) shows_notices: bool,
}

const CLAUDE: Protocol = Protocol {
    agent: "claude",
    hook_file: ".claude/settings.json",
    events: ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"],
    permission_event: None,
    keys: ["session_id", "tool_name", "tool_input"],
    shell_tool: "Bash",
    write: |path| ("Write", json!({"file_path": path, "content": "{}"})),
    result: |output, code| match code {
        0 => json!({"tool_response": {"stdout": output}}),
        _ => json!({"error": format!("Exit code {code}\n{output}")}),
    },
    read_reply: |lines| {
        let text = |pointer| text(lines, pointer);
        let decision = text("/hookSpecificOutput/permissionDecision").or(text("/decision"));
        let reason = text("/hookSpecificOutput/permissionDecisionReason").or(text("/reason"));
        let is_question = decision.as_deref() == Some("ask");
        Effect {
            question: reason.clone().filter(|_| is_question),
            refusal: reason.filter(|_| !is_question),
            ends_loop: lines.iter().any(|line| line["continue"] == false),
            for_model: text("/hookSpecificOutput/additionalContext"),
            for_user: text("/systemMessage"),
        }
    },
    can_end_loop: true,
    shows_notices: true,
};

const PI: Protocol = Protocol {
    agent: "pi",
    hook_file: ".pi/agent/extensions/fusebox.js",
    events: ["input", "tool_call", "tool_result", "agent_before_settle"],
    shell_tool: "bash",
    write: |path| ("write", json!({"path": format!("@{path}"), "content": "{}"})),
    result: |output, code| {
        let text = match code {
            0 => output.to_owned(),
            _ => format!("{output}\n\nCommand exited with code {code}"),
        };
        json!({"details": {"isError": code != 0, "content": [{"text": text}]}})
    },
    read_reply: |lines| {
        // The plugin takes silence for a failure.
        let action = text(lines, "/action").unwrap();
        let reason = text(lines, "/reason");
        Effect {
            question: reason.clone().filter(|_| action == "ask"),
            refusal: reason.filter(|_| action != "ask"),
            ends_loop: action == "halt",
            for_model: text(lines, "/context"),
            for_user: text(lines, "/notice"),
        }
    },
    ..CLAUDE
};

pub(super) const PROTOCOLS: [Protocol; 7] = [
    CLAUDE,
    Protocol {
        agent: "codex",
        hook_file: ".codex/hooks.json",
        write: |path| {
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n+{{}}\n*** End Patch");
            ("apply_patch", json!({"command": patch}))
        },
        result: |output, code| json!({"tool_response": format!("Exit code: {code}\nWall time: 0 seconds\nOutput:\n{output}")}),
        can_end_loop: false,
        ..CLAUDE
    },
    Protocol {
        agent: "gemini",
        hook_file: ".gemini/settings.json",
        events: ["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"],
        shell_tool: "run_shell_command",
        write: |path| ("write_file", json!({"file_path": path, "content": "{}"})),
        result: |output, code| json!({"tool_response": {"llmContent": format!("Output: {output}\nExit Code: {code}")}}),
        ..CLAUDE
    },
    Protocol {
        agent: "copilot",
        hook_file: ".copilot/hooks/fusebox.json",
        events: ["userPromptSubmitted", "preToolUse", "postToolUse", "agentStop"],
        permission_event: Some("permissionRequest"),
        keys: ["sessionId", "toolName", "toolArgs"],
        shell_tool: "bash",
        write: |path| ("create", json!({"path": path, "file_text": "{}"})),
        result: |output, code| {
            let text = format!("{output}\n<shellId: 4 completed with exit code {code}>");
            json!({"toolResult": {"resultType": "success", "textResultForLlm": text}})
        },
        read_reply: |lines| {
            let (notices, answer): (Vec<_>, Vec<_>) =
                lines.iter().cloned().partition(|line| line["type"] == "progress");
            let is_question = text(&answer, "/permissionDecision").as_deref() == Some("ask");
            let reason = ["/permissionDecisionReason", "/message", "/reason"]
                .iter()
                .find_map(|key| text(&answer, key));
            Effect {
                question: reason.clone().filter(|_| is_question),
                refusal: reason.filter(|_| !is_question),
                ends_loop: answer.iter().any(|line| line["interrupt"] == true),
                for_model: text(&answer, "/additionalContext"),
                for_user: text(&notices, "/message"),
            }
        },
        ..CLAUDE
    },
    Protocol {
        agent: "opencode",
        hook_file: ".config/opencode/plugins/fusebox.js",
        events: ["chat.message", "tool.execute.before", "tool.execute.after", "turn-finish"],
        write: |path| ("write", json!({"filePath": path, "content": "{}"})),
        result: |output, code| json!({"details": {"status": "completed", "output": output, "metadata": {"exit": code}}}),
        ..PI
    },
    PI,
    Protocol {
        agent: "cursor",
        hook_file: ".cursor/hooks.json",
        events: ["beforeSubmitPrompt", "preToolUse", "postToolUse", "stop"],
        keys: ["conversation_id", "tool_name", "tool_input"],
        shell_tool: "Shell",
        write: |path| ("Write", json!({"file_path": path, "contents": "{}"})),
        result: |output, code| json!({"tool_output": json!({"exitCode": code, "stdout": output}).to_string()}),
        read_reply: |lines| {
            assert_eq!(lines.len(), 1, "Cursor can take empty output for a failure");
            Effect {
                refusal: text(lines, "/agent_message").or(text(lines, "/followup_message")),
                for_model: text(lines, "/additional_context"),
                ..Effect::default()
            }
        },
        can_end_loop: false,
        shows_notices: false,
        ..CLAUDE
    },
];

fn text(lines: &[Value], pointer: &str) -> Option<String> {
    lines.iter().find_map(|line| line.pointer(pointer)?.as_str()).map(str::to_owned)
}
