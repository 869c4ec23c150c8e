//! Tells a transcript's format, and whose it is, from one of its first records.

use std::collections::BTreeMap;
use std::path::Path;

use fusebox_core::event::{Event, Kind};
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Decoder;
use crate::agents::json::Time;
use crate::agents::{atif, claude, codex, gemini, mini_swe};

fusebox_core::vocabulary! {
    /// A way of recording a session.
    pub(crate) enum Format {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
        MiniSweAgent = "mini-swe-agent",
        Atif = "atif",
        Events = "events",
    }
}

impl Format {
    pub(super) fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Self::Claude => Box::<claude::Transcript>::default(),
            Self::Codex => Box::<codex::Rollout>::default(),
            Self::Gemini => Box::<gemini::Chat>::default(),
            Self::MiniSweAgent => Box::new(mini_swe::Trajectory),
            Self::Atif => Box::new(atif::Trajectory),
            Self::Events => Box::new(OwnEvents),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Header {
    pub(super) format: Format,
    /// The session that it belongs to. For a subagent's file, that of the main agent.
    pub(super) session: Option<String>,
    /// Set if the whole file is a subagent's.
    pub(super) subagent: Option<String>,
    pub(super) start: Option<Timestamp>,
}

/// A record's fields, still unparsed.
struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl Fields<'_> {
    fn has(&self, keys: &[&str]) -> bool {
        keys.iter().all(|&key| self.0.contains_key(key))
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    fn text(&self, key: &str) -> String {
        self.get(key).unwrap_or_default()
    }
}

impl Header {
    /// `None` for a record that shows nothing.
    pub(super) fn detect(json: &[u8], path: &Path) -> serde_json::Result<Option<Self>> {
        let plain = |format| Self { format, session: None, subagent: None, start: None };
        if json.trim_ascii_start().first() != Some(&b'{') {
            serde_json::from_slice::<IgnoredAny>(json)?;
            return Ok(None);
        }
        let fields = Fields(serde_json::from_slice(json)?);
        let start = ["timestamp", "startTime"].iter().find_map(|key| fields.get::<Time>(key)?.0);

        Ok(
            if fields.text("trajectory_format").starts_with("mini-swe-agent")
                || fields.has(&["info", "messages"])
            {
                Some(plain(Format::MiniSweAgent))
            } else if fields.text("schema_version").starts_with("ATIF") {
                Some(plain(Format::Atif))
            } else if fields.has(&["sessionId", "projectHash"]) {
                // A subagent's chat lies in a folder that is named after the main one's session.
                let folder = path
                    .parent()
                    .and_then(Path::file_name)
                    .map(|name| name.to_string_lossy().into_owned());
                let subagent =
                    fields.get("sessionId").filter(|_| fields.text("kind") == "subagent");
                let session = if subagent.is_some() { folder } else { fields.get("sessionId") };
                Some(Self { format: Format::Gemini, session, subagent, start })
            } else if fields.has(&["payload"])
                && codex::ROW_TYPES.contains(&fields.text("type").as_str())
            {
                let (session, subagent) =
                    codex::identity(&fields.get::<Value>("payload").unwrap_or_default());
                Some(Self { format: Format::Codex, session, subagent, start })
            } else if claude::ROW_TYPES.contains(&fields.text("type").as_str())
                && (fields.has(&["sessionId"]) || fields.has(&["message"]))
            {
                let subagent =
                    fields.get("agentId").filter(|_| fields.get("isSidechain") == Some(true));
                Some(Self {
                    format: Format::Claude,
                    session: fields.get("sessionId"),
                    subagent,
                    start,
                })
            } else {
                Kind::NAMES.contains(&fields.text("kind").as_str()).then(|| plain(Format::Events))
            },
        )
    }
}

/// Our own format: an [`Event`] on each line.
struct OwnEvents;

impl Decoder for OwnEvents {
    fn record(&mut self, json: &[u8], events: &mut Vec<Event>) -> serde_json::Result<()> {
        if Kind::NAMES.contains(&Fields(serde_json::from_slice(json)?).text("kind").as_str()) {
            let mut event: Value = serde_json::from_slice(json)?;
            drop_nulls(&mut event);
            events.push(serde_json::from_value(event)?);
        }
        Ok(())
    }
}

/// Many languages write null for a field that has no value. A tool's input is left as it is.
fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields
            .iter_mut()
            .filter(|(key, _)| *key != "input")
            .for_each(|(_, field)| drop_nulls(field));
    }
}
