//! Fusebox's own transcript format, which has one [`Event`] on each line.

use std::path::Path;

use fusebox_core::event::{Event, Kind};
use serde_json::Value;

use super::decode::{Decoder, Fields, Format, TranscriptIds};

pub(super) struct Events;

impl Format for Events {
    fn name(&self) -> &'static str {
        "events"
    }

    fn detect(&self, fields: &Fields, _: &Path) -> Option<TranscriptIds> {
        is_event(fields).then(TranscriptIds::default)
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(EventDecoder)
    }
}

fn is_event(fields: &Fields) -> bool {
    Kind::NAMES.contains(&fields.text("kind").as_str())
}

struct EventDecoder;

impl Decoder for EventDecoder {
    fn decode(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        if is_event(&Fields::parse(json)?) {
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
