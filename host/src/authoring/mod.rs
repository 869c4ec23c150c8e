//! Creates, builds, tests and inspects policies.

pub(crate) mod build;
pub(crate) mod case;
pub(crate) mod case_runner;
pub(crate) mod inspect;
pub(crate) mod listing;
mod metadata;
pub(crate) mod project;
pub(crate) mod reference;
pub(crate) mod rule_examples;
mod schema;
pub(crate) mod starter;
