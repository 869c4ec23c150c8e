//! Reads the environment variables that configure a client.

use std::env;
use std::path::PathBuf;

/// Returns the directory that a variable names, unless it is unset or empty.
pub(super) fn directory(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Returns `true` if the variable is set to anything but an empty or a negative value.
pub(super) fn is_enabled(name: &str) -> bool {
    env::var(name).is_ok_and(|value| {
        !["", "0", "false", "no", "off"].contains(&value.trim().to_ascii_lowercase().as_str())
    })
}
