//! The status of a project and its sessions, as shown by `fusebox status`.

mod model;
mod text;

#[cfg(feature = "server")]
pub(crate) use model::SessionStatus;
pub(crate) use model::{Selection, Status};
