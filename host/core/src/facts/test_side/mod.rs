//! Separates the test side of a project from its source code.
//!
//! The test side is the tests, their data, and the hooks and settings of their runner. Some files
//! belong to it as a whole, and others only in part.

mod blocks;
mod definitions;
mod detection;
mod manifests;
mod mixed;
mod names;
mod parts;
mod rust;
mod settings;
#[cfg(test)]
mod tests;

pub(super) use definitions::changed_tests;
pub(super) use detection::Detections;
pub(super) use mixed::Mixed;
pub(super) use names::{Role, is_code, is_documentation, may_contain_tests, role_by_name};
pub use settings::TestSettings;
pub(super) use settings::TestSide;
