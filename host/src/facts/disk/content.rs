//! What a file holds, and how two versions of it differ.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cap_std::fs::Dir;
use similar::TextDiff;

use crate::event::{Edit, Fingerprint};
use crate::facts::credentials;
use crate::files::private_folder;

/// A larger file is known by its start and its size.
const MAX_TEXT_BYTES: u64 = 2 << 20;
/// Enough for a policy to see the statement or the test that a changed line is in.
const CONTEXT_LINES: usize = 4;
const MAX_DIFF_TIME: Duration = Duration::from_millis(200);

pub(super) struct Content {
    pub(super) fingerprint: Fingerprint,
    /// With its credentials replaced, unless it is large or isn't text.
    pub(super) text: Option<String>,
}

impl Content {
    /// A symlink holds its target, as it does for git. `None` if there is no such file.
    pub(super) fn read(root: &Dir, path: &str) -> Option<Self> {
        let metadata = root.symlink_metadata(path).ok().filter(|metadata| !metadata.is_dir())?;
        let read = || {
            if metadata.is_symlink() {
                return Self::from_reader(
                    &mut root.read_link_contents(path).ok()?.as_os_str().as_encoded_bytes(),
                )
                .ok();
            }
            // Opening a pipe would block.
            let mut start = Vec::new();
            metadata
                .is_file()
                .then(|| root.open(path))?
                .ok()?
                .take(MAX_TEXT_BYTES + 1)
                .read_to_end(&mut start)
                .ok()?;
            Some(Self::new(start, metadata.len()))
        };
        Some(read().unwrap_or(Self { fingerprint: Fingerprint::default(), text: None }))
    }

    pub(super) fn from_reader(reader: &mut impl Read) -> io::Result<Self> {
        let mut start = Vec::new();
        let size = reader.take(MAX_TEXT_BYTES + 1).read_to_end(&mut start)? as u64
            + io::copy(reader, &mut io::sink())?;
        Ok(Self::new(start, size))
    }

    fn new(mut start: Vec<u8>, size: u64) -> Self {
        if size > MAX_TEXT_BYTES {
            start.extend(size.to_le_bytes());
            return Self { fingerprint: Fingerprint::of(start), text: None };
        }
        if memchr::memchr(0, &start).is_some() {
            return Self { fingerprint: Fingerprint::of(start), text: None };
        }
        // Git may change line endings between a commit and the disk.
        let mut text = String::from_utf8_lossy(&start).replace("\r\n", "\n");
        let fingerprint = Fingerprint::of(&text);
        credentials::redact(&mut text);
        Self { fingerprint, text: Some(text) }
    }
}

/// The changed lines, with some context.
pub(super) fn hunks(before: &str, after: &str) -> Vec<Edit> {
    let diff = TextDiff::configure().timeout(MAX_DIFF_TIME).diff_lines(before, after);
    let hunk = |group: &Vec<similar::DiffOp>| {
        let before: String = group
            .iter()
            .flat_map(similar::DiffOp::old_range)
            .filter_map(|line| diff.old_slice(line))
            .collect();
        let after: String = group
            .iter()
            .flat_map(similar::DiffOp::new_range)
            .filter_map(|line| diff.new_slice(line))
            .collect();
        Edit::replace(before, after)
    };
    diff.grouped_ops(CONTEXT_LINES).iter().map(hunk).collect()
}

/// Copies of what files held before the session changed them, by fingerprint.
pub(super) struct Texts(PathBuf);

impl Texts {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub(super) fn keep(&self, content: &Content) -> io::Result<()> {
        content.text.as_ref().map_or(Ok(()), |text| {
            write_private(&self.0.join(content.fingerprint.to_string()), text.as_bytes())
        })
    }

    pub(super) fn get(&self, fingerprint: Fingerprint) -> Option<String> {
        fs::read_to_string(self.0.join(fingerprint.to_string())).ok()
    }
}

/// Under another name first, so that a crash leaves no part of a file where a whole one was.
pub(super) fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().into_iter().try_for_each(private_folder)?;
    let draft = path.with_extension("draft");
    File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&draft)?
        .write_all(bytes)?;
    fs::rename(draft, path)
}
