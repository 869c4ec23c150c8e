//! Runs other programs.

mod child;
pub(crate) mod compiler;
mod executable;
mod process_group;

pub(crate) use child::{input_file, wait_for};
pub(crate) use executable::{is_executable, on_path};
pub(crate) use process_group::Job;
