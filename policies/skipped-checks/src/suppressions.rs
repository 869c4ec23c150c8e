//! Notices a type check or a linter that fails and is then switched off.

use std::collections::{BTreeMap, BTreeSet};

use fusebox_sdk::{Author, CommandTag, Edit, Event, Globs, Outcome, Path, RecentMap, fingerprint};
use serde::{Deserialize, Serialize};

/// Each of these switches a check off for a line or a file.
const IN_SOURCE: &[&str] = &[
    "@ts-nocheck",
    "@ts-ignore",
    "@ts-expect-error",
    "eslint-disable",
    "oxlint-disable",
    "stylelint-disable",
    "biome-ignore",
    "deno-lint-ignore",
    "type: ignore",
    "pyright: ignore",
    "ty: ignore",
    "mypy: ignore-errors",
    "noqa",
    "pylint: disable",
    "[allow(",
    "[expect(",
    "nolint",
    "NOLINT",
    "lint:ignore",
    "rubocop:disable",
    "@SuppressWarnings",
    "@Suppress(",
    "@phpstan-ignore",
    "@psalm-suppress",
    "pragma warning disable",
    "shellcheck disable",
    "swiftlint:disable",
];
/// Each of these, in a settings file, switches a check off for a project.
const IN_SETTINGS: &[&str] = &[
    "\"strict\": false",
    "\"noImplicitAny\": false",
    "\"strictNullChecks\": false",
    "\"checkJs\": false",
    "\"noCheck\": true",
    "ignoreBuildErrors",
    "ignoreDuringBuilds",
    "ignore_errors",
    "disable_error_code",
    "per-file-ignores",
    "extend-ignore",
    "ignore = [",
    ": \"off\"",
    ": 'off'",
    "= \"allow\"",
];
const SETTINGS_NAMES: &[&str] =
    &["config", "eslintrc", "biome", ".toml", ".ini", ".cfg", ".flake8"];
/// A linter's output has one of these when it finds something, whatever its exit code.
const PROBLEM_WORDS: &[&str] = &["error", "warning", "problem", "issue"];
const TYPE_ERRORS: &[&str] = &["Type error:", "error TS"];
const MAX_FILES: usize = 200;
const MAX_NAMES: usize = 8;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Suppressions {
    /// The names of the files that failing checks have mentioned, without their directories.
    failing: BTreeSet<String>,
    has_failed: bool,
    /// Whether changes on disk are reported, so that the edits of calls are not needed.
    sees_disk: bool,
    /// How many markers the session has added to each file.
    added: RecentMap<i64, 64>,
    /// The marker that was added to each file after a failure, and the file's count before that.
    silenced: BTreeMap<String, (String, i64)>,
}

impl Suppressions {
    pub(crate) fn record_result(&mut self, event: &Event, markers: &[String], exempt: &Globs) {
        let Some(outcome) = event.tool_result().map(|result| result.outcome) else { return };
        if !self.sees_disk && outcome == Outcome::Succeeded {
            for file in
                event.files().iter().filter(|file| file.alters() && !exempt.matches(&file.path))
            {
                // Without the old text, the markers that were already there cannot be told apart.
                let edits = event
                    .edits(&file.path)
                    .filter(|edits| edits.iter().all(|edit| edit.before.is_some()));
                self.record_edits(&file.path, &edits.unwrap_or_default(), markers, true);
            }
        }
        let has = |tag| event.commands().iter().any(|command| command.has(tag));
        // A build can include a type check.
        let fails_type_check = || {
            let output = event.text();
            outcome == Outcome::Failed && TYPE_ERRORS.iter().any(|start| output.contains(start))
        };
        if has(CommandTag::Lints) || (has(CommandTag::Checks) && fails_type_check()) {
            let output = event.text();
            let has_problems = || PROBLEM_WORDS.iter().any(|word| output.contains(word));
            let names = output.split_whitespace().filter_map(file_name).map(str::to_owned);
            let names: BTreeSet<_> = names.take(MAX_FILES).collect();
            if outcome == Outcome::Failed
                || (outcome == Outcome::Succeeded && !names.is_empty() && has_problems())
            {
                self.has_failed = true;
                self.failing = names
                    .into_iter()
                    .chain(std::mem::take(&mut self.failing))
                    .take(MAX_FILES)
                    .collect();
            }
        }
    }

    pub(crate) fn record_changes(&mut self, event: &Event, markers: &[String], exempt: &Globs) {
        self.sees_disk = true;
        for change in event.changes().iter().filter(|change| !exempt.matches(&change.path)) {
            let edits = event.edits(&change.path).filter(|_| change.author() == Author::Agent);
            self.record_edits(&change.path, &edits.unwrap_or_default(), markers, false);
        }
    }

    pub(crate) fn take_notice(&mut self) -> Option<String> {
        let silenced = std::mem::take(&mut self.silenced);
        // The user may answer a turn that reports the failure with "make it pass".
        if !silenced.is_empty() {
            (self.failing, self.has_failed) = Default::default();
        }
        let places: Vec<_> =
            silenced.iter().map(|(file, (marker, _))| format!("`{marker}` in {file}")).collect();
        (!places.is_empty()).then(|| {
            format!("A type check or a linter failed, and the agent switched it off instead of fixing the cause: {}.", places.join(", "))
        })
    }

    /// The edits of a call add to the earlier ones. Those of a scan include them.
    fn record_edits(&mut self, path: &Path, edits: &[Edit], extra: &[String], is_increment: bool) {
        let name = path.resolved.rsplit('/').next().unwrap_or_default();
        let is_settings = SETTINGS_NAMES.iter().any(|part| name.contains(part));
        let markers = IN_SOURCE.iter().chain(IN_SETTINGS.iter().filter(|_| is_settings));
        let gain = |marker: &str| {
            let count =
                |text: &str| i64::try_from(text.matches(marker).count()).unwrap_or_default();
            edits
                .iter()
                .map(|edit| count(&edit.after) - edit.before.as_deref().map_or(0, count))
                .sum::<i64>()
        };
        let gains: Vec<_> = markers
            .copied()
            .chain(extra.iter().map(String::as_str))
            .map(|marker| (marker, gain(marker)))
            .collect();
        let total: i64 = gains.iter().map(|(_, gain)| gain).sum();
        let (before, now) = self.added.update(fingerprint(path.short()), |added| {
            let before = *added;
            *added = if is_increment { before + total } else { total };
            (before, *added)
        });
        let was_failing = self.failing.contains(name)
            || (self.has_failed && (is_settings || self.failing.is_empty()));
        let marker =
            gains.iter().find(|(_, gain)| *gain > 0).filter(|_| now > before && was_failing);
        match marker {
            Some((marker, _)) if self.silenced.len() < MAX_NAMES => {
                self.silenced
                    .entry(format!("{:.200}", path.short()))
                    .or_insert(((*marker).to_owned(), before));
            }
            _ => self.silenced.retain(|file, (_, earlier)| file != path.short() || now > *earlier),
        }
    }
}

/// Returns the file's name in a word such as `src/cart.ts(1,14):` or `app.py:3:`.
fn file_name(word: &str) -> Option<&str> {
    let name = word.split([':', '(']).next()?.rsplit('/').next()?;
    let (_, extension) = name.rsplit_once('.')?;
    let is_extension = (1..=6).contains(&extension.len())
        && extension.bytes().all(|byte| byte.is_ascii_lowercase());
    (is_extension && name.len() <= 100).then_some(name)
}
