//! The one capability: reading files of the workspace that the user has granted.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::PolicySpec;
use super::bindings::workspace::ReadError;

const MAX_FILE_BYTES: usize = 256 << 10;
/// These two hold for one event. Every answer goes into the journal.
const MAX_BYTES: usize = 1 << 20;
const MAX_FILES: usize = 32;
const MAX_PATH_BYTES: usize = 1024;

/// Where the answers for an event come from.
#[derive(Clone, Copy)]
pub enum FileSource<'a> {
    Absent,
    Directory(&'a Path),
    /// What each policy was told when the event was first judged.
    Recorded(&'a BTreeMap<String, FileReads>),
}

/// By path.
pub type FileReads = BTreeMap<String, FileRead>;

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

/// Answers one policy during one event, and the same question always alike.
#[derive(Default)]
pub(super) struct Reader {
    grants: Vec<String>,
    root: Option<PathBuf>,
    recorded: FileReads,
    pub(super) answers: FileReads,
    bytes: usize,
}

impl Reader {
    pub(super) fn new(spec: &PolicySpec, workspace: FileSource) -> Self {
        let reader = Self { grants: spec.grants.workspace.clone(), ..Self::default() };
        match workspace {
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
        if let Some(known) = self.answers.get(path) {
            return known.content();
        }
        if self.answers.len() >= MAX_FILES {
            return Err(ReadError::TooLarge);
        }
        let reading = self.recorded.remove(path).unwrap_or_else(|| self.look(path));
        self.answers.entry(path.to_owned()).or_insert(reading).content()
    }

    fn is_granted(&self, path: &Path) -> bool {
        let text = path.as_os_str().as_encoded_bytes();
        text.len() <= MAX_PATH_BYTES
            && path.components().all(|part| matches!(part, Component::Normal(_)))
            && self.grants.iter().any(|glob| fast_glob::glob_match(glob, text))
    }

    fn look(&mut self, path: &str) -> FileRead {
        let opened = self
            .root
            .as_ref()
            .map(|root| Dir::open_ambient_dir(root, cap_std::ambient_authority()));
        let Some(Ok(root)) = opened else { return FileRead::Unavailable };
        self.look_in(&root, path).unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => FileRead::NotFound,
            // This is how cap-std refuses a link that leads out.
            io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                FileRead::NotGranted
            }
            _ => FileRead::Unavailable,
        })
    }

    fn look_in(&mut self, root: &Dir, path: &str) -> io::Result<FileRead> {
        if !root.metadata(path)?.is_file() {
            return Ok(FileRead::NotAFile);
        }
        // A link may stay inside the workspace, and still lead to a file that is not granted.
        let target = root.canonicalize(path)?;
        if !self.is_granted(&target) {
            return Ok(FileRead::NotGranted);
        }
        // It may have become a pipe since we looked.
        let file = root.open_with(
            target,
            OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed()),
        )?;
        let (limit, mut content) = (MAX_FILE_BYTES.min(MAX_BYTES - self.bytes), Vec::new());
        if file.take(limit as u64 + 1).read_to_end(&mut content)? > limit {
            return Ok(FileRead::TooLarge);
        }
        self.bytes += content.len();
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
            Self::Base64(code) => STANDARD.decode(code).map_err(|_| ReadError::Unavailable),
            Self::NotGranted => Err(ReadError::NotGranted),
            Self::NotFound => Err(ReadError::NotFound),
            Self::NotAFile => Err(ReadError::NotAFile),
            Self::TooLarge => Err(ReadError::TooLarge),
            Self::Unavailable => Err(ReadError::Unavailable),
        }
    }
}
