//! Installs Fusebox's hooks for a project, and checks that they work.

pub(crate) mod doctor;
pub(crate) mod init;
mod paths;
mod starter;

pub(crate) use paths::SetupPaths;
