//! The building blocks from which each format reads its transcripts.

mod decoder;
mod detect;
mod id_map;

pub(super) use decoder::{Decoder, MAX_RECORD_BYTES, ResumableDecoder};
pub(super) use detect::{Fields, SearchDir, TranscriptIds};
pub(super) use id_map::IdMap;
