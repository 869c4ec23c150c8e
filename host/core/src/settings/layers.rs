//! Merges presets, bundles and files key by key. A later layer cannot change a required policy.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::builtin;
use super::bundle::{Bundle, Contents};
use super::error::{ConfigError, KeyError};
use super::file::{self, BundleFile, Layer, PolicyTable, json_table};
use super::rego;
use super::resolver::{ComponentResolver, SourceContext, SourceRequest, resolve_file};
use super::source::{Preset, Source};
use super::values::{HaltEnds, Trust};
use crate::engine::{PolicySpec, Wasm};
use crate::event::Action;

/// The result of merging the layers so far.
#[derive(Default)]
pub(super) struct Layers {
    pub(super) policies: BTreeMap<String, PolicyEntry>,
    pub(super) halt_ends: Option<HaltEnds>,
    /// Whether a layer that requires policies has also set `halt_ends = "resume"`.
    is_resume_required: bool,
}

/// One policy's configuration, merged from the layers so far.
#[derive(Default)]
pub(super) struct PolicyEntry {
    /// The policy's table, without the `source` key.
    pub(super) table: Map<String, Value>,
    wasm: Option<Wasm>,
    pub(super) origin: Origin,
}

/// The layers that configure a policy.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    layers: Vec<String>,
    /// Whether later layers are forbidden to change the policy.
    pub is_required: bool,
}

impl Origin {
    /// Returns `true` if `source` is the last layer that configures the policy.
    pub(super) fn ends_with(&self, source: &Source) -> bool {
        self.layers.last() == Some(&source.path.display().to_string())
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_required { "required by " } else { "" };
        write!(formatter, "{prefix}{}", self.layers.join(", "))
    }
}

impl Layers {
    pub(super) fn from_preset(preset: Preset) -> Result<Self, ConfigError> {
        let (source, mut layers) = (Source::preset_manifest(preset), Self::default());
        let title = format!("preset {preset}");
        layers.add_manifest(&mut file::parse(&source)?, &source, &title, &mut resolve_file)?;
        Ok(layers)
    }

    /// Adds a bundle's manifest. A manifest trusts no key, so it cannot use a registry.
    pub(super) fn add_manifest(
        &mut self,
        file: &mut BundleFile,
        source: &Source,
        title: &str,
        resolver: ComponentResolver,
    ) -> Result<(), ConfigError> {
        let context = SourceContext { file: source, trust: &Trust::default(), is_machine: false };
        self.add(file.take_layer(), title, context, resolver).map_err(|error| source.locate(error))
    }

    /// Adds a file's bundles, and then its own tables. `title` identifies the file in messages.
    pub(super) fn add(
        &mut self,
        layer: Layer,
        title: &str,
        context: SourceContext,
        resolver: ComponentResolver,
    ) -> Result<(), KeyError> {
        for source in &layer.bundles {
            let key_error = |cause: &str| KeyError::new(["bundles"], &format!("{source}: {cause}"));
            match resolver(&SourceRequest { source, is_text: false, context })
                .map_err(|error| key_error(&format!("{error:#}")))?
            {
                Contents::Bundle(bundle) => {
                    self.add_bundle(bundle).map_err(|cause| key_error(&cause))?
                }
                _ => {
                    return Err(key_error(
                        "it is a single policy, not a bundle; use it as the `source` in a `[policy.NAME]` table",
                    ));
                }
            }
        }
        if self.is_resume_required && layer.halt_ends == Some(HaltEnds::Prompt) {
            return Err(KeyError::new(
                ["halt_ends"],
                "the required policies set this to `resume`, so it cannot be changed here; remove this key",
            ));
        }
        self.merge_halt_ends(layer.halt_ends, !layer.required.is_empty());

        let mut tables = layer.policy;
        for name in &layer.required {
            // Without a table, the policy would get its defaults, which may be less strict than a
            // project's preset.
            if !tables.contains_key(name) && !self.policies.contains_key(name) {
                let message = format!(
                    "`{name}` is required, but there is no table [policy.{name}]; add one, and leave it empty to require the defaults"
                );
                let known = builtin::names().filter(|known| known != name);
                return Err(KeyError::new(["required"], &message).suggesting(name, known));
            }
            tables.entry(name.clone()).or_default();
        }
        for (name, mut table) in tables.into_iter().map(|(name, table)| (name, json_table(table))) {
            let (host, is_required) =
                (PolicyTable::split(&name, &table)?.host, layer.required.contains(&name));
            if !host.is_off() && self.is_rego(&name, host.source.as_deref()) {
                rego::read_files(&name, &mut table, context, resolver)?;
            }
            if let Some(existing) =
                self.policies.get(&name).filter(|entry| entry.origin.is_required)
            {
                let Some((key, _)) =
                    table.iter().find(|&(key, value)| existing.table.get(key) != Some(value))
                else {
                    continue;
                };
                let message = format!(
                    "`{name}` is {}, so it cannot be switched off, shadowed or changed here; remove this key",
                    existing.origin
                );
                return Err(KeyError::new(["policy", &name, key], &message));
            }
            table.shift_remove("source");
            let wasm = match &host.source {
                // The user must be able to switch off a policy whose file cannot be read.
                Some(_) if host.is_off() => {
                    self.policies.remove(&name);
                    continue;
                }
                Some(source) => Some(
                    resolve_component(&SourceRequest { source, is_text: false, context }, resolver)
                        .map_err(|cause| KeyError::new(["policy", &name, "source"], &cause))?,
                ),
                None => None,
            };
            self.merge(name, table, wasm, title, is_required);
        }
        Ok(())
    }

    /// Returns `true` if a table configures the standard `rego` policy.
    fn is_rego(&self, name: &str, source: Option<&str>) -> bool {
        match (source, self.policies.get(name)) {
            (Some(source), _) => source.strip_prefix("standard:") == Some(rego::NAME),
            // A bundle can have another release of the component, but then its files have been read.
            (None, Some(PolicyEntry { wasm: Some(wasm), table, .. })) => {
                rego::has_read_files(table)
                    || builtin::component(rego::NAME).is_some_and(|rego| rego.digest == wasm.digest)
            }
            (None, _) => name == rego::NAME,
        }
    }

    pub(super) fn add_bundle(&mut self, mut bundle: Bundle) -> Result<(), String> {
        let title = format!("bundle {} {}", bundle.name, bundle.version);
        let halt_ends = bundle
            .halt_ends
            .map(serde_json::from_value)
            .transpose()
            .map_err(|error| error.to_string())?;
        self.merge_halt_ends(halt_ends, bundle.policies.values().any(|policy| policy.required));
        for (name, policy) in bundle.policies {
            let wasm = bundle.components.remove(&name).map(builtin::prefer_built_in);
            match self.policies.get(&name).filter(|entry| entry.origin.is_required) {
                None => {
                    // A required policy must not inherit settings from the project's earlier
                    // layers.
                    if policy.required {
                        self.policies.remove(&name);
                    }
                    self.merge(name, policy.settings, wasm, &title, policy.required)
                }
                Some(existing)
                    if policy.required
                        && (existing.table != policy.settings
                            || existing.digest(&name) != wasm.map(|wasm| wasm.digest)) =>
                {
                    return Err(format!(
                        "it requires `{name}` with a different component or settings, but `{name}` is already {}; make the two agree, or remove this bundle",
                        existing.origin
                    ));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn merge_halt_ends(&mut self, halt_ends: Option<HaltEnds>, requires_policies: bool) {
        if !self.is_resume_required {
            self.halt_ends = halt_ends.or(self.halt_ends);
            self.is_resume_required = requires_policies && halt_ends == Some(HaltEnds::Resume);
        }
    }

    /// Removes what a layer cannot change, for a layer in which an error would stop too much.
    pub(super) fn without_required(&self, mut layer: Layer) -> Layer {
        layer.policy.retain(|name, _| !self.is_required(name));
        layer.halt_ends.take_if(|_| self.is_resume_required);
        layer
    }

    pub(super) fn is_required(&self, policy: &str) -> bool {
        self.policies.get(policy).is_some_and(|entry| entry.origin.is_required)
    }

    pub(super) fn requires_any(&self) -> bool {
        self.policies.values().any(|entry| entry.origin.is_required)
    }

    fn merge(
        &mut self,
        name: String,
        table: Map<String, Value>,
        wasm: Option<Wasm>,
        title: &str,
        is_required: bool,
    ) {
        let entry = self.policies.entry(name).or_default();
        entry.table.extend(table);
        entry.wasm = wasm.or(entry.wasm.take());
        entry.origin.layers.push(title.to_owned());
        entry.origin.is_required = is_required;
    }

    /// Merges the machine's layers over these. A policy that the machine requires replaces the
    /// existing entry.
    pub(super) fn overlay(&mut self, machine: Self) {
        self.merge_halt_ends(machine.halt_ends, machine.requires_any());
        for (name, entry) in machine.policies {
            if entry.origin.is_required {
                self.policies.remove(&name);
            }
            self.merge(
                name,
                entry.table,
                entry.wasm,
                &entry.origin.layers.join(", "),
                entry.origin.is_required,
            );
        }
    }

    pub(super) fn specs(&self) -> Result<Vec<PolicySpec>, KeyError> {
        self.policies.iter().map(|(name, entry)| entry.spec(name)).collect()
    }
}

impl PolicyEntry {
    fn digest(&self, name: &str) -> Option<String> {
        self.wasm
            .as_ref()
            .map(|wasm| wasm.digest.clone())
            .or_else(|| Some(builtin::component(name)?.digest))
    }

    fn spec(&self, name: &str) -> Result<PolicySpec, KeyError> {
        let PolicyTable { host, settings } = PolicyTable::split(name, &self.table)?;
        let wasm = self.wasm.clone().or_else(|| builtin::component(name)).ok_or_else(|| {
            let message = format!("there is no standard policy `{name}`; to load your own policy, set `source = \"path/to/{name}.wasm\"`");
            KeyError::new(["policy", name], &message).suggesting(name, builtin::names())
        })?;
        let on_fault = host.on_fault.unwrap_or(Action::Deny);
        Ok(PolicySpec {
            name: name.to_owned(),
            wasm: Arc::new(wasm),
            settings,
            mode: host.mode,
            on_fault,
            limits: host.limits,
            grants: host.grants,
        })
    }
}

fn resolve_component(request: &SourceRequest, resolver: ComponentResolver) -> Result<Wasm, String> {
    if let Some(name) = request.source.strip_prefix("standard:") {
        return builtin::component(name)
            .ok_or_else(|| format!("there is no standard policy `{name}`"));
    }
    match resolver(request).map_err(|error| format!("{error:#}"))? {
        Contents::Component(wasm) => Ok(wasm),
        _ => Err("it is a bundle, not a single policy; list it in `bundles`".to_owned()),
    }
}
