//! The policies of a configuration, and where each comes from.

use std::io::{self, Write};

use serde::Serialize;

use crate::engine::{Mode, PolicySpec};
use crate::facts::text::Inert;
use crate::report::style::{FAINT, STRONG, WARNING};
use crate::session::Guard;

#[derive(Serialize)]
pub(crate) struct Entry<'a> {
    name: &'a str,
    /// Unknown for one that is off, and so not loaded.
    version: Option<&'a str>,
    mode: Mode,
    digest: String,
    origin: String,
    required: bool,
    grants: &'a [String],
}

pub(crate) fn entries(guard: &Guard) -> Vec<Entry<'_>> {
    let version = |spec: &PolicySpec| {
        let policy =
            guard.engine.policies().iter().find(|policy| policy.spec().name == spec.name)?;
        Some(policy.description().version.as_str())
    };
    guard
        .config
        .policies
        .iter()
        .map(|spec| Entry {
            name: &spec.name,
            version: version(spec),
            mode: spec.mode,
            digest: spec.wasm.to_string(),
            origin: guard
                .config
                .origins
                .get(&spec.name)
                .map(ToString::to_string)
                .unwrap_or_default(),
            required: guard.config.origins.get(&spec.name).is_some_and(|origin| origin.is_required),
            grants: &spec.grants.workspace,
        })
        .collect()
}

pub(crate) fn write(out: &mut impl Write, entries: &[Entry]) -> io::Result<()> {
    let width = entries.iter().map(|entry| entry.name.len()).max().unwrap_or(0);
    for Entry { name, version, mode, digest, origin, grants, .. } in entries {
        let mode = match mode {
            Mode::Enforce => "enforce".to_owned(),
            Mode::Shadow => format!("{WARNING}shadow {WARNING:#}"),
            Mode::Off => format!("{FAINT}off    {FAINT:#}"),
        };
        let reads = if grants.is_empty() {
            String::new()
        } else {
            format!("; reads {}", grants.join(", "))
        };
        let version = Inert(version.unwrap_or_default()).to_string();
        writeln!(
            out,
            "{STRONG}{name:<width$}{STRONG:#}  {version:<7} {mode}  {FAINT}{digest:.19}{FAINT:#}  {}{}",
            Inert(origin),
            Inert(reads)
        )?;
    }
    Ok(())
}
