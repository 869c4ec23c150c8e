//! Lets a policy read the workspace files that the user has granted to it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::bindings::workspace::ReadError;
use super::spec::PolicySpec;

const MAX_FILE_BYTES: usize = 256 << 10;
// The total size and the number of files are limited for each event, because every read is stored
// in the journal.
const MAX_TOTAL_BYTES: usize = 1 << 20;
const MAX_FILES: usize = 32;
const MAX_PATH_BYTES: usize = 1024;

/// The source of the files that policies read during one event.
#[derive(Clone, Copy)]
pub enum FileSource<'a> {
    /// There is no workspace, so every file is unavailable.
    Absent,
    /// The root of a workspace on disk.
    Directory(&'a Path),
    /// What each policy read when the event was first evaluated, by policy name.
    Recorded(&'a BTreeMap<String, FileReads>),
}

/// The results of one policy's reads, by path.
pub type FileReads = BTreeMap<String, FileRead>;

/// The result of reading one file, as it is stored in the journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileRead {
    Text(String),
    Base64(String),
    NotGranted,
    NotFound,
    NotAFile,
    TooLarge,
    Unavailable,
}

/// Reads files for one policy during one event. Repeated reads of a path give the same result.
#[derive(Default)]
pub(super) struct FileReader {
    grants: Vec<String>,
    root: Option<PathBuf>,
    recorded: FileReads,
    pub(super) reads: FileReads,
    total_bytes: usize,
}

impl FileReader {
    pub(super) fn new(spec: &PolicySpec, source: FileSource) -> Self {
        let reader = Self { grants: spec.grants.workspace.clone(), ..Self::default() };
        match source {
            FileSource::Absent => reader,
            FileSource::Directory(root) => Self { root: Some(root.to_owned()), ..reader },
            FileSource::Recorded(all) => {
                Self { recorded: all.get(&spec.name).cloned().unwrap_or_default(), ..reader }
            }
        }
    }

    pub(super) fn read(&mut self, path: &str) -> Result<Vec<u8>, ReadError> {
        let path = path.trim_start_matches("./");
        if !self.is_granted(Path::new(path)) {
            return Err(ReadError::NotGranted);
        }
        if let Some(earlier) = self.reads.get(path) {
            return earlier.content();
        }
        if self.reads.len() >= MAX_FILES {
            return Err(ReadError::TooLarge);
        }
        let read = self.recorded.remove(path).unwrap_or_else(|| self.read_from_disk(path));
        self.reads.entry(path.to_owned()).or_insert(read).content()
    }

    fn is_granted(&self, path: &Path) -> bool {
        let text = path.as_os_str().as_encoded_bytes();
        text.len() <= MAX_PATH_BYTES
            && path.components().all(|part| matches!(part, Component::Normal(_)))
            && self.grants.iter().any(|glob| fast_glob::glob_match(glob, text))
    }

    fn read_from_disk(&mut self, path: &str) -> FileRead {
        let Some(root) = &self.root else { return FileRead::Unavailable };
        let root = match Dir::open_ambient_dir(root, cap_std::ambient_authority()) {
            Ok(root) => root,
            Err(error) => {
                tracing::warn!("cannot open the workspace {}: {error}", root.display());
                return FileRead::Unavailable;
            }
        };
        self.read_from_dir(&root, path).unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => FileRead::NotFound,
            // cap-std returns this error for a symbolic link that leaves the workspace.
            io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                FileRead::NotGranted
            }
            _ => {
                tracing::debug!("cannot read {path} for a policy: {error}");
                FileRead::Unavailable
            }
        })
    }

    fn read_from_dir(&mut self, root: &Dir, path: &str) -> io::Result<FileRead> {
        if !root.metadata(path)?.is_file() {
            return Ok(FileRead::NotAFile);
        }
        // A symbolic link can stay inside the workspace and still point to a file that is not
        // granted.
        let target = root.canonicalize(path)?;
        if !self.is_granted(&target) {
            return Ok(FileRead::NotGranted);
        }
        // Do not block if the file has been replaced with a pipe since the check above.
        let file = root.open_with(
            target,
            OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()),
        )?;
        let (limit, mut content) =
            (MAX_FILE_BYTES.min(MAX_TOTAL_BYTES - self.total_bytes), Vec::new());
        if file.take(limit as u64 + 1).read_to_end(&mut content)? > limit {
            return Ok(FileRead::TooLarge);
        }
        self.total_bytes += content.len();
        Ok(match String::from_utf8(content) {
            Ok(mut text) => {
                crate::facts::redact(&mut text);
                FileRead::Text(text)
            }
            Err(binary) => FileRead::Base64(STANDARD.encode(binary.as_bytes())),
        })
    }
}

impl FileRead {
    fn content(&self) -> Result<Vec<u8>, ReadError> {
        match self {
            Self::Text(text) => Ok(text.clone().into_bytes()),
            Self::Base64(encoded) => STANDARD.decode(encoded).map_err(|_| ReadError::Unavailable),
            Self::NotGranted => Err(ReadError::NotGranted),
            Self::NotFound => Err(ReadError::NotFound),
            Self::NotAFile => Err(ReadError::NotAFile),
            Self::TooLarge => Err(ReadError::TooLarge),
            Self::Unavailable => Err(ReadError::Unavailable),
        }
    }
}
