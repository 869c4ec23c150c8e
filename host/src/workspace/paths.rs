//! Builds the [`PathResolver`] of a session that is running on this machine.

use std::env;
use std::path::Path;

use fusebox_core::facts::{PathResolver, disk};

use crate::agents::{Agent, Process, SettingsScope};
use crate::config::Home;

/// Returns a resolver that protects Fusebox's own files and the hook settings of every client.
///
/// The repository's worktrees, and the extra directories that the user gave to `agent`, are looked
/// up only when they are needed.
pub(crate) fn local_paths(workspace: &str, home: &Home, agent: Option<Agent>) -> PathResolver {
    let user_home = env::home_dir().unwrap_or_default();
    let client_settings = Agent::ALL
        .map(|agent| agent.client().settings_file(SettingsScope::User { home: &user_home }));
    let mut protected = Vec::from(client_settings);
    protected.extend([home.cache.clone(), home.state.clone(), home.user_config()]);
    // A binary inside the workspace is not protected, because the agent is developing it.
    protected.extend(env::current_exe().ok().filter(|binary| !binary.starts_with(workspace)));

    let root = workspace.to_owned();
    let find_granted = move || {
        let mut granted = disk::worktrees(Path::new(&root));
        if let Some(agent) = agent {
            granted.extend(agent.client().extra_dirs(&user_home, Path::new(&root)));
            granted.extend(Process::client(agent).iter().flat_map(Process::extra_dirs));
        }
        granted
    };
    PathResolver::live(workspace, protected, Box::new(find_granted))
}
