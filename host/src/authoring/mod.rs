//! Making policies: starting one, building it, testing it, and looking inside.

pub(crate) mod build;
pub(crate) mod case;
pub(crate) mod case_runner;
pub(crate) mod inspect;
pub(crate) mod listing;
mod metadata;
pub(crate) mod project;
pub(crate) mod reference;
pub(crate) mod starter;
