//! Reads the end of a transcript that a client is still writing, at a cost that doesn't grow with it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use fusebox_core::event::{Event, Fingerprint};
use serde::{Deserialize, Serialize};

use crate::agents::transcript::{Decoder, MAX_RECORD_BYTES};
use crate::agents::{claude, json};

/// How far back to look for a row, nearest first.
const LOOK_BACK: [u64; 2] = [32 << 10, 4 << 20];

/// How far each of a session's transcripts has been read.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Cursors(BTreeMap<Fingerprint, Cursor>);

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    offset: u64,
    decoder: claude::Transcript,
}

impl Cursors {
    pub(in crate::agents) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The events of the whole lines that are new, and that `matters` picks.
    pub(in crate::agents) fn read_on(
        &mut self,
        path: &Path,
        matters: impl Fn(&[u8]) -> bool,
    ) -> io::Result<Vec<Event>> {
        let cursor =
            self.0.entry(Fingerprint::of(path.as_os_str().as_encoded_bytes())).or_default();
        let mut events = Vec::new();
        let Some(size) = size_of(path)? else { return Ok(events) };
        if size <= cursor.offset {
            // What a file holds after shrinking has been counted, and must not be again.
            cursor.offset = size;
            return Ok(events);
        }
        let mut input = BufReader::new(open_at(path, cursor.offset)?.take(size - cursor.offset));
        let mut line = Vec::new();
        while input.by_ref().take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut line)?
            == MAX_RECORD_BYTES
            || line.ends_with(b"\n")
        {
            cursor.offset += line.len() as u64;
            if matters(&line) {
                json::tidy(&mut line);
                // The transcript is the client's, and one row that we can't read is no reason to stop it.
                cursor.decoder.record(&line, &mut events).ok();
            }
            line.clear();
        }
        cursor.decoder.pause(&mut events);
        Ok(events)
    }
}

/// The last row near the end of a file that holds `needle`, and that `read` makes something of.
pub(in crate::agents) fn last_row_with<T>(
    path: &Path,
    needle: &str,
    read: impl Fn(&[u8]) -> Option<T>,
) -> Option<T> {
    let size = size_of(path).ok()??;
    let finder = memchr::memmem::Finder::new(needle);
    LOOK_BACK.iter().find_map(|&distance| {
        let mut end = Vec::new();
        open_at(path, size.saturating_sub(distance))
            .ok()?
            .take(distance)
            .read_to_end(&mut end)
            .ok()?;
        end.rsplit(|&byte| byte == b'\n').filter(|row| finder.find(row).is_some()).find_map(&read)
    })
}

/// `None` if there is no such file yet, or it is something that could block.
fn size_of(path: &Path) -> io::Result<Option<u64>> {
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
