//! Records the effects of programs.
//!
//! The files in `host/core/programs` have a list of rules for each program, which `rules` applies.
//! The other modules hold the analyzers that a rule can name, for programs whose arguments are a
//! language of their own. A program that is in no file is opaque.

mod analyzers;
mod builtins;
mod checks;
mod cmdlets;
mod databases;
mod editors;
mod elsewhere;
mod files;
mod git;
mod git_discards;
mod git_push;
mod inline_code;
mod interpreters;
mod network;
mod recipes;
mod rules;
mod scripts;
mod search;
mod tasks;
mod wrappers;

pub(super) use rules::analyze;
