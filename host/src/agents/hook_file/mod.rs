//! Adds and removes the Fusebox hooks in the file from which a client loads them.

mod file;
mod format;
mod handler;
mod json;
mod managed;
mod plugin;
mod toml;

pub(crate) use file::HookFile;
pub(crate) use format::HookFormat;
pub(crate) use handler::Handler;
pub(super) use handler::is_fusebox_hook;
pub(super) use json::JsonLayout;
pub(crate) use managed::{ManagedFile, under_root};
pub(super) use plugin::encode_reply as encode_plugin_reply;
