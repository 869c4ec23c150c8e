//! Collects what a policy logs or prints.

use std::collections::VecDeque;

use crate::queue::push_bounded;

const MAX_LINES: usize = 40;
const MAX_LINE_BYTES: usize = 500;

/// The last lines that a policy logged or printed during one call.
#[derive(Default)]
pub(super) struct Log {
    pub(super) lines: VecDeque<String>,
    /// Whether the last line is printed text that has no newline yet.
    is_line_open: bool,
}

impl Log {
    /// Adds a complete line.
    pub(super) fn write(&mut self, line: &str) {
        self.is_line_open = false;
        self.append(line);
    }

    /// Adds text from a standard stream, which can contain several lines or part of one.
    pub(super) fn print(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            self.append(piece.trim_end_matches('\n'));
            self.is_line_open = !piece.ends_with('\n');
        }
    }

    /// Returns the last line. After a panic, this is the panic message.
    pub(super) fn last_line(&self) -> Option<&str> {
        self.lines.back().map(String::as_str)
    }

    fn append(&mut self, text: &str) {
        let mut line = self.lines.pop_back_if(|_| self.is_line_open).unwrap_or_default();
        line.extend(text.get(..text.floor_char_boundary(MAX_LINE_BYTES - line.len())));
        push_bounded(&mut self.lines, line, MAX_LINES);
    }
}
