//! The files that a session keeps outside the workspace.
//!
//! Each file consists of [`MAGIC`], a version byte, a checksum of the body, and the body in
//! postcard format. Postcard does not describe its own layout, so any change to a stored type needs
//! a new [`VERSION`] and a migration. Fusebox 0.1.0 wrote only the body.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::lookup::failure;
use crate::event::Fingerprint;
use crate::files::create_private_dir;

/// No file without a header starts like this, because the NUL byte would be part of a path.
const MAGIC: &[u8] = b"fusebox\0";
const VERSION: u8 = 2;

/// A value that is stored in a numbered file.
pub(super) trait Stored: Serialize + DeserializeOwned {
    /// The start of the file's name.
    const NAME: &str;

    /// Decodes a file that has no header, as Fusebox 0.1.0 wrote it.
    fn migrate(body: &[u8]) -> Option<Self>;
}

/// The number of the file that holds a value. Each save writes a new file.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct FileNumber {
    /// Zero if the value has never been saved.
    latest: u64,
    /// The number that the journal holds, if the value has been saved since it was read from there.
    /// That file must be kept, because the caller may fail before it commits the new number.
    #[serde(skip)]
    committed: Option<u64>,
}

impl FileNumber {
    pub(super) fn mark_committed(&mut self) {
        self.committed = None;
    }

    pub(super) fn is_saved(self) -> bool {
        self.latest != 0
    }
}

/// The session's own directory. A store without a directory is empty, and rejects writes.
#[derive(Clone)]
pub(super) struct Store {
    directory: Option<PathBuf>,
}

impl Store {
    pub(super) fn new(directory: Option<&Path>) -> Self {
        Self { directory: directory.map(Path::to_owned) }
    }

    /// Returns `None` if the file is missing, damaged or from a newer version.
    pub(super) fn load<T: Stored>(&self, number: FileNumber) -> io::Result<Option<T>> {
        let Some(directory) = self.directory.as_deref().filter(|_| number.is_saved()) else {
            return Ok(None);
        };
        let bytes = read(&numbered::<T>(directory, number.latest))?;
        Ok(bytes.and_then(|bytes| decode(&bytes)))
    }

    /// Writes the next file, advances `number`, and removes the files that nothing refers to.
    pub(super) fn save<T: Stored>(&self, number: &mut FileNumber, value: &T) -> io::Result<()> {
        let directory = self.directory.as_deref().ok_or_else(no_store)?;
        write(&numbered::<T>(directory, number.latest + 1), value)?;
        let committed = *number.committed.get_or_insert(number.latest);
        number.latest += 1;
        for obsolete in (1..committed).rev() {
            // A file that stays behind only takes up space.
            if fs::remove_file(numbered::<T>(directory, obsolete)).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Returns a copy of a file's text that Fusebox 0.1.0 made, if there is an intact one.
    pub(super) fn old_copy(&self, fingerprint: Fingerprint) -> io::Result<Option<String>> {
        let Some(directory) = &self.directory else { return Ok(None) };
        let bytes = read(&directory.join("texts").join(fingerprint.to_string()))?;
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        Ok(text.filter(|text| Fingerprint::of(text) == fingerprint))
    }
}

/// Decodes a postcard value that must use all of `body`.
pub(super) fn decode_body<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(body).ok()?;
    rest.is_empty().then_some(value)
}

fn numbered<T: Stored>(directory: &Path, number: u64) -> PathBuf {
    directory.join(format!("{}-{number}", T::NAME))
}

fn no_store() -> io::Error {
    io::Error::other(
        "cannot record the workspace, because the session has no directory for its files",
    )
}

fn decode<T: Stored>(file: &[u8]) -> Option<T> {
    let Some(rest) = file.strip_prefix(MAGIC) else { return T::migrate(file) };
    let (sum, body) = rest.strip_prefix(&[VERSION])?.split_first_chunk()?;
    (*sum == checksum(body)).then(|| decode_body(body))?
}

fn checksum(body: &[u8]) -> [u8; 8] {
    Fingerprint::of(body).0.to_le_bytes()
}

fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failure("read", path, &error)),
    }
}

/// Writes under a temporary name and then renames, so that a crash leaves no partial file.
fn write(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let write = || {
        let body = postcard::to_stdvec(value).map_err(io::Error::other)?;
        path.parent().into_iter().try_for_each(create_private_dir)?;
        let temporary = path.with_extension("draft");
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&temporary)?;
        file.write_all(&[MAGIC, &[VERSION], &checksum(&body)].concat())?;
        file.write_all(&body)?;
        fs::rename(temporary, path)
    };
    write().map_err(|error| failure("write", path, &error))
}
