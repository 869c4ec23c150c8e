//! Remembers the secrets that have appeared in outputs, so that the user hears of each once.

use fusebox_sdk::{RecentMap, fingerprint};
use serde::{Deserialize, Serialize};

use crate::known_files::is_sample;

/// The start of the marker that the host substitutes for a credential, as the WIT interface defines
/// it.
pub(crate) const MARKER: &str = "‹credential:";
/// Source code and logs are full of harmless values of these kinds.
const COMMON_KINDS: [&str; 2] = ["jwt", "password"];
const MAX_MARKERS: usize = 50;
const MAX_REPORTED: usize = 5;

/// Where an output comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// A secret file or a secret variable.
    Secrets,
    /// A running program, which has the real values.
    Program,
    Other,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Seen {
    /// The markers that need no further notice.
    known: RecentMap<bool, 256>,
    /// A phrase for each secret that the user has not heard of.
    unreported: Vec<String>,
}

impl Seen {
    /// The model already has any secret that it puts in a call.
    pub(crate) fn record_input(&mut self, input: &str) {
        for (_, marker) in markers(input) {
            self.is_new(marker);
        }
    }

    pub(crate) fn record_output(&mut self, call: &str, output: &str, origin: Origin) {
        for (line, marker) in markers(output) {
            let kind = marker.split(':').next().unwrap_or_default();
            // A search prints the file's name at the start of each line.
            let file = line
                .split(':')
                .next()
                .filter(|start| start.len() < line.len() && !start.contains(' '));
            let is_from_secret_file = origin == Origin::Secrets
                || file.is_some_and(|file| file.contains(".env") && !is_sample(file));
            let is_common =
                COMMON_KINDS.contains(&kind) && !(origin == Origin::Program && is_variable(line));
            let is_real = is_from_secret_file || !(is_common || is_sample(call) || is_sample(line));
            let phrase = format!("a secret ({kind}) in the output of `{call}`");
            if is_real
                && self.is_new(marker)
                && self.unreported.len() < MAX_REPORTED
                && !self.unreported.contains(&phrase)
            {
                self.unreported.push(phrase);
            }
        }
    }

    pub(crate) fn take_notice(&mut self) -> Option<String> {
        let phrases = std::mem::take(&mut self.unreported);
        (!phrases.is_empty()).then(|| {
            format!(
                "The model saw {}. Replace what is real, because the model's provider and the transcript now have it.",
                phrases.join(", and ")
            )
        })
    }

    fn is_new(&mut self, marker: &str) -> bool {
        self.known.update(fingerprint(marker), |is_known| !std::mem::replace(is_known, true))
    }
}

/// Returns whether a line starts like `DB_PASSWORD=` or `API_KEY:`.
fn is_variable(line: &str) -> bool {
    let name = line.split(['=', ':']).next().unwrap_or_default();
    name.contains('_') && name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_')
}

/// Returns the text before each marker on its line, and the marker's kind and digits.
fn markers(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices(MARKER).take(MAX_MARKERS).filter_map(|(start, _)| {
        let (before, rest) = text.split_at_checked(start)?;
        Some((before.rsplit('\n').next()?, rest.strip_prefix(MARKER)?.split_once('›')?.0))
    })
}
