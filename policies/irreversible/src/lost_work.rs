//! Decides which of a turn's changes to uncommitted files the user should hear about.

use fusebox_sdk::{FileTag, Globs, Kind, LostFile, LostWork};

/// Programs write these files again at every run.
const RUNTIME_ENDINGS: &[&str] = &[".log", ".pid", ".tmp", ".lock", "-journal", "-shm", "-wal"];
/// Edits that remove fewer words than this are ordinary, even if they empty a small file.
const MIN_WORDS_LOST_BY_EDITS: u32 = 100;
const MAX_NAMES: usize = 8;

/// Returns a phrase such as `deleted a.md and replaced .env`, or `None` if nothing is worth it.
pub(crate) fn describe(work: &LostWork, scratch: &Globs) -> Option<String> {
    let lost = work.files.iter().filter(|file| is_lost(file) && !scratch.matches(&file.path));
    let (deleted, replaced): (Vec<_>, Vec<_>) = lost.partition(|file| file.has(FileTag::Missing));
    let phrases: Vec<_> = [("deleted", deleted), ("replaced", replaced)]
        .iter()
        .filter(|(_, files)| !files.is_empty())
        .map(|(verb, files)| format!("{verb} {}", list(files)))
        .collect();
    (!phrases.is_empty()).then(|| phrases.join(", and "))
}

/// `losses` is the result of [`describe`], and `kind` is the event that ended the turn.
pub(crate) fn message(losses: &str, work: &LostWork, kind: Kind) -> String {
    let turn = if kind == Kind::Prompt { "The previous turn" } else { "This turn" };
    let advice = if work.files.iter().any(|file| file.has(FileTag::Saved) && is_lost(file)) {
        format!(
            " To get it back, run `fusebox undo --to {}`. Add paths to restore only some files.",
            work.checkpoint
        )
    } else {
        String::new()
    };
    format!("{turn} {losses}. Git does not have that work.{advice}")
}

fn is_lost(file: &LostFile) -> bool {
    let has_lost =
        |percent: u64| u64::from(file.lost_words) * 100 >= u64::from(file.words) * percent;
    let is_runtime_file = RUNTIME_ENDINGS.iter().any(|ending| file.path.short().ends_with(ending));
    let is_own = file.has(FileTag::Own);
    if file.has(FileTag::Ignored) && (is_runtime_file || (is_own && !file.has(FileTag::Missing))) {
        false
    } else if file.has(FileTag::Missing) {
        true
    } else if file.has(FileTag::Edited) {
        !is_own && file.lost_words >= MIN_WORDS_LOST_BY_EDITS && has_lost(90)
    } else if file.has(FileTag::Ignored) && file.has(FileTag::Replaces) {
        // In a file such as `.env`, one value can be all that matters.
        true
    } else {
        has_lost(if is_own { 75 } else { 50 })
    }
}

fn list(files: &[&LostFile]) -> String {
    let name = |file: &&LostFile| {
        let remark = if file.has(FileTag::Saved) { "" } else { " (not saved)" };
        format!("{:.100}{remark}", file.path.short())
    };
    let names: Vec<_> = files.iter().take(MAX_NAMES).map(name).collect();
    names.join(", ") + if files.len() > MAX_NAMES { " and more files" } else { "" }
}
