//! The effects of common programs, with one file for each family of programs.
//!
//! To support a program, add its name to a row of its family's table, or add a row with a function
//! that records its effects through an `Invocation`. A program that is in no table is opaque.

mod builtins;
mod checks;
mod cloud;
mod cmdlets;
mod databases;
mod editors;
mod family;
mod files;
mod git;
mod git_discards;
mod interpreters;
mod network;
mod packages;
mod search;
mod table;
mod wrappers;

pub(in crate::facts) use checks::is_test_runner;
pub(super) use table::{find, script};
