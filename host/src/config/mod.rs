//! Finds and loads a configuration on this machine, together with the machine's own settings.

mod channel;
mod home;
mod load;
mod machine;
mod project;
mod resolver;

pub(crate) use channel::{ChannelState, FollowedChannel, VerifiedRelease};
pub(crate) use home::Home;
pub(crate) use load::{
    assemble, load, over_user_config, required_only, resolve, server_notice, user_default,
    with_channel,
};
pub(crate) use machine::{MACHINE_FILE, MachineFile, organization};
pub(crate) use project::{find, project_root};
pub(crate) use resolver::{defining_file, keyring, read_artifact, resolve_local, revocations};
