//! The operations that every kind of hook file supports.

use super::handler::Handler;

/// A file from which a client loads hooks. Changes stay in memory until [`Self::save`].
pub(crate) trait HookFile {
    /// Returns the command of the Fusebox hook for an event.
    fn command(&self, event: &str) -> Option<String>;

    /// Makes each handler the only Fusebox hook for its event.
    fn install(&mut self, handlers: &[Handler]) -> anyhow::Result<()>;

    /// Removes the Fusebox hooks for these events.
    fn uninstall(&mut self, events: &[&str]);

    fn is_changed(&self) -> bool;

    /// Writes the file, or removes it if nothing remains.
    fn save(&self) -> anyhow::Result<()>;

    /// Describes damage that could make the client skip the file.
    fn damage(&self) -> Option<String>;
}
