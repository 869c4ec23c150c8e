//! Gathers the [`PathResolver`] of a session that is running on this machine.

use std::env;
use std::path::Path;

use fusebox_core::facts::{PathResolver, disk};

use crate::agents::{Agent, Place, Process};
use crate::config::Home;

pub(crate) fn local_paths(workspace: &str, home: &Home, agent: Option<Agent>) -> PathResolver {
    let user = env::home_dir().unwrap_or_default();
    let settings =
        Agent::ALL.map(|agent| agent.client().settings_file(Place::User { home: &user }));
    let mut guard = Vec::from(settings);
    guard.extend([home.cache.clone(), home.state.clone(), home.user_config()]);
    // A binary in the workspace is being worked on.
    guard.extend(env::current_exe().ok().filter(|binary| !binary.starts_with(workspace)));

    let root = workspace.to_owned();
    let find_granted = move || {
        let mut granted = disk::worktrees(Path::new(&root));
        if let Some(agent) = agent {
            granted.extend(agent.client().given_folders(&user, Path::new(&root)));
            granted.extend(Process::client(agent).iter().flat_map(Process::given_folders));
        }
        granted
    };
    PathResolver::live(workspace, guard, Box::new(find_granted))
}
