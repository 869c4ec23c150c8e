//! Tests for `fusebox serve`.

mod access;
mod api;
mod data;
mod hooks;
mod overload;
pub(crate) mod postgres;
pub(crate) mod process;
mod stores;

pub(crate) use data::{AGENT_TOKEN, APPROVER_TOKEN, AUDITOR_TOKEN, OPERATOR_TOKEN, TOKENS};
use data::{runaway, shell};
