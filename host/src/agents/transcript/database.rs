//! Presents each session in a client's database as a file, with the path `DATABASE/SESSION`.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use super::error::ReadError;
use super::format::formats;

/// Returns the path of each session, or `None` if the file is not a database.
pub(super) fn sessions(file: &Path) -> Option<Vec<Result<PathBuf, ReadError>>> {
    Some(match formats().find_map(|format| format.list_database(file))? {
        Ok(names) => names.iter().map(|name| Ok(file.join(name))).collect(),
        Err(error) => vec![Err(ReadError::new(file, error))],
    })
}

pub(super) fn is_session(path: &Path) -> bool {
    path.parent().is_some_and(Path::is_file)
}

/// Returns the records of a session, or `None` if the path is not in a database.
pub(super) fn open(path: &Path) -> Option<io::Result<Box<dyn BufRead>>> {
    let (file, session) =
        (path.parent().filter(|_| is_session(path))?, path.file_name()?.to_str()?);
    formats().find_map(|format| format.read_database(file, session))
}
