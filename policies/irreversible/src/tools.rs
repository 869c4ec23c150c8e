//! Judges an MCP tool by its name.

use fusebox_sdk::{Call, CallTag, FileEffect, Finding, Wildcards, matches_wildcard};

use crate::rules::{REMEDY, TOOL};
use crate::settings::{Coverage, Irreversible};

const RISKY_VERBS: &[&str] = &[
    "buy",
    "charge",
    "delete",
    "deploy",
    "destroy",
    "drop",
    "merge",
    "pay",
    "publish",
    "purchase",
    "purge",
    "refund",
    "remove",
    "send",
    "terminate",
    "transfer",
    "truncate",
];
/// A tool with one of these words only drives a page, or changes something that is easy to put back.
const HARMLESS_WORDS: &[&str] =
    &["breakpoint", "browser", "drag", "keys", "label", "labels", "reaction"];

impl Irreversible {
    pub(crate) fn check_tool(&self, call: &Call, files: &[FileEffect]) -> Option<Finding> {
        let name = call.tool.rsplit("__").next().unwrap_or_default();
        // A capital letter also starts a word, as in `deleteUser`.
        let spaced: String = name
            .chars()
            .flat_map(|letter| {
                [letter.is_ascii_uppercase().then_some('_'), Some(letter.to_ascii_lowercase())]
            })
            .flatten()
            .collect();
        let mut words = spaced
            .split(['_', '-'])
            .take_while(|word| !["get", "list", "search", "read"].contains(word));
        // If the tool's files are known, the rules for files have already checked it.
        let is_risky = call.has(CallTag::Mcp)
            && files.is_empty()
            && words.any(|word| {
                RISKY_VERBS.contains(&word) && (word != "merge" || self.pushes == Coverage::All)
            })
            && !spaced.split(['_', '-']).any(|word| HARMLESS_WORDS.contains(&word))
            && !spaced.contains("merge_request");
        (is_risky || matches_any_tool(&self.tools, &call.tool)).then(|| {
            TOOL.finding(
                self.action,
                format!(
                    "the tool {} may change or delete data that no checkpoint holds",
                    call.tool
                ),
                REMEDY,
            )
        })
    }
}

pub(crate) fn matches_any_tool(patterns: &[String], tool: &str) -> bool {
    patterns.iter().any(|pattern| matches_wildcard(pattern, tool, Wildcards::Star))
}
