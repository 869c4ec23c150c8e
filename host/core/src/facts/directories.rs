//! The directories that have the same purpose on every machine.

/// The directories that hold temporary files on Linux and macOS.
pub(super) const TEMPORARY_DIRECTORIES: &[&str] = &[
    "/tmp",
    "/var/tmp",
    "/var/folders",
    "/private/tmp",
    "/private/var/tmp",
    "/private/var/folders",
    "/dev/shm",
    "/dev/fd",
    "/proc/self/fd",
];
