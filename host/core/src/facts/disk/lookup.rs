//! Separates the ordinary outcomes of a file operation from failures of the disk.

use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::io::Errno;

/// The outcome of an operation on a path in the workspace.
pub(super) enum Lookup<T> {
    Found(T),
    /// Nothing of the expected type is at the path. Files may vanish at any time.
    Absent,
    /// Something may be at the path, but this user cannot read it. Trying again would not help,
    /// so this must not stop the session.
    Unreadable,
}

impl<T> Lookup<T> {
    /// Classifies the result of an operation on `path`. Any other error is a failure of the disk.
    pub(super) fn from_result(result: io::Result<T>, path: &str) -> io::Result<Self> {
        let error = match result {
            Ok(value) => return Ok(Self::Found(value)),
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory => {
                Ok(Self::Absent)
            }
            // The last two are a path that is too long, and a mount whose server has exited.
            ErrorKind::PermissionDenied | ErrorKind::InvalidFilename | ErrorKind::NotConnected => {
                Ok(Self::Unreadable)
            }
            _ if Errno::from_io_error(&error) == Some(Errno::LOOP) => Ok(Self::Absent),
            _ => Err(failure("read", Path::new(path), &error)),
        }
    }
}

/// Adds the action, the path and the next step to an error of the disk.
pub(super) fn failure(action: &str, path: &Path, error: &io::Error) -> io::Error {
    let message = format!(
        "cannot {action} `{}`: {error}. Check its permissions and the disk, then try again.",
        path.display()
    );
    io::Error::new(error.kind(), message)
}
