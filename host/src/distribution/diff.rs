//! Compares two bundles, or two versions of one policy.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use fusebox_core::settings::Contents;
use fusebox_core::text::Escaped;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::artifact::Artifact;
use crate::term::{BAD, GOOD, STRONG, WARNING};

/// The differences between two artifacts. This is also the output of `bundle diff --json`.
#[derive(Serialize)]
pub(crate) struct Diff {
    from: String,
    to: String,
    /// The added policies, each with all of its properties.
    added: BTreeMap<String, Properties>,
    removed: Vec<String>,
    changed: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    /// `None` for a setting of the bundle itself.
    policy: Option<String>,
    key: String,
    from: Option<Value>,
    to: Option<Value>,
}

/// A policy's digest, version, capabilities and settings, by dotted key.
type Properties = BTreeMap<String, Value>;

impl Diff {
    pub(crate) fn between(old: &Artifact, new: &Artifact) -> anyhow::Result<Self> {
        let (before, mut after) = (properties(old)?, properties(new)?);
        let (mut removed, mut changed) = (Vec::new(), Vec::new());
        for (policy, from) in before {
            let Some(to) = after.remove(&policy) else {
                removed.extend(policy);
                continue;
            };
            let keys: BTreeSet<_> =
                from.keys().chain(to.keys()).filter(|key| from.get(*key) != to.get(*key)).collect();
            changed.extend(keys.into_iter().map(|key| Change {
                policy: policy.clone(),
                key: key.clone(),
                from: from.get(key).cloned(),
                to: to.get(key).cloned(),
            }));
        }
        let added = after
            .into_iter()
            .filter_map(|(policy, properties)| Some((policy?, properties)))
            .collect();
        Ok(Self { from: title(old)?, to: title(new)?, added, removed, changed })
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{STRONG}{} → {}{STRONG:#}", Escaped(&self.from), Escaped(&self.to))?;
        for (policy, properties) in &self.added {
            writeln!(out, "{GOOD}+ {}{GOOD:#}", Escaped(policy))?;
            properties.iter().try_for_each(|(key, value)| {
                writeln!(out, "    {} = {}", Escaped(key), Escaped(value))
            })?;
        }
        self.removed
            .iter()
            .try_for_each(|policy| writeln!(out, "{BAD}- {}{BAD:#}", Escaped(policy)))?;
        for changes in self.changed.chunk_by(|a, b| a.policy == b.policy) {
            let policy =
                changes.first().and_then(|change| change.policy.as_deref()).unwrap_or("the bundle");
            writeln!(out, "{WARNING}~ {}{WARNING:#}", Escaped(policy))?;
            for Change { key, from, to, .. } in changes {
                let [from, to] = [from, to].map(|value| {
                    Escaped(value.as_ref().map_or("(not set)".to_owned(), Value::to_string))
                });
                writeln!(out, "    {}: {from} → {to}", Escaped(key))?;
            }
        }
        if self.added.len() + self.removed.len() + self.changed.len() == 0 {
            writeln!(out, "The policies and their settings are the same.")?;
        }
        Ok(())
    }
}

/// Returns a label such as `acme 1.2.0`, or a short digest if the artifact declares no identity.
pub(crate) fn title(artifact: &Artifact) -> anyhow::Result<String> {
    Ok(match artifact.identity()? {
        Some(identity) => identity.to_string(),
        None => format!("sha256:{:.12}", artifact.digest()),
    })
}

/// Returns the properties of each policy by name, and those of the bundle itself under `None`.
fn properties(artifact: &Artifact) -> anyhow::Result<BTreeMap<Option<String>, Properties>> {
    let bundle = match artifact.contents()? {
        Contents::Bundle(bundle) => bundle,
        Contents::Text(_) => anyhow::bail!("the artifact is neither a policy nor a bundle"),
        Contents::Component(wasm) => {
            let name = artifact.identity()?.map(|identity| identity.name).unwrap_or_default();
            return Ok(
                [(Some(name), [("digest".to_owned(), json!(wasm.to_string()))].into())].into()
            );
        }
    };
    let mut all = BTreeMap::from([(
        None,
        Properties::from_iter(bundle.halt_ends.map(|value| ("halt_ends".to_owned(), value))),
    )]);
    for (name, policy) in bundle.policies {
        let metadata = [
            ("digest", json!(policy.digest)),
            ("version", json!(policy.version)),
            ("required", json!(policy.required)),
            ("capabilities", json!(policy.capabilities)),
        ];
        let mut properties = metadata.map(|(key, value)| (key.to_owned(), value)).into();
        flatten("settings", policy.settings, &mut properties);
        all.insert(Some(name), properties);
    }
    Ok(all)
}

fn flatten(prefix: &str, table: Map<String, Value>, properties: &mut Properties) {
    for (key, value) in table {
        match value {
            Value::Object(inner) => flatten(&format!("{prefix}.{key}"), inner, properties),
            value => drop(properties.insert(format!("{prefix}.{key}"), value)),
        }
    }
}
