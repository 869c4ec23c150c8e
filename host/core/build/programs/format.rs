//! The format of the files in `programs`. `docs/programs.md` describes each key.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    pub(super) stored_settings: Vec<String>,
    pub(super) lists: BTreeMap<String, String>,
    pub(super) program: Vec<Program>,
    pub(super) dry_run: Vec<DryRun>,
    pub(super) switch: Vec<Switch>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "a program can have any combination")]
pub(super) struct Program {
    pub(super) names: String,
    pub(super) value_options: String,
    pub(super) options_first: bool,
    pub(super) opaque: Option<bool>,
    pub(super) filter: bool,
    pub(super) transparent: bool,
    pub(super) test_runner: bool,
    pub(super) script: bool,
    pub(super) verb: VerbPosition,
    pub(super) rule: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct VerbPosition {
    pub(super) ignoring: String,
    pub(super) after: usize,
    pub(super) within: usize,
    pub(super) reading: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) programs: Option<String>,
    #[serde(rename = "match")]
    pub(super) patterns: Option<Patterns>,
    pub(super) verbs: Option<String>,
    pub(super) variables: Option<String>,
    pub(super) given: Option<String>,

    pub(super) tags: Option<String>,
    pub(super) call_tags: Option<String>,
    pub(super) reads: Option<String>,
    pub(super) writes: Option<String>,
    pub(super) deletes: Option<String>,
    pub(super) file_tags: Option<String>,
    pub(super) formats: Option<String>,
    pub(super) connects: Option<String>,
    pub(super) sends_to: Option<String>,
    pub(super) posts: Option<String>,
    pub(super) runs: Option<String>,
    pub(super) directory: Option<String>,
    pub(super) on: Option<String>,
    pub(super) task: Option<String>,
    pub(super) code: Option<String>,
    pub(super) cmdlet_for: Option<String>,
    pub(super) database: Option<String>,
    pub(super) statements: Option<String>,
    pub(super) statement_files: Option<String>,
    pub(super) prints: Option<String>,
    pub(super) hides: Option<String>,
    pub(super) analyzer: Option<String>,
    pub(super) opaque: Option<bool>,
    #[serde(default)]
    pub(super) last: bool,

    pub(super) example: String,
    pub(super) counterexample: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum Patterns {
    One(String),
    Any(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DryRun {
    pub(super) names: String,
    pub(super) flags: Vec<DryRunFlags>,
    #[serde(default)]
    pub(super) switches: String,
    #[serde(default)]
    pub(super) value_options: String,
    #[serde(default)]
    pub(super) passes_on: String,
    pub(super) example: String,
    pub(super) counterexample: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DryRunFlags {
    pub(super) after: Option<String>,
    pub(super) any: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Switch {
    pub(super) names: String,
    pub(super) uses: Vec<String>,
    pub(super) example: String,
    pub(super) counterexample: String,
}
