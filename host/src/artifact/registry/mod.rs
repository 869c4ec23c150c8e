//! A client of the OCI distribution API.
//!
//! The usual library reads manifests and errors without a limit on their size, and follows a
//! layer's `urls` to other hosts. Neither will do for a registry that may be hostile.

mod login;

use std::cell::RefCell;
use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::{StatusCode, Url};

use super::manifest::{self, INDEX_TYPE, Index, hex_of};
use super::{Artifact, Descriptor, MAX_SIGNATURES, Manifest, Reference, Signature, signature};
use crate::engine::sha256;
use crate::event::Connection;
use crate::facts::text::one_line;
use crate::http;

const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const MAX_ARTIFACT_BYTES: u64 = 512 << 20;
/// A download has its patience, and a second for each this many bytes.
const SLOWEST_BYTES_PER_SECOND: u64 = 32 << 10;

pub(crate) struct Registry<'a> {
    reference: &'a Reference,
    base: Url,
    client: Client,
    patience: Duration,
    authorization: RefCell<Option<HeaderValue>>,
}

impl<'a> Registry<'a> {
    /// `patience` is how long it may be silent.
    pub(crate) fn of(reference: &'a Reference, patience: Duration) -> anyhow::Result<Self> {
        let host = if reference.registry == "docker.io" {
            "registry-1.docker.io"
        } else {
            &reference.registry
        };
        let scheme = if Connection::to(Some(host), false).loopback { "http" } else { "https" };
        let base = Url::parse(&format!("{scheme}://{host}/v2/{}/", reference.repository))?;
        Ok(Self {
            reference,
            client: http::client(base.as_str(), patience)?,
            base,
            patience,
            authorization: RefCell::default(),
        })
    }

    /// The artifact with this digest, else the one that the reference names now.
    pub(crate) fn pull(&self, pinned: Option<&str>) -> anyhow::Result<Artifact> {
        let digest = pinned.or(self.reference.digest.as_deref()).map(|hex| format!("sha256:{hex}"));
        let name = digest.as_ref().or(self.reference.tag.as_ref()).context("it has no tag")?;
        let mut artifact = self.fetch(
            self.manifest(name)?
                .with_context(|| format!("the registry has no tag or digest `{name}`"))?,
            MAX_ARTIFACT_BYTES,
        )?;
        for referrer in self.referrers(&artifact)?.0.iter().rev().take(MAX_SIGNATURES) {
            let Some(raw) = self.manifest(&format!("sha256:{}", hex_of(&referrer.digest)?))? else {
                continue;
            };
            if Manifest::parse(&raw).is_ok_and(|manifest| {
                manifest.layers.iter().any(|layer| layer.is(signature::MEDIA_TYPE))
            }) {
                artifact
                    .signatures
                    .extend(Signature::of_referrer(&self.fetch(raw, MAX_MANIFEST_BYTES)?));
            }
        }
        Ok(artifact)
    }

    /// The tag moves last, so nobody ever pulls the artifact without its signatures.
    pub(crate) fn push(&self, artifact: &Artifact) -> anyhow::Result<()> {
        self.upload(artifact)?;
        self.push_signatures(artifact)?;
        self.reference
            .tag
            .iter()
            .try_for_each(|tag| self.put_manifest(tag, manifest::MEDIA_TYPE, &artifact.raw))
    }

    pub(crate) fn push_signatures(&self, artifact: &Artifact) -> anyhow::Result<()> {
        let (mut listed, is_native) = self.referrers(artifact)?;
        for signature in &artifact.signatures {
            let referrer = signature.to_referrer(artifact)?;
            let entry = Descriptor {
                artifact_type: referrer.manifest.artifact_type.clone(),
                ..referrer.descriptor()
            };
            if listed.iter().all(|other| other.digest != entry.digest) {
                self.upload(&referrer)?;
                listed.push(entry);
            }
        }
        if is_native || listed.is_empty() {
            return Ok(());
        }
        self.put_manifest(
            &format!("sha256-{}", artifact.digest()),
            INDEX_TYPE,
            &serde_json::to_vec(&Index::of(listed))?,
        )
    }

    /// Also returns whether the registry keeps that list itself. Otherwise it is under a tag.
    fn referrers(&self, subject: &Artifact) -> anyhow::Result<(Vec<Descriptor>, bool)> {
        let native =
            self.get(&format!("referrers/sha256:{}", subject.digest()), MAX_MANIFEST_BYTES)?;
        let is_native = native.is_some();
        let list = if is_native {
            native
        } else {
            self.manifest(&format!("sha256-{}", subject.digest()))?
        };
        let index: Option<Index> = list
            .map(|json| serde_json::from_slice(&json))
            .transpose()
            .context("its list of signatures can't be read")?;
        Ok((index.map(|index| index.manifests).unwrap_or_default(), is_native))
    }

    fn manifest(&self, name: &str) -> anyhow::Result<Option<Vec<u8>>> {
        let raw = self.get(&format!("manifests/{name}"), MAX_MANIFEST_BYTES)?;
        let is_right = name
            .strip_prefix("sha256:")
            .zip(raw.as_ref())
            .is_none_or(|(digest, raw)| sha256(raw) == digest);
        ensure!(is_right, "it has been altered: the content of {name} has another digest");
        Ok(raw)
    }

    fn fetch(&self, raw: Vec<u8>, limit: u64) -> anyhow::Result<Artifact> {
        let size = Manifest::parse(&raw)?
            .blobs()
            .fold(0, |size: u64, blob| size.saturating_add(blob.size));
        ensure!(size <= limit, "it is larger than {} MiB", limit >> 20);
        Artifact::gather(raw, |blob| {
            self.get(&format!("blobs/{}", blob.digest), blob.size)?
                .with_context(|| format!("the registry lacks {}", blob.digest))
        })
    }

    fn upload(&self, artifact: &Artifact) -> anyhow::Result<()> {
        for blob in artifact.manifest.blobs() {
            if self
                .send(self.client.head(self.base.join(&format!("blobs/{}", blob.digest))?))?
                .status()
                .is_success()
            {
                continue;
            }
            let started =
                accepted(self.send(self.client.post(self.base.join("blobs/uploads/")?).body(""))?)?;
            let place = self.base.join(
                started
                    .headers()
                    .get(LOCATION)
                    .context("the registry names no place for the upload")?
                    .to_str()?,
            )?;
            let request = self
                .client
                .put(place)
                .query(&[("digest", &blob.digest)])
                .header(CONTENT_TYPE, "application/octet-stream");
            accepted(
                self.send(
                    request
                        .timeout(self.time_for(blob.size))
                        .body(artifact.blob(blob.hex())?.into_owned()),
                )?,
            )?;
        }
        self.put_manifest(&artifact.descriptor().digest, manifest::MEDIA_TYPE, &artifact.raw)
    }

    fn put_manifest(&self, name: &str, media_type: &str, raw: &[u8]) -> anyhow::Result<()> {
        let request = self
            .client
            .put(self.base.join(&format!("manifests/{name}"))?)
            .header(CONTENT_TYPE, media_type);
        accepted(self.send(request.body(raw.to_owned()))?).map(drop)
    }

    fn get(&self, path: &str, limit: u64) -> anyhow::Result<Option<Vec<u8>>> {
        let response = self.send(
            self.client
                .get(self.base.join(path)?)
                .header(ACCEPT, format!("{}, {INDEX_TYPE}", manifest::MEDIA_TYPE)),
        )?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let (mut response, mut content, started) =
            (accepted(response)?.take(limit + 1), Vec::new(), Instant::now());
        let mut buffer = vec![0; 64 << 10];
        loop {
            let size = response.read(&mut buffer).context("the download broke off")?;
            content.extend(buffer.iter().take(size));
            ensure!(
                content.len() as u64 <= limit,
                "the registry sends more than the {limit} bytes that {path} may have"
            );
            ensure!(
                started.elapsed() < self.time_for(content.len() as u64),
                "the download timed out: the registry is too slow"
            );
            if size == 0 {
                return Ok(Some(content));
            }
        }
    }

    fn time_for(&self, bytes: u64) -> Duration {
        self.patience + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND)
    }

    /// Logs in when it is asked to.
    fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let request = request.build()?;
        let attempt = || {
            let mut request = request.try_clone().context("the request can't be repeated")?;
            // An upload may be sent on to another host, which must not see the password.
            if let Some(value) = self
                .authorization
                .borrow()
                .clone()
                .filter(|_| request.url().origin() == self.base.origin())
            {
                request.headers_mut().insert(AUTHORIZATION, value);
            }
            self.client
                .execute(request)
                .with_context(|| format!("the registry {} gave no answer", self.reference.registry))
        };
        let response = attempt()?;
        if response.status() != StatusCode::UNAUTHORIZED
            || response.url().origin() != self.base.origin()
        {
            return Ok(response);
        }
        self.authorization.replace(Some(login::answer(
            &response,
            &self.reference.registry,
            &self.client,
        )?));
        attempt()
    }
}

fn accepted(response: Response) -> anyhow::Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let said = one_line(
        &String::from_utf8_lossy(&http::body(response, 64 << 10).unwrap_or_default()),
        200,
    );
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            bail!("the registry refuses access ({status}); use `docker login`")
        }
        _ => bail!("the registry answers {status}: {said}"),
    }
}
