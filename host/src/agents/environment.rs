//! Reads the environment variables with which a client's features are switched on.

use std::env;

/// Returns `true` if the variable is set to anything but an empty or a negative value.
pub(super) fn is_enabled(name: &str) -> bool {
    env::var(name).is_ok_and(|value| {
        !["", "0", "false", "no", "off"].contains(&value.trim().to_ascii_lowercase().as_str())
    })
}
