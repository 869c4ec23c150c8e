//! Installs Fusebox's hooks for a project, and checks that they work.

pub(crate) mod binary;
pub(crate) mod doctor;
pub(crate) mod init;
mod paths;
mod probe;
mod starter;

pub(crate) use paths::SetupPaths;
