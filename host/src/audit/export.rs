//! A journal as one artifact, with the components inside, which is signed like a bundle.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AuditSource, Outcome};
use crate::artifact::{Artifact, Descriptor, Keyring, Manifest, archive};
use crate::journal::{Chain, Head, SessionKey};
use crate::store::HOST_VERSION;

const MEDIA_TYPE: &str = "application/vnd.fusebox.audit.v1+json";
const RECORDS_TYPE: &str = "application/vnd.fusebox.records.v1+jsonl";

#[derive(Serialize, Deserialize)]
struct Contents {
    host: String,
    exported: Timestamp,
    chains: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    session: Option<SessionKey>,
    head: Head,
    /// The digest of its records, one to a line.
    records: String,
}

pub(crate) struct Export<'a> {
    artifact: &'a Artifact,
    sessions: Vec<SessionKey>,
    chains: BTreeMap<Option<SessionKey>, Entry>,
}

/// An export's file, whose signature holds.
pub(crate) struct Signed {
    pub(crate) artifact: Artifact,
    pub(crate) signer: String,
    /// No key was expected, so the one that the file states was taken.
    pub(crate) is_self_vouched: bool,
}

impl Signed {
    /// Nothing in it is compiled before this has passed.
    pub(crate) fn read(path: &Path, mut keyring: Keyring) -> anyhow::Result<Self> {
        let (artifact, is_self_vouched) = (archive::read(path)?, keyring.keys.is_empty());
        if is_self_vouched {
            keyring.keys = artifact.stated_keys();
        }
        let signer = keyring.signer(&artifact).with_context(|| path.display().to_string())?;
        Ok(Self { signer: signer.to_string(), artifact, is_self_vouched })
    }
}

/// Packs the chains that an audit has just passed.
pub(crate) fn pack(
    chains: Vec<Chain>,
    outcome: &Outcome,
    evidence: &dyn AuditSource,
) -> anyhow::Result<Artifact> {
    let (mut blobs, mut layers, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    for Chain { session, head, records } in chains {
        let lines = records.join(&b'\n');
        let layer = Descriptor::of(RECORDS_TYPE, &lines);
        entries.push(Entry { session, head, records: layer.hex().to_owned() });
        layers.push(layer);
        blobs.push(lines);
    }
    for digest in &outcome.blobs {
        let blob = evidence.blob(digest)?.context("the journal was pruned during the export")?;
        layers.push(Descriptor::of("application/octet-stream", &blob));
        blobs.push(blob);
    }
    let exported = Timestamp::now();
    let contents =
        serde_json::to_vec(&Contents { host: HOST_VERSION.to_owned(), exported, chains: entries })?;
    let manifest = Manifest::new(Descriptor::of(MEDIA_TYPE, &contents), layers)
        .named("audit", &exported.strftime("%Y%m%d.%H%M%S").to_string());
    Artifact::new(manifest, blobs.into_iter().chain([contents]))
}

impl<'a> Export<'a> {
    /// With `only`, just the sessions whose names start so.
    pub(crate) fn of(artifact: &'a Artifact, only: Option<&str>) -> anyhow::Result<Self> {
        let config = &artifact.manifest.config;
        ensure!(config.is(MEDIA_TYPE), "it is no export of an audit");
        let Contents { mut chains, .. } = serde_json::from_slice(&artifact.blob(config.hex())?)?;
        chains.retain(|entry| {
            only.is_none_or(|start| {
                entry.session.as_ref().is_some_and(|key| key.name.starts_with(start))
            })
        });
        ensure!(!chains.is_empty(), "it holds no such session");
        let sessions = chains.iter().filter_map(|entry| entry.session.clone()).collect();
        let chains = chains.into_iter().map(|entry| (entry.session.clone(), entry)).collect();
        Ok(Self { artifact, sessions, chains })
    }

    fn read(&self, session: Option<&SessionKey>) -> anyhow::Result<Option<Chain>> {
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
    fn overview(&self) -> anyhow::Result<(Option<Chain>, Vec<SessionKey>)> {
        Ok((self.read(None)?, self.sessions.clone()))
    }

    fn chain(&self, session: &SessionKey) -> anyhow::Result<Option<Chain>> {
        self.read(Some(session))
    }

    fn blob(&self, digest: &str) -> anyhow::Result<Option<Vec<u8>>> {
        Ok(self.artifact.blob(digest).ok().map(std::borrow::Cow::into_owned))
    }
}
