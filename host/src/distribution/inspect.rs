//! Describes an artifact in a registry: who signed it, and what its policies can do.

use std::io::{self, Write};

use fusebox_core::engine::{PolicySpec, Wasm};
use fusebox_core::settings::{Contents, builtin};
use fusebox_core::text::Escaped;
use serde::Serialize;
use serde_json::{Value, json};

use crate::artifact::{Artifact, Keyring, Reference, Release};
use crate::authoring::inspect::Inspection;
use crate::config::Home;
use crate::term::{BAD, FAINT, GOOD, STRONG};

pub(crate) struct RemoteInspection {
    reference: String,
    digest: String,
    signers: Vec<Signer>,
    /// Why the artifact would be refused here, if it would.
    refusal: Option<String>,
    release: Option<Release>,
    pub(crate) policies: Vec<(String, Inspection)>,
}

#[derive(Serialize)]
struct Signer {
    key: String,
    trusted: bool,
}

impl RemoteInspection {
    pub(crate) fn new(
        artifact: &Artifact,
        reference: &Reference,
        keyring: &Keyring,
        home: &Home,
    ) -> anyhow::Result<Self> {
        let trusted = keyring.signers(artifact);
        let embedded = Keyring { keys: artifact.embedded_keys(), ..Keyring::default() };
        let signers = (&trusted | &embedded.signers(artifact)).into_iter().map(|key| Signer {
            trusted: trusted.contains(&key) && !keyring.revoked.keys.contains(&key),
            key,
        });
        let release = artifact.manifest.is_release().then(|| artifact.release()).transpose()?;
        let components: Vec<(String, Wasm)> = match release.is_none().then(|| artifact.contents()) {
            Some(contents) => match contents? {
                Contents::Bundle(bundle) => bundle.components.into_iter().collect(),
                Contents::Component(wasm) => vec![(reference.name().to_owned(), wasm)],
                Contents::Text(_) => Vec::new(),
            },
            None => Vec::new(),
        };
        let inspect = |(name, wasm): (String, Wasm)| {
            let spec = PolicySpec::new(&name, builtin::prefer_built_in(wasm));
            Inspection::new(&spec, home).map(|inspection| (name, inspection))
        };
        Ok(Self {
            reference: reference.to_string(),
            digest: format!("sha256:{}", artifact.digest()),
            signers: signers.collect(),
            refusal: keyring.verify(artifact, reference).err().map(|error| format!("{error:#}")),
            release,
            policies: components.into_iter().map(inspect).collect::<anyhow::Result<_>>()?,
        })
    }

    pub(crate) fn to_json(&self) -> serde_json::Result<Value> {
        let entry = |(name, policy): &(String, Inspection)| Ok((name.clone(), policy.to_json()?));
        let policies = self.policies.iter().map(entry).collect::<serde_json::Result<_>>()?;
        Ok(json!({
            "reference": self.reference,
            "digest": self.digest,
            "signers": self.signers,
            "refusal": self.refusal,
            "release": self.release,
            "policies": Value::Object(policies),
        }))
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{STRONG}{}{STRONG:#}  {FAINT}{}{FAINT:#}", self.reference, self.digest)?;
        for Signer { key, trusted } in &self.signers {
            let (style, state) = if *trusted { (GOOD, "trusted") } else { (BAD, "not trusted") };
            writeln!(out, "Signed with the key {key}, which is {style}{state}{style:#}")?;
        }
        if let Some(refusal) = &self.refusal {
            writeln!(out, "{BAD}Would be refused{BAD:#}: {}", Escaped(refusal))?;
        }
        if let Some(release) = &self.release {
            writeln!(out, "A release of {:.0}: {release}", release.published)?;
            let mut revoked = release.revoked.keys.iter().chain(&release.revoked.digests);
            revoked.try_for_each(|entry| writeln!(out, "Revokes {}", Escaped(entry)))?;
        }
        for (name, policy) in &self.policies {
            writeln!(out)?;
            if self.policies.len() == 1 {
                policy.write(out)?;
            } else {
                write!(out, "[policy.{}]  ", Escaped(name))?;
                policy.write_heading(out)?;
                policy.write_capabilities(out)?;
            }
            let imports: Vec<_> = policy.imports.keys().map(String::as_str).collect();
            writeln!(out, "  {:<9} {}", "imports", Escaped(imports.join(", ")))?;
        }
        Ok(())
    }
}
