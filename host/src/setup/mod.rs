//! Installs Fusebox's hooks for a project, and checks that they work.

pub(crate) mod binary;
pub(crate) mod doctor;
pub(crate) mod init;
pub(crate) mod managed;
mod organization;
mod paths;
mod probe;
mod starter;
mod storage;

pub(crate) use organization::{describe_channel, describe_collection};
pub(crate) use paths::SetupPaths;
