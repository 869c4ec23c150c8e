//! Lists the policies of a configuration, and where each comes from.

use std::io::{self, Write};

use fusebox_core::engine::{Mode, PolicySpec};
use fusebox_core::pipeline::Pipeline;
use fusebox_core::text::Escaped;
use serde::Serialize;

use crate::term::{FAINT, STRONG, WARNING};

#[derive(Serialize)]
pub(crate) struct Entry<'a> {
    name: &'a str,
    /// `None` if the policy is off, because it is then not loaded.
    version: Option<&'a str>,
    mode: Mode,
    digest: String,
    origin: String,
    required: bool,
    grants: &'a [String],
}

pub(crate) fn entries(pipeline: &Pipeline) -> Vec<Entry<'_>> {
    let version = |spec: &PolicySpec| {
        let policy =
            pipeline.loaded_policies().iter().find(|policy| policy.spec().name == spec.name)?;
        Some(policy.description().version.as_str())
    };
    let settings = pipeline.settings();
    settings
        .policies
        .iter()
        .map(|spec| {
            let origin = settings.origins.get(&spec.name);
            Entry {
                name: &spec.name,
                version: version(spec),
                mode: spec.mode,
                digest: spec.wasm.to_string(),
                origin: origin.map(ToString::to_string).unwrap_or_default(),
                required: origin.is_some_and(|origin| origin.is_required),
                grants: &spec.grants.workspace,
            }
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
        let version = Escaped(version.unwrap_or_default()).to_string();
        writeln!(
            out,
            "{STRONG}{name:<width$}{STRONG:#}  {version:<7} {mode}  {FAINT}{digest:.19}{FAINT:#}  {}{}",
            Escaped(origin),
            Escaped(reads)
        )?;
    }
    Ok(())
}
