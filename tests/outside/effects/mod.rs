//! Tests for the predicted effects of a call, and for the actual changes on disk.

mod commands;
mod disk;
mod paths;
mod sample_project;

use sample_project::{TEST_FILE, TEST_SOURCE, project};
