//! Lists the transcript formats, and dispatches to the module of each.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::IgnoredAny;

use crate::agents::decode::{Decoder, Fields, RowKey, SearchDir, TranscriptIds};
use crate::agents::json::Time;
use crate::agents::{atif, claude, codex, gemini, mini_swe, native};

fusebox_core::string_enum! {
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
    /// A record can match several formats, in which case the first one is used.
    const DETECTION_ORDER: [Self; 6] =
        [Self::MiniSweAgent, Self::Atif, Self::Gemini, Self::Codex, Self::Claude, Self::Events];

    pub(super) fn decoder(self) -> Box<dyn Decoder> {
        match self {
            Self::Claude => Box::<claude::TranscriptDecoder>::default(),
            Self::Codex => Box::<codex::RolloutDecoder>::default(),
            Self::Gemini => Box::<gemini::ChatDecoder>::default(),
            Self::MiniSweAgent => Box::new(mini_swe::TrajectoryDecoder),
            Self::Atif => Box::new(atif::TrajectoryDecoder),
            Self::Events => Box::new(native::EventDecoder),
        }
    }

    /// Returns `true` if a client appends to the file while it runs. A crash can damage a line of
    /// such a file, and the user cannot be expected to repair it.
    pub(super) fn is_append_only(self) -> bool {
        matches!(self, Self::Claude | Self::Codex | Self::Gemini)
    }

    /// Returns `None` if the row is read even when it is a copy.
    pub(super) fn row_key(self, json: &[u8]) -> Option<RowKey> {
        match self {
            Self::Claude => claude::row_key(json),
            Self::Codex => codex::row_key(json),
            Self::Gemini | Self::MiniSweAgent | Self::Atif | Self::Events => None,
        }
    }

    /// Returns the directories where the client puts the subagents of the session in `main`.
    pub(super) fn subagent_dirs(self, main: &Path, session: &str) -> Vec<SearchDir> {
        let parent =
            main.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        match self {
            Self::Claude => claude::subagent_dirs(main, parent, session),
            Self::Codex => vec![codex::subagent_dir(parent)],
            Self::Gemini => Vec::from_iter(SearchDir::for_session(parent, session)),
            Self::MiniSweAgent | Self::Atif | Self::Events => Vec::new(),
        }
    }

    /// Returns the transcript's ids if the record is in this format.
    fn detect(self, fields: &Fields, path: &Path) -> Option<TranscriptIds> {
        match self {
            Self::Claude => claude::detect(fields),
            Self::Codex => codex::detect(fields),
            Self::Gemini => gemini::detect(fields, path),
            Self::MiniSweAgent => mini_swe::detect(fields).then(TranscriptIds::default),
            Self::Atif => atif::detect(fields).then(TranscriptIds::default),
            Self::Events => native::detect(fields).then(TranscriptIds::default),
        }
    }
}

/// Returns the directories where the clients may keep transcripts of this project.
pub(super) fn transcript_dirs(home: &Path, project: &Path) -> Vec<PathBuf> {
    let mut dirs = claude::transcript_dirs(home, project);
    dirs.push(codex::sessions_dir(home));
    dirs.extend(gemini::transcript_dirs(home, project));
    dirs
}

/// What the first recognised record says about a transcript.
#[derive(Clone, Debug)]
pub(super) struct Header {
    pub(super) format: Format,
    pub(super) ids: TranscriptIds,
    pub(super) start: Option<Timestamp>,
}

impl Header {
    /// Returns `None` if the record is valid JSON but is not in a known format.
    pub(super) fn detect(json: &[u8], path: &Path) -> serde_json::Result<Option<Self>> {
        if json.trim_ascii_start().first() != Some(&b'{') {
            serde_json::from_slice::<IgnoredAny>(json)?;
            return Ok(None);
        }
        let fields = Fields::parse(json)?;
        let start = ["timestamp", "startTime"].iter().find_map(|key| fields.get::<Time>(key)?.0);
        Ok(Format::DETECTION_ORDER
            .into_iter()
            .find_map(|format| Some(Self { format, ids: format.detect(&fields, path)?, start })))
    }
}
