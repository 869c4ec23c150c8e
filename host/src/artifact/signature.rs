//! Creates and verifies signatures in the format of cosign 3.
//!
//! A signature is a Sigstore bundle that contains an in-toto statement about a manifest's digest.
//! It is stored as a separate artifact, called a referrer, whose subject is that manifest.

use anyhow::{anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Artifact, Descriptor, Manifest, PrivateKey, PublicKey, Reference};

pub(super) const MEDIA_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// Only this predicate approves an artifact. The same key may sign others, such as scan results.
const PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// Embeds the public key, so that an export can be checked when no key is configured. An embedded
/// key is never trusted.
const KEY_ANNOTATION: &str = "dev.fusebox.public-key";

/// One signature of an artifact. It has not been verified.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Signature {
    bundle: String,
    #[serde(rename = "stated_key")]
    embedded_key: Option<String>,
}

/// The keys whose signatures are trusted.
#[derive(Default)]
pub(crate) struct Keyring {
    pub(crate) keys: Vec<PublicKey>,
    pub(crate) allows_unsigned: bool,
}

/// Why an artifact has no trusted signature.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SignatureError {
    #[error("the artifact is not signed; ask its publisher to run `fusebox sign`")]
    Unsigned,
    #[error(
        "the artifact was signed with different content, so it has been altered; \
         get a new copy from its publisher"
    )]
    Altered,
    #[error(
        "the artifact is not signed by a trusted key; \
         add its publisher's key to `trust.keys` (or to `--key`, if you use that option)"
    )]
    UntrustedKey,
}

impl Artifact {
    /// Adds a signature, and returns the public key that verifies it.
    pub(crate) fn sign(&mut self, key: &PrivateKey) -> anyhow::Result<PublicKey> {
        let subject = json!({ "digest": { "sha256": self.digest() }, "annotations": {} });
        let statement = json!({ "_type": "https://in-toto.io/Statement/v1", "subject": [subject], "predicateType": PREDICATE, "predicate": {} }).to_string();
        let (public, signed) =
            (key.public()?, key.sign(&pre_authentication_encoding(statement.as_bytes())));
        let bundle = json!({
            "mediaType": MEDIA_TYPE,
            "verificationMaterial": { "publicKey": { "hint": public.to_string() } },
            "dsseEnvelope": { "payload": STANDARD.encode(statement), "payloadType": PAYLOAD_TYPE, "signatures": [{ "sig": STANDARD.encode(signed) }] },
        });
        let signature =
            Signature { bundle: bundle.to_string(), embedded_key: Some(public.to_pem()) };
        self.signatures.retain(|other| *other != signature);
        self.signatures.push(signature);
        Ok(public)
    }

    /// Returns the public keys that are embedded in the signatures. Anyone can embed a key.
    pub(crate) fn stated_keys(&self) -> Vec<PublicKey> {
        self.signatures
            .iter()
            .filter_map(|signature| PublicKey::from_pem(signature.embedded_key.as_ref()?).ok())
            .collect()
    }
}

impl Signature {
    /// Returns `None` if the referrer is something other than a signature.
    pub(super) fn from_referrer(referrer: &Artifact) -> Option<Self> {
        let layer = referrer.manifest.layers.iter().find(|layer| layer.is(MEDIA_TYPE))?;
        let bundle = String::from_utf8(referrer.blob(layer.hex()).ok()?.into_owned()).ok()?;
        Some(Self {
            bundle,
            embedded_key: referrer.manifest.annotations.get(KEY_ANNOTATION).cloned(),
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
        let annotations = [
            ("dev.sigstore.bundle.content", "dsse-envelope"),
            ("dev.sigstore.bundle.predicateType", PREDICATE),
        ];
        let annotations = annotations
            .into_iter()
            .chain(self.embedded_key.as_deref().map(|key| (KEY_ANNOTATION, key)));
        manifest
            .annotations
            .extend(annotations.map(|(key, value)| (key.to_owned(), value.to_owned())));
        Artifact::new(manifest, [empty.to_vec(), self.bundle.clone().into_bytes()])
    }

    /// Returns the digest that is signed, or `None` unless this is a valid signature by `key`.
    fn signed_digest(&self, key: &PublicKey) -> Option<String> {
        let bundle: Value = serde_json::from_str(&self.bundle).ok()?;
        let decode = |pointer| STANDARD.decode(bundle.pointer(pointer)?.as_str()?).ok();
        let (payload, signature) =
            (decode("/dsseEnvelope/payload")?, decode("/dsseEnvelope/signatures/0/sig")?);
        let statement: Value = key
            .verify(&pre_authentication_encoding(&payload), &signature)
            .then(|| serde_json::from_slice(&payload))?
            .ok()?;
        let digest = statement.pointer("/subject/0/digest/sha256")?.as_str()?;
        (statement.get("predicateType")? == PREDICATE).then(|| digest.to_owned())
    }
}

impl Keyring {
    /// Returns the trusted key that signed the artifact.
    pub(crate) fn signer(&self, artifact: &Artifact) -> Result<&PublicKey, SignatureError> {
        if artifact.signatures.is_empty() {
            return Err(SignatureError::Unsigned);
        }
        let (digest, mut error) = (artifact.digest(), SignatureError::UntrustedKey);
        for key in &self.keys {
            for signature in &artifact.signatures {
                match signature.signed_digest(key) {
                    Some(signed) if signed == digest => return Ok(key),
                    Some(_) => error = SignatureError::Altered,
                    None => {}
                }
            }
        }
        Err(error)
    }

    /// Checks that an artifact has a trusted signature and is the one that `reference` asks for.
    pub(crate) fn verify(&self, artifact: &Artifact, reference: &Reference) -> anyhow::Result<()> {
        if !self.allows_unsigned {
            self.signer(artifact).map_err(|error| match error {
                SignatureError::Altered => anyhow!(error),
                SignatureError::Unsigned | SignatureError::UntrustedKey => {
                    anyhow!("{error}, or set `trust.allow_unsigned = true`")
                }
            })?;
        }
        match artifact.identity()? {
            Some(identity) => reference.check_identity(&identity),
            None if self.allows_unsigned => Ok(()),
            None => bail!(
                "the artifact declares no name and version for its signature to cover; \
                 ask its publisher to publish it with `fusebox push`"
            ),
        }
    }
}

/// Returns the bytes that are signed for a payload, as the DSSE specification defines them.
fn pre_authentication_encoding(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload]
        .concat()
}
