//! Keeps a managed machine in step with its organization, outside the path of any hook.

mod background;
mod task;
mod timer;
mod unsent;
mod upload;
mod withhold;

pub(crate) use background::{BACKGROUND_FLAG, COMMAND, Synchronizer, start_in_background};
pub(crate) use task::Task;
pub(crate) use unsent::send_unsent_events;
pub(crate) use upload::machine_status;
