use crate::Event;
use crate::bindings::fusebox::policy::workspace as host;
use crate::event::Source;

pub use host::ReadError;

impl Event<'_> {
    /// Reads a file by its path from the workspace's root, as it is at this event.
    ///
    /// # Errors
    ///
    /// Why it can't be read. It has to be under [`Policy::READS`](crate::Policy::READS), as far
    /// as the user has granted that. A replay has no workspace.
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
    fn a_test_event_holds_the_files_that_it_is_given() {
        let built = TestEvent::shell("ls").with_file("CODEOWNERS", "* @ops");
        let event = Event { source: Source::Test(&built) };
        assert_eq!(event.read_file("CODEOWNERS"), Ok(b"* @ops".to_vec()));
        assert_eq!(event.read_file("README"), Err(ReadError::NotFound));
    }
}
