//! Atomic file writes, and reads with a size limit.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, ensure};

/// Writes a file atomically. If the file is new, only its owner can read it.
pub fn replace_file(path: &Path, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
    replace(path, content.as_ref(), 0o600)
}

/// Writes a file atomically, with the default permissions if it is new. Use this for files that the
/// user commits or shares.
pub fn replace_shared_file(path: &Path, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
    replace(path, content.as_ref(), 0o666)
}

/// Writes an executable file atomically, so that a process that is running the old one continues.
pub fn replace_program(path: &Path, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
    replace(path, content.as_ref(), 0o755)
}

/// Creates a directory and its missing parents, so that only their owner can access them.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens a file for appending. If the file is new, only its owner can read it.
pub fn open_private(path: &Path) -> io::Result<fs::File> {
    fs::File::options().create(true).append(true).mode(0o600).open(path)
}

/// An existing file keeps its mode, and symbolic links to it are preserved.
fn replace(path: &Path, content: &[u8], mode: u32) -> anyhow::Result<()> {
    let write = || {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        if target.exists() && !target.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let directory = target.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(mode))
            .tempfile_in(directory)?;
        file.write_all(content)?;
        if let Ok(old) = fs::metadata(&target) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_data()?;
        file.persist(&target)?;
        io::Result::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Reads a regular file of at most `limit` bytes.
///
/// The type and size are checked first, because a pipe would block and a device might never end.
pub(crate) fn read_limited(path: &Path, limit: u64) -> anyhow::Result<Vec<u8>> {
    let read = || {
        let metadata = fs::metadata(path)?;
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(metadata.len() <= limit, "it is larger than {} MiB", limit >> 20);
        Ok(fs::read(path)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
