//! Prints the server's operational messages.

use std::io::{self, Write};

use fusebox_core::text::Escaped;

/// Writes a message to standard error, whether or not `FUSEBOX_LOG` is set.
pub(super) fn log(message: &str) {
    for line in message.lines() {
        // A closed standard error must not stop the server.
        writeln!(io::stderr(), "{}", Escaped(line)).ok();
    }
}
