//! Pulls artifacts from one repository of a registry, and pushes them to it.

use std::cell::RefCell;
use std::io::Read;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use fusebox_core::event::Connection;
use reqwest::blocking::{Client, Request, RequestBuilder, Response};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::{StatusCode, Url};

use super::headers::{RetryLater, next_page, retry_after};
use super::login::Credentials;
use super::status::ensure_success;
use crate::artifact::manifest::{
    self, Descriptor, INDEX_TYPE, Index, Manifest, parse_digest, verify_digest,
};
use crate::artifact::model::Artifact;
use crate::artifact::reference::Reference;
use crate::artifact::signature::{self, MAX_SIGNATURES, Signature};
use crate::http;

const MAX_MANIFEST_BYTES: u64 = 1 << 20;
const MAX_ARTIFACT_BYTES: u64 = 512 << 20;
/// A transfer may take as long as the timeout, plus the time that its size needs at this rate.
const MIN_BYTES_PER_SECOND: u64 = 32 << 10;
const MAX_PAGES: usize = 100;
const MAX_RETRIES: usize = 3;

/// A client for the repository of one reference.
pub(crate) struct Registry<'a> {
    reference: &'a Reference,
    base: Url,
    client: Client,
    timeout: Duration,
    authorization: RefCell<Option<HeaderValue>>,
}

impl<'a> Registry<'a> {
    /// `timeout` is how long to wait when the registry sends no data.
    pub(crate) fn new(reference: &'a Reference, timeout: Duration) -> anyhow::Result<Self> {
        let host = if reference.registry == "docker.io" {
            "registry-1.docker.io"
        } else {
            &reference.registry
        };
        let scheme = if Connection::to(Some(host), false).loopback { "http" } else { "https" };
        let base = Url::parse(&format!("{scheme}://{host}/v2/{}/", reference.repository))?;
        Ok(Self {
            reference,
            client: http::client(base.as_str(), timeout)?,
            base,
            timeout,
            authorization: RefCell::default(),
        })
    }

    /// Downloads an artifact and its signatures. A `pinned` digest overrides the reference.
    pub(crate) fn pull(&self, pinned: Option<&str>) -> anyhow::Result<Artifact> {
        let digest = pinned.or(self.reference.digest.as_deref()).map(|hex| format!("sha256:{hex}"));
        let name = digest
            .as_ref()
            .or(self.reference.tag.as_ref())
            .context("the reference needs a tag or a digest")?;
        let mut artifact = self.fetch(
            self.manifest(name)?.with_context(|| {
                format!(
                    "the registry has no tag or digest `{name}`; \
                     check that it was pushed to this repository"
                )
            })?,
            MAX_ARTIFACT_BYTES,
        )?;
        for referrer in self.referrers(&artifact)?.0.iter().rev().take(MAX_SIGNATURES) {
            let Some(raw) =
                self.manifest(&format!("sha256:{}", parse_digest(&referrer.digest)?))?
            else {
                continue;
            };
            if Manifest::parse(&raw).is_ok_and(|manifest| {
                manifest.layers.iter().any(|layer| layer.is(signature::MEDIA_TYPE))
            }) {
                artifact
                    .signatures
                    .extend(Signature::from_referrer(&self.fetch(raw, MAX_MANIFEST_BYTES)?));
            }
        }
        Ok(artifact)
    }

    /// Returns the manifest that the reference's tag points to, if there is one.
    pub(crate) fn tagged_manifest(&self) -> anyhow::Result<Option<Vec<u8>>> {
        self.reference.tag.as_ref().map_or(Ok(None), |tag| self.manifest(tag))
    }

    /// Uploads an artifact. The tag is set last, so no client pulls it without its signatures.
    pub(crate) fn push(&self, artifact: &Artifact) -> anyhow::Result<()> {
        self.upload(artifact)?;
        self.push_signatures(artifact)?;
        self.reference
            .tag
            .iter()
            .try_for_each(|tag| self.put_manifest(tag, manifest::MEDIA_TYPE, &artifact.raw))
    }

    /// Uploads the signatures that the registry does not have yet.
    pub(crate) fn push_signatures(&self, artifact: &Artifact) -> anyhow::Result<()> {
        let (mut listed, has_referrers_api) = self.referrers(artifact)?;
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
        if has_referrers_api || listed.is_empty() {
            return Ok(());
        }
        self.put_manifest(
            &format!("sha256-{}", artifact.digest()),
            INDEX_TYPE,
            &serde_json::to_vec(&Index::new(listed))?,
        )
    }

    /// Lists the manifests that refer to `subject`, and says whether the registry has the referrers
    /// API. Without that API, clients maintain the list under a tag.
    fn referrers(&self, subject: &Artifact) -> anyhow::Result<(Vec<Descriptor>, bool)> {
        let parse = |json: &[u8]| {
            let index = serde_json::from_slice::<Index>(json).map(|index| index.manifests);
            index.context("the registry sent an invalid list of signatures")
        };
        let mut url = self.base.join(&format!("referrers/sha256:{}", subject.digest()))?;
        let mut listed = Vec::new();
        for page in 0..MAX_PAGES {
            let Some(response) = self.request(url)? else {
                ensure!(page == 0, "the registry's list of signatures is incomplete; try again");
                let tagged = self.manifest(&format!("sha256-{}", subject.digest()))?;
                return Ok((tagged.as_deref().map(parse).transpose()?.unwrap_or_default(), false));
            };
            let next = next_page(&response);
            listed.extend(parse(&self.read(response, MAX_MANIFEST_BYTES)?)?);
            let Some(next) = next else { return Ok((listed, true)) };
            ensure!(
                next.origin() == self.base.origin(),
                "the registry's list of signatures continues on another host, which is not followed"
            );
            url = next;
        }
        bail!(
            "the registry's list of signatures has more than {MAX_PAGES} pages, which is the limit"
        )
    }

    fn manifest(&self, name: &str) -> anyhow::Result<Option<Vec<u8>>> {
        let raw = self.get(&format!("manifests/{name}"), MAX_MANIFEST_BYTES)?;
        if let Some(raw) = raw.as_ref().filter(|_| name.starts_with("sha256:")) {
            verify_digest(name, raw)?;
        }
        Ok(raw)
    }

    fn fetch(&self, raw: Vec<u8>, limit: u64) -> anyhow::Result<Artifact> {
        let size = Manifest::parse(&raw)?
            .blobs()
            .fold(0, |size: u64, blob| size.saturating_add(blob.size));
        ensure!(
            size <= limit,
            "the artifact is larger than {} MiB, which is the limit; \
             ask its publisher to split it",
            limit >> 20
        );
        Artifact::assemble(raw, |blob| {
            self.get(&format!("blobs/{}", blob.digest), blob.size)?.with_context(|| {
                format!(
                    "the registry does not have the blob {}; \
                     ask the publisher to push the artifact again",
                    blob.digest
                )
            })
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
            let started = ensure_success(
                self.send(self.client.post(self.base.join("blobs/uploads/")?).body(""))?,
            )?;
            let location = self.base.join(
                started
                    .headers()
                    .get(LOCATION)
                    .context("the registry did not send a location for the upload")?
                    .to_str()?,
            )?;
            let request = self
                .client
                .put(location)
                .query(&[("digest", &blob.digest)])
                .header(CONTENT_TYPE, "application/octet-stream");
            ensure_success(
                self.send(
                    request
                        .timeout(self.transfer_timeout(blob.size))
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
        ensure_success(self.send(request.body(raw.to_owned()))?).map(drop)
    }

    /// Downloads at most `limit` bytes. Returns `None` only if the registry responds with 404.
    fn get(&self, path: &str, limit: u64) -> anyhow::Result<Option<Vec<u8>>> {
        let response = self.request(self.base.join(path)?)?;
        response.map(|response| self.read(response, limit)).transpose()
    }

    fn request(&self, url: Url) -> anyhow::Result<Option<Response>> {
        let accepted = format!("{}, {INDEX_TYPE}", manifest::MEDIA_TYPE);
        let response = self.send(self.client.get(url).header(ACCEPT, accepted))?;
        (response.status() != StatusCode::NOT_FOUND).then(|| ensure_success(response)).transpose()
    }

    fn read(&self, response: Response, limit: u64) -> anyhow::Result<Vec<u8>> {
        let path = response.url().path().to_owned();
        let (mut response, mut content, started) =
            (response.take(limit + 1), Vec::new(), Instant::now());
        let mut buffer = vec![0; 64 << 10];
        loop {
            let size = response
                .read(&mut buffer)
                .context("the download was interrupted; check the connection and try again")?;
            content.extend(buffer.iter().take(size));
            ensure!(
                content.len() as u64 <= limit,
                "the registry sent more than the limit of {limit} bytes for {path}; \
                 check that the reference names an OCI registry"
            );
            ensure!(
                started.elapsed() < self.transfer_timeout(content.len() as u64),
                "the download timed out because the registry is too slow; \
                 try again with a longer `--timeout`"
            );
            if size == 0 {
                return Ok(content);
            }
        }
    }

    fn transfer_timeout(&self, bytes: u64) -> Duration {
        self.timeout + Duration::from_secs(bytes / MIN_BYTES_PER_SECOND)
    }

    /// Sends a request, and repeats it after the delay that a busy registry asks for.
    fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        let (request, mut retries) = (request.build()?, 0);
        loop {
            let response = self.send_with_login(&request)?;
            let Some(delay) = retry_after(&response) else { return Ok(response) };
            ensure!(retries < MAX_RETRIES && delay <= self.timeout, RetryLater(delay));
            retries += 1;
            thread::sleep(delay);
        }
    }

    /// If the registry responds with 401, logs in and sends the request once more.
    fn send_with_login(&self, request: &Request) -> anyhow::Result<Response> {
        let attempt = || {
            let mut request = request.try_clone().context("cannot repeat the request")?;
            // The registry may direct an upload to another host, which must not get the credentials.
            if let Some(value) = self
                .authorization
                .borrow()
                .clone()
                .filter(|_| request.url().origin() == self.base.origin())
            {
                request.headers_mut().insert(AUTHORIZATION, value);
            }
            self.client.execute(request).with_context(|| {
                format!(
                    "the registry {} did not respond; check its address and your connection",
                    self.reference.registry
                )
            })
        };
        let response = attempt()?;
        if response.status() != StatusCode::UNAUTHORIZED
            || response.url().origin() != self.base.origin()
        {
            return Ok(response);
        }
        let registry = &self.reference.registry;
        let credentials = Credentials::find(registry)?;
        self.authorization.replace(Some(credentials.authorize(
            &response,
            registry,
            &self.client,
        )?));
        let response = attempt()?;
        if response.status() == StatusCode::UNAUTHORIZED {
            return Err(credentials.denied(registry));
        }
        Ok(response)
    }
}
