//! Finds and loads a configuration on this machine, together with the machine's own settings.

mod home;
mod load;
mod project;
mod resolver;

pub(crate) use home::Home;
pub(crate) use load::{assemble, load, over_user_config, resolve, server_notice, user_default};
pub(crate) use project::{find, project_root};
pub(crate) use resolver::{defining_file, keyring, resolve_local};
