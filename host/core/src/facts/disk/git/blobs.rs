//! Reads the content of committed files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, BufRead, Read};

use super::{Git, MAX_PATH_ARGUMENTS};
use crate::facts::disk::content::Content;
use crate::facts::disk::names;

/// Takes the path of a blob, its id, its content and its size.
type VisitBlob<'a> = dyn FnMut(&String, &str, &mut dyn Read, u64) -> io::Result<()> + 'a;

impl Git {
    /// Calls `visit` with the content of each of `paths` that is a file in `commit`.
    pub(in crate::facts::disk) fn read<'p>(
        &self,
        commit: &str,
        paths: impl IntoIterator<Item = &'p String>,
        mut visit: impl FnMut(&str, Content) -> io::Result<()>,
    ) -> io::Result<()> {
        let missing = self.read_raw(commit, paths, |path, _, blob, size| {
            visit(path, Content::from_blob(blob, size)?)
        })?;
        missing.iter().try_for_each(|path| visit(path, Content::UNKNOWN))
    }

    /// Like [`Git::read`], but passes on the bytes. Returns the paths that a partial clone has not
    /// fetched.
    pub(in crate::facts::disk) fn read_raw<'p>(
        &self,
        commit: &str,
        paths: impl IntoIterator<Item = &'p String>,
        mut visit: impl FnMut(&String, &str, &mut dyn Read, u64) -> io::Result<()>,
    ) -> io::Result<Vec<String>> {
        // `cat-file` reports a lost object and an unknown path in the same way. With ids from
        // `ls-tree`, "missing" can only mean the first.
        let (mut blobs, mut missing) =
            (self.blob_ids(commit, &paths.into_iter().collect())?, Vec::new());
        let Err(error) = self.read_blobs(&mut blobs, &mut visit) else { return Ok(missing) };
        if blobs.is_empty() || !self.is_partial_clone()? {
            return Err(error);
        }
        // A partial clone may lack any blob, and some versions of git exit at the first such blob.
        for (path, id) in blobs {
            if self.git("cat-file").args(["-e", &id]).query().is_ok_and(|found| found.is_some()) {
                self.read_blobs(&mut vec![(path, id)], &mut visit)?;
            } else {
                missing.push(path);
            }
        }
        Ok(missing)
    }

    /// Passes one blob to `read`, which must read it to its end. With `filtered_as`, the blob goes
    /// through the filters for that path, as in a checkout.
    pub(in crate::facts::disk) fn read_blob<T>(
        &self,
        id: &str,
        filtered_as: Option<&str>,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> io::Result<T> {
        let mode: Vec<OsString> = match filtered_as {
            Some(path) => vec!["--filters".into(), "--path".into(), self.path_from_top(path)?],
            None => vec!["blob".into()],
        };
        self.git("cat-file").args(mode).args([id]).stream(&[], |output| Ok(read(output)))
    }

    /// Returns the path and the object id of each of `paths` that is a file in `commit`.
    pub(in crate::facts::disk) fn blob_ids(
        &self,
        commit: &str,
        paths: &BTreeSet<&String>,
    ) -> io::Result<Vec<(String, String)>> {
        let list = self.git("ls-tree");
        let list = match paths.len() {
            0 => return Ok(Vec::new()),
            1..=MAX_PATH_ARGUMENTS => list
                .args(["-z", commit, "--"])
                .args(paths.iter().map(|path| names::decode(path).into_owned())),
            _ => list.args(["-z", "-r", commit]),
        };
        // Each record is `MODE TYPE ID<tab>PATH`.
        let entries: Vec<_> = list.records(0, |record| {
            let record = names::encode(record);
            let (fields, path) = record.split_once('\t')?;
            let (kind, id) = fields.split_once(' ')?.1.split_once(' ')?;
            let path = path.to_owned();
            Some((kind == "blob" && paths.contains(&path)).then(|| (path, id.to_owned())))
        })?;
        Ok(entries.into_iter().flatten().collect())
    }

    /// Returns the size of each file in `commit`.
    pub(super) fn blob_sizes(&self, commit: &str) -> io::Result<BTreeMap<String, u64>> {
        // Each record is `MODE TYPE ID SIZE<tab>PATH`. A submodule has no size.
        let sizes: Vec<_> =
            self.git("ls-tree").args(["-z", "-r", "-l", commit]).records(0, |record| {
                let record = names::encode(record);
                let (fields, path) = record.split_once('\t')?;
                Some(fields.rsplit(' ').next()?.parse().ok().map(|size| (path.to_owned(), size)))
            })?;
        Ok(sizes.into_iter().flatten().collect())
    }

    /// Reads and removes `blobs`, last first. After an error, the unread ones remain.
    fn read_blobs(
        &self,
        blobs: &mut Vec<(String, String)>,
        visit: &mut VisitBlob,
    ) -> io::Result<()> {
        if blobs.is_empty() {
            return Ok(());
        }
        let requests: String = blobs.iter().rev().flat_map(|(_, id)| [id, "\n"]).collect();
        self.git("cat-file").args(["--batch"]).stream(requests.as_bytes(), |output| {
            while let Some((path, id)) = blobs.last() {
                let failure = |error| {
                    io::Error::other(format!("cannot read the committed `{path}`: {error}"))
                };
                let size = read_header(output, id).map_err(failure)?;
                let mut content = Read::take(&mut *output, size);
                if let Err(error) = visit(path, id, &mut content, size) {
                    return Ok(Err(error));
                }
                io::copy(&mut content, &mut io::sink())?;
                // A line break follows the content, so this also fails if that was cut short.
                output.read_exact(&mut [0]).map_err(failure)?;
                blobs.pop();
            }
            Ok(Ok(()))
        })
    }

    fn path_from_top(&self, path: &str) -> io::Result<OsString> {
        let prefix = self.git("rev-parse").args(["--show-prefix"]).output()?;
        let path = names::encode(prefix.trim_ascii_end()) + path;
        Ok(names::decode(&path).into_owned().into())
    }
}

/// Reads the line `ID blob SIZE`, and returns the size.
fn read_header(output: &mut dyn BufRead, id: &str) -> io::Result<u64> {
    let mut header = String::new();
    output.read_line(&mut header)?;
    header
        .strip_prefix(id)
        .and_then(|rest| rest.strip_prefix(" blob ")?.strip_suffix('\n')?.parse().ok())
        .ok_or_else(|| io::Error::other(format!("git did not return the object {id}")))
}
