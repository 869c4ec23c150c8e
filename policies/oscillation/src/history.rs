//! Finds the patterns in recent changes.

use std::mem;

use fusebox_sdk::{
    Author, Change, Check, Edit, Event, FileTag, Fingerprint, RecentMap, Zone, fingerprint,
};
use serde::{Deserialize, Serialize};

use crate::lines::Difference;

const MAX_HUNKS: usize = 8;
/// A larger edit counts as a rewrite, and is not tracked as a hunk.
const MAX_HUNK_LINES: usize = 12;
/// A call that changes more files than this is a batch. Its first files are enough to detect a
/// loop.
const MAX_FILES: usize = 4;
const MAX_EDITS: usize = 8;

pub(crate) enum Pattern {
    Undo { file: String, times: u32 },
    Mocks { file: String, times: u32 },
    Hunk { file: String, times: u32 },
    TwoFiles { files: [String; 2], times: u32 },
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct History {
    /// The reversals for each file and pair of versions.
    #[serde(rename = "swings")]
    toggles: RecentMap<Toggle, 8>,
    /// The fingerprint of the text that last overwrote each file.
    contents: RecentMap<Option<Fingerprint>, 8>,
    /// The changes on disk from the call whose result comes next. Each has the file and its
    /// fingerprints before and after.
    on_disk: Vec<(String, Fingerprint, Fingerprint)>,
    failures: Option<u32>,
    #[serde(rename = "effort")]
    attempts: Attempts,
}

/// The last direction of a two-way change, and the number of times that it has reversed.
#[derive(Default, Serialize, Deserialize)]
struct Toggle(Option<bool>, u32);

impl Toggle {
    fn set(&mut self, direction: bool) -> Option<u32> {
        let has_reversed = self.0.replace(direction) == Some(!direction);
        self.1 += u32::from(has_reversed);
        has_reversed.then_some(self.1)
    }
}

/// The changes that the agent has tried since the check last improved.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Attempts {
    /// The reversals of mocking in each file.
    mocks: RecentMap<Toggle, 4>,
    /// The recently edited hunks, newest first.
    hunks: Vec<Hunk>,
    files_this_round: Vec<String>,
    /// The only file that changed in the last round, and in the round before it.
    files_in_turn: [String; 2],
    rounds_in_turn: u32,
}

#[derive(Serialize, Deserialize)]
struct Hunk {
    file: Fingerprint,
    lines: Vec<Fingerprint>,
    edits: u32,
}

impl History {
    pub(crate) fn record_disk(&mut self, changes: Vec<Change>) -> Vec<Pattern> {
        // Changes that belong to no call, as under a supervisor, are evaluated when the next
        // changes arrive.
        let patterns = self.process_disk_changes();
        let own =
            changes.into_iter().filter(|change| change.author() == Author::Agent).take(MAX_FILES);
        self.on_disk = own
            .map(|change| {
                (
                    change.path.short().to_owned(),
                    change.before.unwrap_or(0),
                    change.after.unwrap_or(0),
                )
            })
            .collect();
        patterns
    }

    /// Records a finished call. Its edits are more precise than the changes on disk, which are the
    /// fallback.
    pub(crate) fn record_call(&mut self, event: &Event, has_run: bool) -> Vec<Pattern> {
        let mut files = if has_run { event.files() } else { Vec::new() };
        files.retain(|file| {
            file.alters() && !file.has(FileTag::Metadata) && file.path.zone() != Zone::Temporary
        });
        let mut patterns = Vec::new();
        for file in files.iter().take(MAX_FILES) {
            let name = file.path.short();
            self.attempts.record_file(name);
            match event.edits(&file.path) {
                Some(edits) => {
                    self.on_disk.retain(|(changed, ..)| changed != name);
                    patterns.extend(
                        edits.iter().take(MAX_EDITS).flat_map(|edit| self.record_edit(name, edit)),
                    );
                }
                None => self.contents.update(fingerprint(name), |content| *content = None),
            }
        }
        // Stashing is a normal way to compare with the original code, so it is not an undo.
        let stashes = || {
            event.commands().iter().any(|command| {
                command.program == "git" && command.arguments.iter().any(|word| word == "stash")
            })
        };
        if !self.on_disk.is_empty() && stashes() {
            self.on_disk.clear();
        }
        patterns.extend(self.process_disk_changes());
        patterns
    }

    pub(crate) fn record_check(&mut self, check: &Check) -> Vec<Pattern> {
        let mut patterns = self.process_disk_changes();
        let before = mem::replace(&mut self.failures, check.failures);
        if check.passed || check.failures.zip(before).is_some_and(|(now, before)| now < before) {
            self.attempts = Attempts::default();
        } else if check.ends_round {
            patterns.extend(self.attempts.end_round());
        }
        patterns
    }

    fn process_disk_changes(&mut self) -> Vec<Pattern> {
        let changes = mem::take(&mut self.on_disk).into_iter();
        changes
            .filter_map(|(file, before, after)| {
                self.attempts.record_file(&file);
                self.record_version(&file, before, after)
            })
            .collect()
    }

    fn record_edit(&mut self, file: &str, edit: &Edit) -> Vec<Pattern> {
        let after = fingerprint(edit.after.trim());
        let overwritten = self.contents.update(fingerprint(file), |content| {
            mem::replace(content, edit.before.is_none().then_some(after))
        });
        let Some(before) = &edit.before else {
            return Vec::from_iter(
                overwritten.and_then(|before| self.record_version(file, before, after)),
            );
        };
        let difference = Difference::between(before, &edit.after);
        let patterns = [
            self.record_version(file, fingerprint(before.trim()), after),
            self.attempts.mock(file, &difference),
            self.attempts.rewrite(file, &difference),
        ];
        patterns.into_iter().flatten().collect()
    }

    fn record_version(
        &mut self,
        file: &str,
        before: Fingerprint,
        after: Fingerprint,
    ) -> Option<Pattern> {
        if before == after {
            return None;
        }
        let times =
            self.toggles.update(fingerprint(file) ^ before.wrapping_add(after), |toggle| {
                toggle.set(before < after)
            })?;
        Some(Pattern::Undo { file: file.to_owned(), times })
    }
}

impl Attempts {
    fn record_file(&mut self, file: &str) {
        if self.files_this_round.len() < 2
            && self.files_this_round.iter().all(|known| known != file)
        {
            self.files_this_round.push(file.to_owned());
        }
    }

    fn mock(&mut self, file: &str, difference: &Difference) -> Option<Pattern> {
        let adds = difference.adds_mocks()?;
        let times = self.mocks.update(fingerprint(file), |toggle| toggle.set(adds))?;
        Some(Pattern::Mocks { file: file.to_owned(), times })
    }

    /// An edit continues a hunk if it removes a line that the hunk's last edit added.
    fn rewrite(&mut self, name: &str, difference: &Difference) -> Option<Pattern> {
        let (file, removed) = (fingerprint(name), difference.removed().collect::<Vec<_>>());
        let known = self.hunks.iter().position(|hunk| {
            hunk.file == file && hunk.lines.iter().any(|line| removed.contains(line))
        });
        let edits = known.map_or(0, |index| self.hunks.remove(index).edits) + 1;
        let lines: Vec<_> = difference.added().take(MAX_HUNK_LINES + 1).collect();
        if !(1..=MAX_HUNK_LINES).contains(&lines.len()) {
            return None;
        }
        self.hunks.insert(0, Hunk { file, lines, edits });
        self.hunks.truncate(MAX_HUNKS);
        Some(Pattern::Hunk { file: name.to_owned(), times: edits })
    }

    fn end_round(&mut self) -> Option<Pattern> {
        let [last, before_last] = mem::take(&mut self.files_in_turn);
        let [file] = <[String; 1]>::try_from(mem::take(&mut self.files_this_round)).ok()?;
        self.rounds_in_turn = match (last.is_empty() || file == last, file == before_last) {
            (true, _) => 1,
            (false, true) => self.rounds_in_turn + 1,
            (false, false) => 2,
        };
        self.files_in_turn = [file, last];
        (self.rounds_in_turn > 2).then(|| Pattern::TwoFiles {
            files: self.files_in_turn.clone(),
            times: self.rounds_in_turn,
        })
    }
}
