//! Interprets the names and results of Copilot CLI's tools.

use fusebox_core::event::{Outcome, ResultTag, ToolResult};

const SHELL_TOOLS: &[&str] = &["bash", "powershell", "read_bash", "write_bash"];
const TRUNCATED: &str = "Output too large";

/// Marks an MCP tool, which the client calls `SERVER-TOOL`. Both parts can have hyphens, so the name
/// is not split.
pub(super) fn standard_name(tool: String) -> String {
    if tool.contains('-') { format!("mcp__{tool}") } else { tool }
}

/// Removes the text that hooks added to a recorded result.
pub(super) fn without_guidance<'a>(tool: &str, text: &'a str) -> &'a str {
    let marker = format!("\n\nTool \"{tool}\" succeeded. Additional guidance from");
    text.rsplit_once(&marker).map_or(text, |(result, _)| result)
}

/// Parses the result of a call that the client reports as a success, as it does a failed command.
pub(super) fn parse_result(id: &str, tool: &str, text: &str) -> ToolResult {
    let (output, last) = text.trim_end().rsplit_once('\n').unwrap_or(("", text.trim_end()));
    let status = last.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
    let status = status.filter(|_| SHELL_TOOLS.contains(&tool)).unwrap_or_default();
    let result = match status.rsplit_once("exit code ").and_then(|(_, code)| code.parse().ok()) {
        Some(code) => ToolResult::exited(id, code, output),
        // The number of the shell differs between calls, so it must not be part of the output.
        None if status.contains("shellId") => {
            ToolResult::new(id, Outcome::Succeeded, output).tagged(ResultTag::Running)
        }
        None => ToolResult::new(id, Outcome::Succeeded, text),
    };
    result.tagged_if(text.starts_with(TRUNCATED), ResultTag::Truncated)
}
