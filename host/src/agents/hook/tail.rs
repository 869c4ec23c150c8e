//! Reads the end of a transcript that is still being written, at a cost independent of its size.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use fusebox_core::event::{Event, Fingerprint};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::agents::decode::{MAX_RECORD_BYTES, ResumableDecoder, for_each_row};
use crate::agents::json;

/// The numbers of bytes at the end of a file that are searched for a row, in the order tried.
const SEARCH_DISTANCES: [u64; 2] = [32 << 10, 4 << 20];

/// How far each of a session's transcripts has been read.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Cursors(BTreeMap<Fingerprint, Cursor>);

/// The names in JSON are part of the journal's format.
#[derive(Serialize, Deserialize)]
struct Cursor {
    offset: u64,
    /// The state of a [`ResumableDecoder`], whose type only the agent's module knows.
    decoder: Box<RawValue>,
}

/// A transcript that is still being written.
#[derive(Clone, Copy)]
pub(in crate::agents) struct Transcript<'a> {
    pub(in crate::agents) path: &'a Path,
    /// A name that is unique in the session, and that stays the same if the client moves the file.
    pub(in crate::agents) name: &'a str,
}

impl Transcript<'_> {
    fn key(self) -> Fingerprint {
        Fingerprint::of(self.name)
    }

    /// Version 0.1.0 stored a cursor under its file's full path.
    fn old_key(self) -> Fingerprint {
        Fingerprint::of(self.path.as_os_str().as_encoded_bytes())
    }
}

impl Cursors {
    pub(in crate::agents) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns `true` if nothing has been read from this transcript.
    pub(in crate::agents) fn is_unread(&self, transcript: Transcript) -> bool {
        let cursor = self.0.get(&transcript.key()).or_else(|| self.0.get(&transcript.old_key()));
        cursor.is_none_or(|cursor| cursor.offset == 0)
    }

    /// Returns the state in which the last read left a transcript's decoder.
    pub(in crate::agents) fn decoder<D: ResumableDecoder>(
        &self,
        name: &str,
    ) -> serde_json::Result<D> {
        let cursor = self.0.get(&Fingerprint::of(name));
        cursor.map_or_else(|| Ok(D::default()), |cursor| serde_json::from_str(cursor.decoder.get()))
    }

    /// Decodes the complete rows that were added since the last call and pass `is_relevant`.
    pub(in crate::agents) fn read_new_events<D: ResumableDecoder>(
        &mut self,
        transcript: Transcript,
        mut is_relevant: impl FnMut(&[u8]) -> bool,
    ) -> io::Result<Vec<Event>> {
        let initial = match self.0.remove(&transcript.old_key()) {
            Some(cursor) => cursor,
            None => Cursor { offset: 0, decoder: to_raw_value(&D::default())? },
        };
        let (path, cursor) = (transcript.path, self.0.entry(transcript.key()).or_insert(initial));
        let mut events = Vec::new();
        let Some(size) = file_size(path)? else { return Ok(events) };
        if size <= cursor.offset {
            // If the file has shrunk, its remaining content has already been counted.
            cursor.offset = size;
            return Ok(events);
        }
        let mut decoder: D = serde_json::from_str(cursor.decoder.get())?;
        let mut input = BufReader::new(open_at(path, cursor.offset)?.take(size - cursor.offset));
        let mut line = Vec::new();
        while input.by_ref().take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut line)?
            == MAX_RECORD_BYTES
            || line.ends_with(b"\n")
        {
            cursor.offset += line.len() as u64;
            if is_relevant(&line) {
                json::sanitize(&mut line);
                // One unreadable row in the client's own file must not stop the agent.
                if let Err(error) = for_each_row(&line, |row| decoder.decode(row, &mut events)) {
                    // The error's message can quote the row, so only its category is logged.
                    let (path, category) = (path.display(), error.classify());
                    tracing::warn!(%path, end = cursor.offset, ?category, "skipped a row");
                }
            }
            line.clear();
        }
        decoder.pause(&mut events);
        cursor.decoder = to_raw_value(&decoder)?;
        Ok(events)
    }
}

/// Parses the last row near the end of a file that contains `needle` and that `parse` accepts.
pub(in crate::agents) fn find_last_row<T>(
    path: &Path,
    needle: &str,
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Option<T> {
    let finder = memchr::memmem::Finder::new(needle);
    SEARCH_DISTANCES.iter().find_map(|&distance| {
        let end = read_tail(path, distance)?;
        end.rsplit(|&byte| byte == b'\n').filter(|row| finder.find(row).is_some()).find_map(&parse)
    })
}

/// Reads up to `length` bytes from the end of a regular file.
pub(in crate::agents) fn read_tail(path: &Path, length: u64) -> Option<Vec<u8>> {
    let read = || {
        let (Some(size), mut end) = (file_size(path)?, Vec::new()) else { return Ok(None) };
        open_at(path, size.saturating_sub(length))?.take(length).read_to_end(&mut end)?;
        Ok(Some(end))
    };
    let log = |error: &io::Error| tracing::warn!("cannot read {}: {error}", path.display());
    read().inspect_err(log).ok()?
}

/// Returns `None` if the file does not exist yet, or is a special file that could block a read.
fn file_size(path: &Path) -> io::Result<Option<u64>> {
    match fs::metadata(path) {
        Ok(metadata) => Ok(metadata.is_file().then_some(metadata.len())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn open_at(path: &Path, offset: u64) -> io::Result<File> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    Ok(file)
}
