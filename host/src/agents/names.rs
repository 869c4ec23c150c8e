//! The names of the agents, for the shared code that the agents' own modules depend on.

/// How an agent and its client's process are recognised.
pub(super) struct Names {
    /// The argument of `fusebox hook`.
    pub(super) agent: &'static str,
    /// The names of the client's program. A final `*` stands for any ending, such as a platform.
    programs: &'static [&'static str],
    /// The directories in which the program or its script can have another name.
    directories: &'static [&'static str],
}

pub(super) const AGENTS: [Names; 7] = [
    Names {
        agent: "claude",
        programs: &["claude*"],
        directories: &["/claude-code/", "/claude-cli/", "/claude/versions/"],
    },
    Names { agent: "codex", programs: &["codex*"], directories: &["/codex-cli/"] },
    Names { agent: "gemini", programs: &["gemini*"], directories: &["/gemini-cli/"] },
    Names { agent: "copilot", programs: &["copilot"], directories: &["/@github/copilot/"] },
    Names { agent: "opencode", programs: &["opencode*", ".opencode"], directories: &[] },
    Names { agent: "pi", programs: &["pi"], directories: &["/pi-coding-agent/"] },
    // The editor is left out, because it is also the ancestor of the user's own terminals.
    Names {
        agent: "cursor",
        programs: &["cursor-agent"],
        directories: &["/cursor-agent/versions/"],
    },
];

impl Names {
    /// Returns `true` if the program or script at this path is the agent's client.
    pub(super) fn matches(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_named = |program: &&str| match program.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == *program,
        };
        self.programs.iter().any(is_named) || self.directories.iter().any(|dir| path.contains(dir))
    }
}

pub(super) fn is_agent(name: &str) -> bool {
    AGENTS.iter().any(|names| names.agent == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_name_does_not_match_longer_programs() {
        let agent = |path| AGENTS.iter().find(|names| names.matches(path)).map(|names| names.agent);
        assert_eq!(agent("/usr/local/bin/pi"), Some("pi"));
        assert_eq!(agent("/opt/codex-x86_64-unknown-linux-musl"), Some("codex"));
        for other in ["pip", "/usr/bin/pipx", "pixi", "copilot-language-server", "/opt/cursor"] {
            assert_eq!(agent(other), None, "{other}");
        }
    }
}
