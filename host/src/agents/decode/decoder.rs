//! The traits that turn the records of a transcript into events.

use fusebox_core::event::Event;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The size limit for one record, which is a line or an entire JSON document.
pub(in crate::agents) const MAX_RECORD_BYTES: usize = 256 << 20;

/// Turns the records of one format into events.
pub(in crate::agents) trait Decoder {
    /// Decodes one record, and appends the events that are now complete.
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()>;

    /// Notes that a record was left out, because it is a copy of one in another file.
    fn skip_copy(&mut self) {}

    /// Appends the events that were buffered in case a later record added to them.
    fn finish(&mut self, _events: &mut Vec<Event>) {}
}

/// A decoder that one hook stores in the journal, so that the next hook can continue with it.
pub(in crate::agents) trait ResumableDecoder:
    Decoder + Default + Serialize + DeserializeOwned
{
    /// Appends the buffered events, and keeps only the state that the next few rows may need.
    fn pause(&mut self, events: &mut Vec<Event>);
}
