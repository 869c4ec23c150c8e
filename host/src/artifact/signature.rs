//! Signatures as cosign 3 makes them: a Sigstore bundle that holds an in-toto statement about a
//! manifest's digest, kept as an artifact that refers to that manifest.

use anyhow::{Context, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Artifact, Descriptor, Manifest, PrivateKey, PublicKey, Reference};

pub(super) const MEDIA_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// Other statements by the same key, such as a scan's result, are no approval.
const PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// Lets an export be checked where there is nothing else. It is never a reason for trust.
const KEY_ANNOTATION: &str = "dev.fusebox.public-key";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Signature {
    bundle: String,
    stated_key: Option<String>,
}

/// Whose signatures count.
#[derive(Default)]
pub(crate) struct Keyring {
    pub(crate) keys: Vec<PublicKey>,
    pub(crate) allows_unsigned: bool,
}

impl Artifact {
    pub(crate) fn sign(&mut self, key: &PrivateKey) -> anyhow::Result<PublicKey> {
        let subject = json!({ "digest": { "sha256": self.digest() }, "annotations": {} });
        let statement = json!({ "_type": "https://in-toto.io/Statement/v1", "subject": [subject], "predicateType": PREDICATE, "predicate": {} }).to_string();
        let (public, signed) = (key.public()?, key.sign(&signed_bytes(statement.as_bytes())));
        let bundle = json!({
            "mediaType": MEDIA_TYPE,
            "verificationMaterial": { "publicKey": { "hint": public.to_string() } },
            "dsseEnvelope": { "payload": STANDARD.encode(statement), "payloadType": PAYLOAD_TYPE, "signatures": [{ "sig": STANDARD.encode(signed) }] },
        });
        let signature = Signature { bundle: bundle.to_string(), stated_key: Some(public.to_pem()) };
        self.signatures.retain(|other| *other != signature);
        self.signatures.push(signature);
        Ok(public)
    }

    /// The keys that its signatures say that they are by.
    pub(crate) fn stated_keys(&self) -> Vec<PublicKey> {
        self.signatures
            .iter()
            .filter_map(|signature| PublicKey::from_pem(signature.stated_key.as_ref()?).ok())
            .collect()
    }
}

impl Signature {
    pub(super) fn of_referrer(referrer: &Artifact) -> Option<Self> {
        let layer = referrer.manifest.layers.iter().find(|layer| layer.is(MEDIA_TYPE))?;
        let bundle = String::from_utf8(referrer.blob(layer.hex()).ok()?.into_owned()).ok()?;
        Some(Self {
            bundle,
            stated_key: referrer.manifest.annotations.get(KEY_ANNOTATION).cloned(),
        })
    }

    pub(super) fn to_referrer(&self, subject: &Artifact) -> anyhow::Result<Artifact> {
        let empty = b"{}";
        let mut manifest = Manifest::new(
            Descriptor::of("application/vnd.oci.empty.v1+json", empty),
            vec![Descriptor::of(MEDIA_TYPE, self.bundle.as_bytes())],
        );
        (manifest.artifact_type, manifest.subject) =
            (Some(MEDIA_TYPE.to_owned()), Some(subject.descriptor()));
        let notes = [
            ("dev.sigstore.bundle.content", "dsse-envelope"),
            ("dev.sigstore.bundle.predicateType", PREDICATE),
        ];
        let notes =
            notes.into_iter().chain(self.stated_key.as_deref().map(|key| (KEY_ANNOTATION, key)));
        manifest.annotations.extend(notes.map(|(key, value)| (key.to_owned(), value.to_owned())));
        Artifact::new(manifest, [empty.to_vec(), self.bundle.clone().into_bytes()])
    }

    /// The digest that this key vouches for here, if it is the key's signature.
    fn vouches_for(&self, key: &PublicKey) -> Option<String> {
        let bundle: Value = serde_json::from_str(&self.bundle).ok()?;
        let decode = |pointer| STANDARD.decode(bundle.pointer(pointer)?.as_str()?).ok();
        let (payload, signature) =
            (decode("/dsseEnvelope/payload")?, decode("/dsseEnvelope/signatures/0/sig")?);
        let statement: Value = key
            .has_signed(&signed_bytes(&payload), &signature)
            .then(|| serde_json::from_slice(&payload))?
            .ok()?;
        let digest = statement.pointer("/subject/0/digest/sha256")?.as_str()?;
        (statement.get("predicateType")? == PREDICATE).then(|| digest.to_owned())
    }
}

impl Keyring {
    /// The trusted key that has signed the artifact.
    pub(crate) fn signer(&self, artifact: &Artifact) -> anyhow::Result<&PublicKey> {
        let digest = artifact.digest();
        let vouched = self.keys.iter().flat_map(|key| {
            artifact
                .signatures
                .iter()
                .filter_map(move |signature| Some((key, signature.vouches_for(key)?)))
        });
        let vouched: Vec<_> = vouched.collect();
        match vouched.iter().find(|(_, subject)| *subject == digest) {
            Some((key, _)) => Ok(key),
            None if artifact.signatures.is_empty() => bail!("it is unsigned"),
            None if !vouched.is_empty() => {
                bail!("it has been altered: its signature is of other content")
            }
            None => bail!("it is signed, but by no key that you trust"),
        }
    }

    /// Whether an artifact may be used as what a reference names.
    pub(crate) fn admit(&self, artifact: &Artifact, reference: &Reference) -> anyhow::Result<()> {
        if !self.allows_unsigned {
            let cure = if artifact.signatures.is_empty() {
                "have its publisher run `fusebox sign`"
            } else {
                "list its publisher's key in `trust.keys`"
            };
            self.signer(artifact).map_err(|error| {
                anyhow::anyhow!("{error}; {cure}, or set `trust.allow_unsigned = true`")
            })?;
        }
        match artifact.identity() {
            None if self.allows_unsigned => Ok(()),
            identity => identity
                .context("it states no name and version for its signature to cover")
                .and_then(|(name, version)| reference.admit(&name, &version)),
        }
    }
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload]
        .concat()
}
