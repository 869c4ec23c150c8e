//! Keeps the text that files had before the agent changed them, so that policies can see edits.

use std::io::{self, Cursor};

use super::content::Content;
use super::objects::{ObjectId, Objects};
use super::store::Store;
use crate::event::Fingerprint;

/// Without a copy, policies are told that a file's edits are unknown. Nothing else depends on
/// one, so a failure of the store is not an error here.
pub(super) struct Copies {
    pub(super) objects: Option<Objects>,
    pub(super) store: Store,
}

impl Copies {
    /// The text is usually identical to the file, and then shares a checkpoint's object.
    pub(super) fn save(&self, content: &Content) -> Option<ObjectId> {
        let saved = self.objects.as_ref()?.insert(Cursor::new(content.text.as_ref()?), u64::MAX);
        saved.inspect_err(|error| tracing::warn!("cannot copy a file's text: {error}")).ok()
    }

    pub(super) fn load(
        &self,
        id: Option<&ObjectId>,
        fingerprint: Fingerprint,
    ) -> io::Result<Option<String>> {
        let Some(id) = id else { return self.store.old_copy(fingerprint) };
        Ok(self.read(id).and_then(|bytes| String::from_utf8(bytes).ok()))
    }

    /// Returns the bytes of a small object.
    pub(super) fn read(&self, id: &ObjectId) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        id.copy_verified(&mut self.objects.as_ref()?.open(id).ok()?, &mut bytes).ok()?;
        Some(bytes)
    }
}
