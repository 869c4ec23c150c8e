//! Finds the patterns in recent changes.

use std::mem;

use fusebox_sdk::{
    Author, Change, Check, Edit, Event, FileTag, Fingerprint, RecentMap, Zone, fingerprint,
};
use serde::{Deserialize, Serialize};

use crate::lines::Difference;

const MAX_HUNKS: usize = 8;
/// A larger edit is no hunk, but a rewrite.
const MAX_HUNK_LINES: usize = 12;
/// A call that changes more files than this is a batch, and only the first are followed.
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
pub(crate) struct Memory {
    /// By file and pair of versions.
    swings: RecentMap<Swing, 8>,
    /// What each file was last overwritten with.
    contents: RecentMap<Option<Fingerprint>, 8>,
    /// What the disk showed of the call whose result comes next: the file, before and after.
    on_disk: Vec<(String, Fingerprint, Fingerprint)>,
    failures: Option<u32>,
    effort: Effort,
}

/// Something that goes one way or the other, and how often it has turned round.
#[derive(Default, Serialize, Deserialize)]
struct Swing(Option<bool>, u32);

impl Swing {
    fn turn(&mut self, way: bool) -> Option<u32> {
        let has_turned = self.0.replace(way) == Some(!way);
        self.1 += u32::from(has_turned);
        has_turned.then_some(self.1)
    }
}

/// What has been tried since the check last improved.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Effort {
    /// By file.
    mocks: RecentMap<Swing, 4>,
    /// Latest first.
    hunks: Vec<Hunk>,
    files_this_round: Vec<String>,
    /// The one file of the last round, and of the round before.
    files_in_turn: [String; 2],
    rounds_in_turn: u32,
}

#[derive(Serialize, Deserialize)]
struct Hunk {
    file: Fingerprint,
    lines: Vec<Fingerprint>,
    edits: u32,
}

impl Memory {
    pub(crate) fn record_disk(&mut self, changes: Vec<Change>) -> Vec<Pattern> {
        // Changes that no call accounts for, as under a supervisor, are judged when the next come.
        let patterns = self.settle_disk();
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

    /// The call's own edits tell more than the disk, which is the fallback.
    pub(crate) fn record_call(&mut self, event: &Event, has_run: bool) -> Vec<Pattern> {
        let mut files = if has_run { event.files() } else { Vec::new() };
        files.retain(|file| {
            file.alters() && !file.has(FileTag::Metadata) && file.path.zone() != Zone::Temporary
        });
        let mut patterns = Vec::new();
        for file in files.iter().take(MAX_FILES) {
            let name = file.path.short();
            self.effort.touch(name);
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
        // Putting work aside for a moment is how one compares with the code as it was.
        let stashes = || {
            event.commands().iter().any(|command| {
                command.program == "git" && command.arguments.iter().any(|word| word == "stash")
            })
        };
        if !self.on_disk.is_empty() && stashes() {
            self.on_disk.clear();
        }
        patterns.extend(self.settle_disk());
        patterns
    }

    pub(crate) fn record_check(&mut self, check: &Check) -> Vec<Pattern> {
        let mut patterns = self.settle_disk();
        let before = mem::replace(&mut self.failures, check.failures);
        if check.passed || check.failures.zip(before).is_some_and(|(now, before)| now < before) {
            self.effort = Effort::default();
        } else if check.ends_round {
            patterns.extend(self.effort.end_round());
        }
        patterns
    }

    fn settle_disk(&mut self) -> Vec<Pattern> {
        let changes = mem::take(&mut self.on_disk).into_iter();
        changes
            .filter_map(|(file, before, after)| {
                self.effort.touch(&file);
                self.swing(&file, before, after)
            })
            .collect()
    }

    fn record_edit(&mut self, file: &str, edit: &Edit) -> Vec<Pattern> {
        let after = fingerprint(edit.after.trim());
        let overwritten = self.contents.update(fingerprint(file), |content| {
            mem::replace(content, edit.before.is_none().then_some(after))
        });
        let Some(before) = &edit.before else {
            return Vec::from_iter(overwritten.and_then(|before| self.swing(file, before, after)));
        };
        let difference = Difference::between(before, &edit.after);
        let patterns = [
            self.swing(file, fingerprint(before.trim()), after),
            self.effort.mock(file, &difference),
            self.effort.rewrite(file, &difference),
        ];
        patterns.into_iter().flatten().collect()
    }

    fn swing(&mut self, file: &str, before: Fingerprint, after: Fingerprint) -> Option<Pattern> {
        if before == after {
            return None;
        }
        let times =
            self.swings.update(fingerprint(file) ^ before.wrapping_add(after), |swing| {
                swing.turn(before < after)
            })?;
        Some(Pattern::Undo { file: file.to_owned(), times })
    }
}

impl Effort {
    fn touch(&mut self, file: &str) {
        if self.files_this_round.len() < 2
            && self.files_this_round.iter().all(|known| known != file)
        {
            self.files_this_round.push(file.to_owned());
        }
    }

    fn mock(&mut self, file: &str, difference: &Difference) -> Option<Pattern> {
        let adds = difference.adds_mocks()?;
        let times = self.mocks.update(fingerprint(file), |swing| swing.turn(adds))?;
        Some(Pattern::Mocks { file: file.to_owned(), times })
    }

    /// An edit continues a hunk if it takes away a line that the hunk's last edit wrote.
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
