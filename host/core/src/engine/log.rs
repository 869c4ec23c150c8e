use std::collections::VecDeque;

const MAX_LINES: usize = 40;
const MAX_LINE_BYTES: usize = 500;

/// The last lines that a policy logged or printed during one call.
#[derive(Default)]
pub(super) struct Log {
    pub(super) lines: VecDeque<String>,
    /// Printed text has begun a line, and not ended it.
    is_open: bool,
}

impl Log {
    pub(super) fn write(&mut self, line: &str) {
        self.is_open = false;
        self.append(line);
    }

    pub(super) fn print(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            self.append(piece.trim_end_matches('\n'));
            self.is_open = !piece.ends_with('\n');
        }
    }

    /// Such as a panic's message.
    pub(super) fn last_line(&self) -> Option<&str> {
        self.lines.back().map(String::as_str)
    }

    fn append(&mut self, text: &str) {
        let mut line = self.lines.pop_back_if(|_| self.is_open).unwrap_or_default();
        line.extend(text.get(..text.floor_char_boundary(MAX_LINE_BYTES - line.len())));
        self.lines.push_back(line);
        self.lines.drain(..self.lines.len().saturating_sub(MAX_LINES));
    }
}
