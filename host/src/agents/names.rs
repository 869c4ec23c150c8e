//! The names of the agents, for the shared code that the agents' own modules depend on.

/// Each name is both the client's program and the argument of `fusebox hook`.
pub(super) const AGENT_NAMES: [&str; 3] = ["claude", "codex", "gemini"];
