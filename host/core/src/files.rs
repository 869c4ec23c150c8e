//! Writing files so that no reader ever sees half of one.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, ensure};

/// A new file can be read by its owner alone.
pub fn replace_file(path: &Path, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
    replace(path, content.as_ref(), 0o600)
}

/// For what is meant to be committed or handed on.
pub fn replace_shared_file(path: &Path, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
    replace(path, content.as_ref(), 0o666)
}

pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A file that is there keeps its mode, and any link to it.
fn replace(path: &Path, content: &[u8], mode: u32) -> anyhow::Result<()> {
    let replace = || {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        if target.exists() && !target.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let folder = target.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        file.write_all(content)?;
        if let Ok(old) = fs::metadata(&target) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_data()?;
        file.persist(&target)?;
        io::Result::Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Reads a regular file of at most `limit` bytes.
///
/// The type and size are checked first, because a pipe would block and a device might never end.
pub(crate) fn read_limited(path: &Path, limit: u64) -> anyhow::Result<Vec<u8>> {
    let read = || {
        let file = fs::metadata(path)?;
        ensure!(file.is_file(), "it is not a file");
        ensure!(file.len() <= limit, "it is larger than {} MiB", limit >> 20);
        Ok(fs::read(path)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
