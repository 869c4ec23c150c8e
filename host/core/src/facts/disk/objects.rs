//! The store of file contents, which are compressed and named by their SHA-256.
//!
//! Each session holds a hard link to every object that it needs, and a shared directory holds one
//! more so that sessions can find each other's objects. The link count therefore says whether an
//! object is in use, and no session can remove what another one needs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::event::Fingerprint;
use crate::files::create_private_dir;

/// The fastest level of zstd. A hook waits for the compression.
const COMPRESSION_LEVEL: i32 = 1;
/// Sizes are rounded up to this, because even a small file takes up a block.
const BLOCK_BYTES: u64 = 4096;

pub(super) const LFS_POINTER_START: &str = "version https://git-lfs.github.com/spec/";

/// Where the checkpoints of one session in one worktree are stored.
#[derive(Clone, Debug)]
pub struct Location {
    /// The directory that all sessions share.
    root: PathBuf,
    name: String,
}

impl Location {
    /// `name` identifies the session among those that share `root`, and has no `.` in it.
    pub fn new(root: PathBuf, name: impl Into<String>) -> Self {
        Self { root, name: name.into() }
    }

    /// Returns the location for another worktree that the same session works in.
    pub fn in_worktree(&self, worktree: &str) -> Self {
        Self::new(self.root.clone(), format!("{}.{}", self.name, Fingerprint::of(worktree)))
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn directory(&self) -> PathBuf {
        self.root.join("sessions").join(&self.name)
    }

    /// Returns every location under the same root.
    pub(super) fn all(&self) -> io::Result<Vec<Self>> {
        let names = file_names(&self.root.join("sessions"))?;
        Ok(names.into_iter().map(|name| Self::new(self.root.clone(), name)).collect())
    }

    pub(super) fn is_same_session(&self, other: &Self) -> bool {
        self.name.split('.').next() == other.name.split('.').next()
    }
}

/// The SHA-256 of a file's content, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct ObjectId(String);

impl ObjectId {
    /// Copies `source` to `target`, and returns the id of what was copied.
    pub(super) fn of_copy(source: &mut dyn Read, target: &mut dyn Write) -> io::Result<Self> {
        let mut writer = HashingWriter { target, hasher: Sha256::new() };
        io::copy(source, &mut writer)?;
        Ok(Self(hex::encode(writer.hasher.finalize())))
    }

    /// Copies `source` to `target`, and fails at the end if it was not this object.
    pub(super) fn copy_verified(
        &self,
        source: &mut dyn Read,
        target: &mut dyn Write,
    ) -> io::Result<()> {
        if Self::of_copy(source, target)? == *self {
            return Ok(());
        }
        Err(io::Error::new(ErrorKind::InvalidData, "the saved copy is damaged"))
    }

    /// Returns the id and the size of the content that a Git LFS pointer refers to.
    pub(super) fn from_lfs_pointer(pointer: &[u8]) -> Option<(Self, u64)> {
        let pointer = str::from_utf8(pointer).ok()?.strip_prefix(LFS_POINTER_START)?;
        let field = |name| pointer.lines().find_map(|line| line.strip_prefix(name));
        let id =
            field("oid sha256:").filter(|id| id.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
        Some((Self(id.to_owned()), field("size ")?.parse().ok()?))
    }
}

struct HashingWriter<'a> {
    target: &'a mut dyn Write,
    hasher: Sha256,
}

impl Write for HashingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        self.target.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.target.flush()
    }
}

/// One session's view of the store.
#[derive(Clone)]
pub(super) struct Objects {
    pub(super) location: Location,
    own: PathBuf,
    shared: PathBuf,
    max_bytes: u64,
}

impl Objects {
    /// Nothing is added that would make the whole store larger than `max_bytes`.
    pub(super) fn new(location: Location, max_bytes: u64) -> Self {
        let (own, shared) = (location.directory().join("objects"), location.root.join("objects"));
        Self { location, own, shared, max_bytes }
    }

    /// Stores at most `size` bytes of `source`. If the store is full, the error is
    /// [`ErrorKind::QuotaExceeded`].
    pub(super) fn insert(&self, mut source: impl Read + Seek, size: u64) -> io::Result<ObjectId> {
        let id = ObjectId::of_copy(&mut source.by_ref().take(size), &mut io::sink())?;
        if self.contains(&id) {
            return Ok(id);
        }
        create_private_dir(&self.own)?;
        if self.link_shared(&id)? {
            return Ok(id);
        }
        source.rewind()?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.own)?;
        let mut encoder = zstd::Encoder::new(draft.as_file_mut(), COMPRESSION_LEVEL)?;
        // The file may have changed since it was hashed.
        let id = ObjectId::of_copy(&mut source.take(size), &mut encoder)?;
        let stored = disk_usage(&encoder.finish()?.metadata()?);
        self.update_size(|size| Some(size + stored).filter(|&size| size <= self.max_bytes))?;

        create_private_dir(&self.shared)?;
        match fs::hard_link(draft.path(), self.shared.join(&id.0)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => draft.persist(self.own.join(&id.0))?,
        };
        Ok(id)
    }

    /// Returns the size of an object on disk, or `None` if this session does not have it.
    pub(super) fn size_of(&self, id: &ObjectId) -> Option<u64> {
        // A power failure can leave an empty file.
        let metadata = fs::metadata(self.own.join(&id.0)).ok().filter(|file| file.len() > 0)?;
        Some(disk_usage(&metadata))
    }

    pub(super) fn contains(&self, id: &ObjectId) -> bool {
        self.size_of(id).is_some()
    }

    /// Returns an object's content without verifying it.
    pub(super) fn open(&self, id: &ObjectId) -> io::Result<impl Read + use<>> {
        zstd::Decoder::new(File::open(self.own.join(&id.0))?)
    }

    /// Removes this session's objects, apart from those in `kept`.
    pub(super) fn retain(&self, kept: &BTreeSet<&ObjectId>) -> io::Result<()> {
        let mut freed = 0;
        for id in file_names(&self.own)?.into_iter().map(ObjectId).filter(|id| !kept.contains(id)) {
            remove_if_present(&self.own.join(&id.0))?;
            let shared = self.shared.join(&id.0);
            if let Some(unused) = fs::metadata(&shared).ok().filter(|file| file.nlink() == 1) {
                remove_if_present(&shared)?;
                freed += disk_usage(&unused);
            }
        }
        if freed > 0 {
            self.update_size(|size| Some(size.saturating_sub(freed)))?;
        }
        Ok(())
    }

    /// Removes the objects that no session holds, and corrects the recorded size of the store.
    pub(super) fn remove_unused(&self) -> io::Result<()> {
        let mut size = 0;
        for path in file_names(&self.shared)?.iter().map(|name| self.shared.join(name)) {
            match fs::metadata(&path) {
                Ok(object) if object.nlink() > 1 => size += disk_usage(&object),
                _ => remove_if_present(&path)?,
            }
        }
        self.update_size(|_| Some(size))
    }

    pub(super) fn has_room_for(&self, bytes: u64) -> bool {
        self.update_size(|size| (size.saturating_add(bytes) <= self.max_bytes).then_some(size))
            .is_ok()
    }

    /// Takes over another session's copy of an object, and returns whether there was an intact one.
    fn link_shared(&self, id: &ObjectId) -> io::Result<bool> {
        let (own, shared) = (self.own.join(&id.0), self.shared.join(&id.0));
        let verify = || id.copy_verified(&mut self.open(id)?, &mut io::sink());
        let is_intact = fs::hard_link(&shared, &own).is_ok() && verify().is_ok();
        if !is_intact && own.exists() {
            [own, shared].iter().try_for_each(|path| remove_if_present(path))?;
        }
        Ok(is_intact)
    }

    /// Changes the recorded size of the store under a lock. `None` means that the store is full.
    fn update_size(&self, change: impl FnOnce(u64) -> Option<u64>) -> io::Result<()> {
        let file = open_private(&self.location.root.join("size"))?;
        file.lock()?;
        let mut bytes = [0; 8];
        // A new file is empty, which reads as zero.
        let _length = file.read_at(&mut bytes, 0)?;
        let size = change(u64::from_le_bytes(bytes)).ok_or(ErrorKind::QuotaExceeded)?;
        file.write_all_at(&size.to_le_bytes(), 0)
    }
}

/// Opens a file for reading and writing. If it is new, only its owner can access it.
pub(super) fn open_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

fn disk_usage(file: &fs::Metadata) -> u64 {
    file.len().next_multiple_of(BLOCK_BYTES)
}

/// A directory that does not exist has no files.
fn file_names(directory: &Path) -> io::Result<Vec<String>> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| entry.map(name)).collect(),
    }
}

pub(super) fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
