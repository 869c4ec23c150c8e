//! Describes a component from its own contents, for `fusebox policy inspect`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use fusebox_core::engine::{Description, Policy, PolicySpec};
use fusebox_core::settings::{builtin, read_component};
use fusebox_core::text::Escaped;
use serde::Serialize;
use serde_json::Value;

use super::schema::{self, Setting};
use crate::artifact::Provenance;
use crate::config::Home;
use crate::loader::Workload;
use crate::term::{FAINT, STRONG, bytes};

#[derive(Serialize)]
pub(crate) struct Inspection {
    digest: String,
    size: usize,
    #[serde(flatten)]
    pub(crate) description: Description,
    #[serde(flatten)]
    provenance: Provenance,
    /// The functions that the component can call, by interface.
    pub(crate) imports: BTreeMap<String, Vec<String>>,
}

/// Opens the component in a file, or the standard policy with this name if there is no such file.
pub(crate) fn open(name: &Path) -> anyhow::Result<PolicySpec> {
    let standard = name.to_str().filter(|_| !name.is_file()).and_then(builtin::component);
    let read = || read_component(name);
    Ok(PolicySpec::new(
        &name.file_stem().unwrap_or_default().to_string_lossy(),
        standard.map_or_else(read, Ok)?,
    ))
}

/// Opens a policy like [`open`], and grants it every file that it asks for.
///
/// Use this only with a recorded or temporary workspace.
pub(crate) fn load_standalone(name: &Path, home: &Home) -> anyhow::Result<PolicySpec> {
    let mut spec = open(name)?;
    spec.grants.workspace = Policy::describe(&Workload::Light.sandbox(&home.cache)?, &spec)?
        .workspace_globs()
        .map(str::to_owned)
        .collect();
    Ok(spec)
}

impl Inspection {
    pub(crate) fn new(spec: &PolicySpec, home: &Home) -> anyhow::Result<Self> {
        let sandbox = Workload::Light.sandbox(&home.cache)?;
        let (description, bytes) = (Policy::describe(&sandbox, spec)?, spec.wasm.bytes()?);
        Ok(Self {
            digest: spec.wasm.to_string(),
            size: bytes.len(),
            description,
            provenance: Provenance::from_component(&bytes),
            imports: sandbox.imports(spec)?,
        })
    }

    /// Converts the inspection to JSON, with the settings schema as an object instead of a string.
    pub(crate) fn to_json(&self) -> serde_json::Result<Value> {
        let mut json = serde_json::to_value(self)?;
        let parsed = serde_json::from_str(&self.description.settings_schema).ok();
        if let Some((field, schema)) = json.get_mut("settings_schema").zip(parsed) {
            *field = schema;
        }
        Ok(json)
    }

    pub(crate) fn write_heading(&self, out: &mut impl Write) -> io::Result<()> {
        let Description { name, version, .. } = &self.description;
        writeln!(
            out,
            "{STRONG}{} {}{STRONG:#}  {FAINT}{}  {}{FAINT:#}",
            Escaped(name),
            Escaped(version),
            bytes(self.size),
            self.digest
        )
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        self.write_heading(out)?;
        writeln!(out, "{}", Escaped(&self.description.summary))?;
        for (name, value) in
            [("Licence", &self.provenance.licence), ("Revision", &self.provenance.revision)]
        {
            value.iter().try_for_each(|value| writeln!(out, "{name}: {}", Escaped(value)))?;
        }
        writeln!(out, "\n{STRONG}Rules{STRONG:#}")?;
        self.description.rules.iter().try_for_each(|rule| {
            writeln!(out, "  {}: {}", Escaped(&rule.name), Escaped(&rule.summary))
        })?;
        writeln!(out, "\n{STRONG}Settings{STRONG:#}")?;
        for Setting { name, values, default, meaning } in schema::settings(&self.description) {
            let default = default.map(|value| format!(" = {value}")).unwrap_or_default();
            writeln!(
                out,
                "  {}{}  {FAINT}{}{FAINT:#}\n      {}",
                Escaped(name),
                Escaped(default),
                Escaped(values),
                Escaped(meaning)
            )?;
        }
        writeln!(out, "\n{STRONG}What it can read{STRONG:#}")?;
        self.write_capabilities(out)
    }

    pub(crate) fn write_capabilities(&self, out: &mut impl Write) -> io::Result<()> {
        self.capabilities()
            .iter()
            .try_for_each(|(name, detail)| writeln!(out, "  {name:<9} {}", Escaped(detail)))
    }

    fn capabilities(&self) -> Vec<(&'static str, String)> {
        let functions = |interface: &str| {
            let imports = self.imports.iter().filter(|(name, _)| name.starts_with(interface));
            imports.flat_map(|(_, functions)| functions).map(String::as_str).collect::<Vec<_>>()
        };
        let reads: Vec<_> = self.description.workspace_globs().collect();
        let workspace = match (functions("fusebox:policy/workspace").is_empty(), reads.is_empty()) {
            (true, _) => "nothing".to_owned(),
            (false, true) => "nothing: it imports the interface, but asks for no files".to_owned(),
            (false, false) => format!("{}, if you grant access", reads.join(", ")),
        };
        let mut capabilities = vec![
            ("events", self.description.events.join(", ")),
            ("fields", functions("fusebox:policy/events").join(", ")),
            ("workspace", workspace),
        ];
        capabilities.extend(self.description.needs_check().then(|| {
            ("check", "the result of the check, which it requests before a finish".to_owned())
        }));
        capabilities.extend(self.description.uses_ledger().then(|| {
            ("ledger", "its own counters, and the totals of spend, across sessions".to_owned())
        }));
        capabilities.extend(
            (!functions("wasi:").is_empty())
                .then(|| ("WASI", "nothing: its imports are replaced with stubs".to_owned())),
        );
        capabilities
    }
}
