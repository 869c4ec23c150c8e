//! The building blocks from which each format reads its transcripts.

mod decoder;
mod detect;
mod format;
mod id_map;
mod rows;

pub(super) use decoder::{Decoder, MAX_RECORD_BYTES, ResumableDecoder};
pub(super) use detect::{Fields, Origin, SearchDir, TranscriptIds};
pub(super) use format::Format;
pub(super) use id_map::IdMap;
pub(super) use rows::{RowKey, for_each_row};
