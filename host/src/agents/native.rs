//! Fusebox's own transcript format, which has one [`Event`] on each line.

use fusebox_core::event::{Event, Kind};
use serde_json::Value;

use super::decode::{Decoder, Fields};

/// Returns `true` if the record is a Fusebox event.
pub(super) fn detect(fields: &Fields) -> bool {
    Kind::NAMES.contains(&fields.text("kind").as_str())
}

pub(super) struct EventDecoder;

impl Decoder for EventDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        if detect(&Fields::parse(json)?) {
            let mut event: Value = serde_json::from_slice(json)?;
            drop_nulls(&mut event);
            events.push(serde_json::from_value(event)?);
        }
        Ok(())
    }
}

/// Removes null fields, which many languages write for a missing value. A tool's input is not
/// changed.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields
            .iter_mut()
            .filter(|(key, _)| *key != "input")
            .for_each(|(_, field)| drop_nulls(field));
    }
}
