//! Runs other programs.

mod child;
pub(crate) mod compiler;
mod executable;
mod process_group;

pub(crate) use child::{input_file, wait_for};
pub(crate) use executable::{find_on_path, is_executable};
pub(crate) use process_group::Job;
