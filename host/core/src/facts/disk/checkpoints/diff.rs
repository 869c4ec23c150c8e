//! Shows the agent's changes as a unified diff.

use std::io;
use std::time::Duration;

use similar::TextDiff;

use super::history::History;
use super::log::changes_by_path;
use super::version::{Version, is_same};
use crate::facts::disk::content::MAX_TEXT_BYTES;
use crate::facts::disk::names;

/// After this time, the diff is still correct but may not be the shortest.
const MAX_DIFF_TIME: Duration = Duration::from_secs(1);

impl History {
    /// Passes the diff of each file that the agent has changed since a checkpoint to `visit`.
    ///
    /// If someone else changed a file in between, it has one diff for each of the agent's parts.
    pub fn diff(
        &self,
        checkpoint: &str,
        mut visit: impl FnMut(&str) -> io::Result<()>,
    ) -> io::Result<()> {
        for (path, changes) in changes_by_path(self.entries_from(checkpoint)) {
            for part in changes.split(|change| !change.by.is_revertible()) {
                let Some((first, last)) = part.first().zip(part.last()) else { continue };
                let [before, after] = [&first.before, &last.after]
                    .map(|version| version.as_ref().filter(|version| !version.mode.is_directory()));
                if !is_same(before, after) {
                    visit(&self.diff_file(path, before, after))?;
                }
            }
        }
        Ok(())
    }

    fn diff_file(&self, path: &str, before: Option<&Version>, after: Option<&Version>) -> String {
        let (old_name, new_name) = (quote("a", path), quote("b", path));
        let modes = match (before.map(|old| old.mode.0), after.map(|new| new.mode.0)) {
            (None, Some(new)) => format!("new file mode {new:o}\n"),
            (Some(old), None) => format!("deleted file mode {old:o}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
            _ => String::new(),
        };
        let header = format!("diff --git {old_name} {new_name}\n{modes}");
        if before.zip(after).is_some_and(|(old, new)| old.has_content_of(new)) {
            return header;
        }
        match self.text(before).and_then(|old| Ok((old, self.text(after)?))) {
            Ok((old, new)) => {
                let diff = TextDiff::configure().timeout(MAX_DIFF_TIME).diff_lines(&old, &new);
                let (old_name, new_name) = (
                    before.map_or("/dev/null", |_| &old_name),
                    after.map_or("/dev/null", |_| &new_name),
                );
                format!("{header}{}", diff.unified_diff().header(old_name, new_name))
            }
            Err(reason) => format!("{header}The content is not shown, because {reason}.\n"),
        }
    }

    /// Returns the reason if the text cannot be shown.
    pub(super) fn text(&self, version: Option<&Version>) -> Result<String, String> {
        let Some(version) = version else { return Ok(String::new()) };
        if let Some(reason) = version.not_saved() {
            return Err(reason.describe().to_owned());
        }
        if version.size > MAX_TEXT_BYTES as u64 {
            return Err(format!("it is larger than {} MiB", MAX_TEXT_BYTES >> 20));
        }
        let mut bytes = Vec::new();
        self.copy_content(version, &mut bytes)
            .map_err(|error| format!("its saved copy cannot be read ({error})"))?;
        if bytes.contains(&0) {
            return Err("it is binary".to_owned());
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Quotes an unusual name as git does, so that it stays on one line.
fn quote(side: &str, path: &str) -> String {
    let is_special = |character: char| character.is_control() || "\"\\".contains(character);
    let name = names::decode(path);
    if name.to_str().is_some_and(|name| !name.contains(is_special)) {
        return format!("{side}/{path}");
    }
    let escape = |&byte: &u8| match char::from(byte) {
        plain if plain.is_ascii() && !is_special(plain) => plain.to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let escaped: String = name.as_os_str().as_encoded_bytes().iter().map(escape).collect();
    format!("\"{side}/{escaped}\"")
}
