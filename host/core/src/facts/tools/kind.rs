//! Classifies the tools of every agent by what they do.

use serde_json::Value;

use crate::event::ToolCall;

pub(super) enum Tool {
    Shell,
    PowerShell,
    Read,
    Search,
    Write,
    Edit,
    Delete,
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
    pub(super) fn from_call(call: &ToolCall) -> Self {
        let argument = |key| call.input.get(key).and_then(Value::as_str);
        match call.tool.as_str() {
            "Bash" | "bash" | "shell" | "shell_command" | "exec_command" | "local_shell"
            | "container.exec" | "run_shell_command" | "execute_bash" | "bash_command"
            | "Shell" | "run_in_terminal" => Self::Shell,
            "PowerShell" | "powershell" => Self::PowerShell,
            "Monitor" if call.input.get("command").is_some() => Self::Shell,
            "Read" | "NotebookRead" | "read_file" | "view_image" | "view" | "read" => Self::Read,
            "Grep"
            | "Glob"
            | "LS"
            | "glob"
            | "grep_search"
            | "search_file_content"
            | "list_directory"
            | "list_dir"
            | "grep_files"
            | "grep"
            | "rg"
            | "find"
            | "ls"
            | "list" => Self::Search,
            "Write" | "write_file" | "write" | "create" => Self::Write,
            "Edit" | "MultiEdit" | "NotebookEdit" | "replace" | "edit" | "multiedit"
            | "StrReplace" => Self::Edit,
            "Delete" => Self::Delete,
            "apply_patch" => Self::Patch,
            "WebFetch" | "WebSearch" | "Monitor" | "web_fetch" | "web_search"
            | "google_web_search" | "webfetch" | "websearch" => Self::Fetch,
            "str_replace_editor" | "str_replace_based_edit_tool" => match argument("command") {
                Some("view") => Self::Read,
                Some("create") => Self::Write,
                _ => Self::Edit,
            },
            "BashOutput" | "TaskOutput" | "Sleep" | "clocksleep" | "wait" | "read_bash"
            | "list_bash" | "read_agent" => Self::Wait,
            "write_stdin" if argument("chars").is_none_or(str::is_empty) => Self::Wait,
            "Agent" | "Task" | "Workflow" | "invoke_agent" | "task" => Self::Delegate,
            "TodoWrite" | "TaskCreate" | "TaskUpdate" | "TaskList" | "TaskGet" | "update_plan"
            | "write_todos" | "EnterPlanMode" | "ExitPlanMode" | "AskUserQuestion" | "ask_user"
            | "Skill" | "ToolSearch" | "tool_search" | "complete_task" | "CronCreate"
            | "CronDelete" | "CronList" | "ScheduleWakeup" | "create_goal" | "get_goal"
            | "update_goal" | "todowrite" | "todoread" | "question" | "skill" | "report_intent"
            | "task_complete" | "update_todo" => Self::Conversation,
            name if name.starts_with("mcp_") => Self::Mcp,
            name if name.ends_with("spawn_agent") => Self::Delegate,
            name if name.ends_with("wait_agent") || name.ends_with("list_agents") => Self::Wait,
            _ => Self::Unknown,
        }
    }
}
