//! Packs a journal and its components into one artifact, which is signed like a bundle.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, ensure};
use fusebox_core::event::is_default;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::report::AuditReport;
use super::source::{AuditSource, Overview};
use crate::artifact::{Artifact, Descriptor, Keyring, Manifest, archive};
use crate::journal::{Chain, ChainHead, SessionKey};
use crate::store::HOST_VERSION;

const MEDIA_TYPE: &str = "application/vnd.fusebox.audit.v1+json";
const RECORDS_TYPE: &str = "application/vnd.fusebox.records.v1+jsonl";

/// The config blob of an export, which lists its chains.
#[derive(Serialize, Deserialize)]
struct ExportIndex {
    /// The version of Fusebox that wrote the export.
    host: String,
    exported: Timestamp,
    chains: Vec<ChainEntry>,
    /// Whether the export has only some of the sessions that the journal's own chain lists.
    #[serde(default, skip_serializing_if = "is_default")]
    partial: bool,
}

#[derive(Serialize, Deserialize)]
struct ChainEntry {
    session: Option<SessionKey>,
    head: ChainHead,
    /// The digest of the layer that contains the chain's records, one on each line.
    records: String,
}

/// An export, or some of its sessions, as the source of an audit.
pub(crate) struct Export<'a> {
    artifact: &'a Artifact,
    sessions: Vec<SessionKey>,
    is_whole: bool,
    chains: BTreeMap<Option<SessionKey>, ChainEntry>,
}

/// An export whose signature has been verified.
pub(crate) struct SignedExport {
    pub(crate) artifact: Artifact,
    /// The fingerprint of the key that signed the export.
    pub(crate) signer: String,
    /// Whether the key embedded in the file was used, because the user named no key.
    pub(crate) used_embedded_key: bool,
}

impl SignedExport {
    /// Reads an export and verifies its signature. This must happen before any of it is compiled.
    pub(crate) fn read(path: &Path, mut keyring: Keyring) -> anyhow::Result<Self> {
        let (artifact, used_embedded_key) = (archive::read(path)?, keyring.keys.is_empty());
        if used_embedded_key {
            keyring.keys = artifact.embedded_keys();
        }
        let signer = keyring.signer(&artifact).with_context(|| path.display().to_string())?;
        Ok(Self { signer: signer.to_string(), artifact, used_embedded_key })
    }
}

/// Packs the chains that have passed an audit, with the blobs that the audit used.
pub(crate) fn pack(
    chains: Vec<Chain>,
    report: &AuditReport,
    source: &dyn AuditSource,
) -> anyhow::Result<Artifact> {
    let (mut blobs, mut layers, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    for Chain { session, head, records } in chains {
        let lines = records.join(&b'\n');
        let layer = Descriptor::new(RECORDS_TYPE, &lines);
        entries.push(ChainEntry { session, head, records: layer.hex().to_owned() });
        layers.push(layer);
        blobs.push(lines);
    }
    for digest in &report.blobs {
        let blob = source
            .blob(digest)?
            .context("the journal was pruned during the export; run the export again")?;
        layers.push(Descriptor::new("application/octet-stream", &blob));
        blobs.push(blob);
    }
    let exported = Timestamp::now();
    let index = serde_json::to_vec(&ExportIndex {
        host: HOST_VERSION.to_owned(),
        exported,
        chains: entries,
        partial: !report.is_whole,
    })?;
    let manifest = Manifest::new(Descriptor::new(MEDIA_TYPE, &index), layers)
        .named("audit", &exported.strftime("%Y%m%d.%H%M%S").to_string());
    Artifact::new(manifest, blobs.into_iter().chain([index]))
}

impl<'a> Export<'a> {
    /// Selects the sessions whose names start with `prefix`, or the whole export if that is `None`.
    pub(crate) fn new(artifact: &'a Artifact, prefix: Option<&str>) -> anyhow::Result<Self> {
        let config = &artifact.manifest.config;
        ensure!(
            config.is(MEDIA_TYPE),
            "the file is not an audit export; create one with `fusebox audit --export`"
        );
        let ExportIndex { chains, partial, .. } =
            serde_json::from_slice(&artifact.blob(config.hex())?)?;
        let mut sessions: Vec<_> =
            chains.iter().filter_map(|entry| entry.session.clone()).collect();
        sessions.retain(|key| key.name.starts_with(prefix.unwrap_or_default()));
        ensure!(
            prefix.is_none() || !sessions.is_empty(),
            "the export contains no such session; omit the session to audit the whole export"
        );
        let is_whole = prefix.is_none() && !partial;
        let needs_own_chain = prefix.is_none() || sessions.iter().any(SessionKey::is_collected);
        let chains = chains.into_iter().filter(|entry| needs_own_chain || entry.session.is_some());
        let chains = chains.map(|entry| (entry.session.clone(), entry)).collect();
        Ok(Self { artifact, sessions, is_whole, chains })
    }

    fn read_chain(&self, session: Option<&SessionKey>) -> anyhow::Result<Option<Chain>> {
        let Some(entry) = self.chains.get(&session.cloned()) else {
            return Ok(None);
        };
        let lines = self.artifact.blob(&entry.records)?;
        let records = lines
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.is_empty())
            .map(<[u8]>::to_vec)
            .collect();
        Ok(Some(Chain { session: session.cloned(), head: entry.head.clone(), records }))
    }
}

impl AuditSource for Export<'_> {
    fn overview(&self) -> anyhow::Result<Overview> {
        let (own_chain, sessions) = (self.read_chain(None)?, self.sessions.clone());
        Ok(Overview { is_whole: self.is_whole && own_chain.is_some(), own_chain, sessions })
    }

    fn chain(&self, session: &SessionKey) -> anyhow::Result<Option<Chain>> {
        self.read_chain(Some(session))
    }

    fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>> {
        // An export is in memory, so this fails only if the blob is missing.
        Ok(self.artifact.blob(digest).ok().map(Cow::into_owned))
    }
}
