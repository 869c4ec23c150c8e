//! Reads sessions from OpenCode's SQLite database, in the form that `opencode export` prints.
//!
//! The first line is an export without messages, and each later line is one message. A message is
//! loaded only when it is read, so that finding a project's sessions stays cheap.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use rusqlite::{Connection, OpenFlags, OptionalExtension};

const SQLITE_HEADER: &[u8; 16] = b"SQLite format 3\0";
/// `UNION` drops repeated rows, so this ends even if the parents form a cycle.
const SESSION: &str = "
    WITH RECURSIVE ancestor (id, parent_id) AS (
        SELECT id, parent_id FROM session WHERE id = ?1
        UNION SELECT s.id, s.parent_id FROM session s JOIN ancestor a ON s.id = a.parent_id
    )
    SELECT json_object(
        'info', json_object(
            'id', id,
            'directory', directory,
            'parentID', (SELECT id FROM ancestor WHERE parent_id IS NULL AND id != ?1),
            'time', json_object('created', time_created)),
        'startTime', time_created / 1000.0,
        'messages', json_array())
    FROM session WHERE id = ?1";
const MESSAGE: &str = "
    SELECT json_object('info', json(data), 'parts',
        json((SELECT json_group_array(json(data) ORDER BY id) FROM part WHERE message_id = ?1)))
    FROM message WHERE id = ?1";

pub(super) struct Database(Connection);

impl Database {
    /// Opens the file for reading. Returns `None` if it is not a database of OpenCode.
    pub(super) fn open(path: &Path) -> rusqlite::Result<Option<Self>> {
        let mut header = [0; SQLITE_HEADER.len()];
        // A pipe must not be read here, because it can be read only once.
        let is_read = path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut header)).is_ok();
        if !is_read || header != *SQLITE_HEADER {
            return Ok(None);
        }
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let count =
            "SELECT count(*) FROM sqlite_schema WHERE name IN ('session', 'message', 'part')";
        let tables: u8 = connection.query_row(count, [], |row| row.get(0))?;
        Ok((tables == 3).then_some(Self(connection)))
    }

    pub(super) fn sessions(&self) -> rusqlite::Result<Vec<String>> {
        let mut query = self.0.prepare("SELECT id FROM session ORDER BY time_created, id")?;
        query.query_map([], |row| row.get(0))?.collect()
    }

    /// Returns `None` if there is no such session.
    pub(super) fn read(self, session: &str) -> rusqlite::Result<Option<impl BufRead + use<>>> {
        let first = self.0.query_row(SESSION, [session], |row| row.get(0)).optional()?;
        let Some(first) = first else { return Ok(None) };
        let list =
            "SELECT id FROM message WHERE session_id = ?1 ORDER BY time_created DESC, id DESC";
        let ids = self
            .0
            .prepare(list)?
            .query_map([session], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        Ok(Some(BufReader::new(Lines { database: self, unread: ids, line: to_line(first) })))
    }
}

struct Lines {
    database: Database,
    /// The ids of the remaining messages, with the next one last.
    unread: Vec<String>,
    line: Cursor<String>,
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.fill_buf()?.is_empty()
            && let Some(id) = self.unread.pop()
        {
            let query = self.database.0.prepare_cached(MESSAGE);
            let json = query.and_then(|mut query| query.query_row([id], |row| row.get(0)));
            self.line = to_line(json.map_err(io::Error::other)?);
        }
        self.line.read(buffer)
    }
}

fn to_line(json: String) -> Cursor<String> {
    Cursor::new(json + "\n")
}
