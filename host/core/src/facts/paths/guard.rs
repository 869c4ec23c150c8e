//! The files and directories that configure the guard.

/// The files that configure the guard, in any project or home directory.
pub(super) const GUARD_FILES: &[&str] = &[
    "fusebox.toml",
    "fusebox.lock",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".copilot/hooks/fusebox.json",
    ".copilot/config.json",
    ".copilot/settings.json",
    ".github/hooks/fusebox.json",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".config/opencode/plugins/fusebox.js",
    ".opencode/plugins/fusebox.js",
    ".pi/agent/extensions/fusebox.js",
    ".pi/agent/settings.json",
    ".pi/extensions/fusebox.js",
    ".pi/settings.json",
    ".cursor/hooks.json",
];
pub(super) const GUARD_DIRECTORIES: &[&str] = &[
    "/etc/fusebox",
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/etc/github-copilot",
    "/etc/opencode",
    "/etc/cursor",
    "/Library/Application Support/ClaudeCode",
    "/Library/Application Support/Cursor",
    "/Library/Application Support/GeminiCli",
    "/Library/Application Support/opencode",
];
pub(super) const GUARD_DIRECTORIES_IN_HOME: &[&str] =
    &[".config/fusebox", ".cache/fusebox", ".local/share/fusebox", ".local/state/fusebox"];

pub(in crate::facts) fn is_guard_file(path: &str) -> bool {
    GUARD_FILES.iter().any(|file| {
        path.strip_suffix(file)
            .is_some_and(|directory| directory.is_empty() || directory.ends_with('/'))
    })
}
