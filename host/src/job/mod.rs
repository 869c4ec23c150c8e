//! Runs other programs.

mod child;
pub(crate) mod compiler;
mod descendants;
mod executable;
mod process_group;

pub(crate) use child::{input_file, spawn_detached, wait_for};
pub(crate) use descendants::Descendants;
pub(crate) use executable::{find_on_path, is_executable};
pub(crate) use process_group::Job;
