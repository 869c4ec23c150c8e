pub use host::ReadError;

use crate::Event;
use crate::bindings::fusebox::policy::workspace as host;
use crate::event::Source;

impl Event<'_> {
    /// Reads a file as it is at the time of this event. `path` is relative to the workspace root.
    ///
    /// # Errors
    ///
    /// Returns the reason that the file cannot be read. The path must match
    /// [`Policy::READS`](crate::Policy::READS), and the user must have granted access to it. Every
    /// read fails in a replay, which has no workspace.
    pub fn read_file(&self, path: &str) -> Result<Vec<u8>, ReadError> {
        match self.source {
            Source::Host(_) => host::read(path),
            #[cfg(not(target_arch = "wasm32"))]
            Source::Test(event) => event.workspace.get(path).cloned().ok_or(ReadError::NotFound),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestEvent;

    #[test]
    fn test_event_serves_only_the_files_added_to_it() {
        let built = TestEvent::shell("ls").with_file("CODEOWNERS", "* @ops");
        let event = Event { source: Source::Test(&built) };
        assert_eq!(event.read_file("CODEOWNERS"), Ok(b"* @ops".to_vec()));
        assert_eq!(event.read_file("README"), Err(ReadError::NotFound));
    }
}
