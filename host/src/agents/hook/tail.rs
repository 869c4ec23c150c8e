//! Reads the end of a transcript that is still being written, at a cost independent of its size.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use fusebox_core::event::{Event, Fingerprint};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::agents::decode::{MAX_RECORD_BYTES, ResumableDecoder};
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

impl Cursors {
    pub(in crate::agents) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Decodes the complete lines that were added since the last call and pass `is_relevant`.
    pub(in crate::agents) fn read_new_events<D: ResumableDecoder>(
        &mut self,
        path: &Path,
        is_relevant: impl Fn(&[u8]) -> bool,
    ) -> io::Result<Vec<Event>> {
        let cursor = match self.0.entry(Fingerprint::of(path.as_os_str().as_encoded_bytes())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Cursor { offset: 0, decoder: to_raw_value(&D::default())? })
            }
        };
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
                if let Err(error) = decoder.decode(&line, &mut events) {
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
    let log = |error: &io::Error| tracing::warn!("cannot read {}: {error}", path.display());
    let size = file_size(path).inspect_err(log).ok()??;
    let finder = memchr::memmem::Finder::new(needle);
    SEARCH_DISTANCES.iter().find_map(|&distance| {
        let mut end = Vec::new();
        open_at(path, size.saturating_sub(distance))
            .and_then(|file| file.take(distance).read_to_end(&mut end))
            .inspect_err(log)
            .ok()?;
        end.rsplit(|&byte| byte == b'\n').filter(|row| finder.find(row).is_some()).find_map(&parse)
    })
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
