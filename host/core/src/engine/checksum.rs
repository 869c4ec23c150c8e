//! Detects damage to a file of compiled code, which would crash the process that runs it.
//!
//! Reading all the code would slow every hook, so it is read again only when its metadata has
//! changed, and once a day.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_128;

use crate::files::replace_file;

const EXTENSION: &str = "checksum";
const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

/// Records the checksum of `code`, which the file has just been given.
pub(super) fn record(path: &Path, code: &[u8]) {
    write(path, &checksum(code), "");
}

/// Returns `false` if the file is missing, or differs from what was recorded.
pub(super) fn is_intact(path: &Path) -> bool {
    let Ok(metadata) = path.metadata() else { return false };
    let day = Timestamp::now().as_second() / SECONDS_PER_DAY;
    let stamp = format!(
        "{} {} {} {} {day}",
        metadata.ino(),
        metadata.len(),
        metadata.ctime(),
        metadata.ctime_nsec()
    );
    // Version 0.1.0 recorded nothing, and a hook could not compile a user's policy again.
    let recorded = fs::read(path.with_extension(EXTENSION)).ok();
    if recorded.as_ref().is_some_and(|recorded| recorded.ends_with(format!("\n{stamp}").as_bytes()))
    {
        return true;
    }
    let Ok(actual) = fs::read(path).map(|code| checksum(&code)) else { return false };
    let is_intact = recorded.is_none_or(|recorded| recorded.starts_with(actual.as_bytes()));
    if is_intact {
        write(path, &actual, &stamp);
    } else {
        tracing::warn!("{} is damaged", path.display());
    }
    is_intact
}

fn checksum(code: &[u8]) -> String {
    format!("{:032x}", xxh3_128(code))
}

fn write(path: &Path, checksum: &str, stamp: &str) {
    if let Err(error) =
        replace_file(&path.with_extension(EXTENSION), format!("{checksum}\n{stamp}"))
    {
        tracing::warn!("cannot record a checksum: {error:#}");
    }
}
