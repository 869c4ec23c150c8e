//! Reads the content of a file.

use std::io::{self, Read};

use cap_std::fs::{Dir, Metadata, MetadataExt};

use super::lookup::Lookup;
use super::names;
use crate::event::Fingerprint;
use crate::facts::credentials;

/// Policies do not get the text of a larger file.
pub(super) const MAX_TEXT_BYTES: usize = 2 << 20;
/// A larger file is not read. Any change to its metadata counts as a change to its content.
const MAX_HASHED_BYTES: u64 = 32 << 20;

pub(super) struct Content {
    pub(super) fingerprint: Fingerprint,
    /// The text with its credentials masked. `None` if the file is large, binary or was not read.
    pub(super) text: Option<String>,
    pub(super) is_unreadable: bool,
}

impl Content {
    /// The earlier content of a file, when all that is known is that the file existed. It differs
    /// from the content of every file on disk.
    pub(super) const UNKNOWN: Self = Self::without_text(Fingerprint(0));

    /// Returns `None` if there is no such file. As in git, the content of a symlink is its target.
    pub(super) fn read(root: &Dir, path: &str) -> io::Result<Option<Self>> {
        Self::read_if(root, path, |_| true)
    }

    /// Like [`Content::read`], but uses only the metadata unless `should_read` returns true.
    pub(super) fn read_if(
        root: &Dir,
        path: &str,
        should_read: impl FnOnce(&Metadata) -> bool,
    ) -> io::Result<Option<Self>> {
        let unreadable =
            |fingerprint| Self { is_unreadable: true, ..Self::without_text(fingerprint) };
        let file = names::decode(path);
        let metadata = match Lookup::from_result(root.symlink_metadata(&file), path)? {
            Lookup::Found(metadata) if !metadata.is_dir() => metadata,
            Lookup::Found(_) | Lookup::Absent => return Ok(None),
            Lookup::Unreadable => return Ok(Some(unreadable(Fingerprint::of("\0unreadable")))),
        };
        // Opening a pipe would block.
        let has_content = metadata.is_file() || metadata.is_symlink();
        if !has_content || metadata.len() > MAX_HASHED_BYTES || !should_read(&metadata) {
            return Ok(Some(Self::without_text(metadata_fingerprint(&metadata))));
        }
        let bytes = if metadata.is_symlink() {
            root.read_link_contents(&file)
                .map(|target| target.into_os_string().into_encoded_bytes())
        } else {
            root.open(&file).and_then(read_bounded)
        };
        Ok(match Lookup::from_result(bytes, path)? {
            Lookup::Found(bytes) => Some(Self::new(&bytes)),
            Lookup::Absent => None,
            Lookup::Unreadable => Some(unreadable(metadata_fingerprint(&metadata))),
        })
    }

    /// Reads a git blob of `size` bytes.
    pub(super) fn from_blob(blob: impl Read, size: u64) -> io::Result<Self> {
        if size > MAX_HASHED_BYTES {
            return Ok(Self::UNKNOWN);
        }
        read_bounded(blob).map(|bytes| Self::new(&bytes))
    }

    pub(super) fn new(bytes: &[u8]) -> Self {
        if bytes.len() > MAX_TEXT_BYTES || memchr::memchr(0, bytes).is_some() {
            return Self::without_text(Fingerprint::of(bytes));
        }
        let bytes = with_unix_line_endings(bytes);
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        credentials::redact(&mut text);
        Self { fingerprint: Fingerprint::of(bytes), text: Some(text), is_unreadable: false }
    }

    const fn without_text(fingerprint: Fingerprint) -> Self {
        Self { fingerprint, text: None, is_unreadable: false }
    }
}

/// Hashes the times, size and inode of a file.
pub(super) fn metadata_fingerprint(metadata: &Metadata) -> Fingerprint {
    let fields = [
        metadata.ctime(),
        metadata.ctime_nsec(),
        metadata.mtime_nsec(),
        metadata.size().cast_signed(),
        metadata.ino().cast_signed(),
    ];
    Fingerprint::of(fields.map(i64::to_le_bytes).as_flattened())
}

/// The bound protects against a file that grows while it is read.
fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_HASHED_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Git may convert line endings between a commit and the disk, so they must not count as a change.
fn with_unix_line_endings(bytes: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(bytes.len());
    let mut start = 0;
    for end in memchr::memmem::find_iter(bytes, b"\r\n").chain([bytes.len()]) {
        converted.extend_from_slice(bytes.get(start..end).unwrap_or_default());
        start = end + 1;
    }
    converted
}
