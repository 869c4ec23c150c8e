//! Creates and verifies signatures in the format of cosign 3.
//!
//! A signature is a Sigstore bundle that contains an in-toto statement about a manifest's digest.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys::{PrivateKey, PublicKey};

/// Limits the work that an untrusted registry or archive can cause.
pub(super) const MAX_SIGNATURES: usize = 64;
pub(super) const MEDIA_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// Only this predicate approves an artifact. The same key may sign others, such as scan results.
pub(super) const PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
/// One signature of an artifact. It has not been verified.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub(super) bundle: String,
    #[serde(rename = "stated_key")]
    pub(super) embedded_key: Option<String>,
}

impl Signature {
    /// Signs the manifest with this digest.
    pub(super) fn new(digest: &str, key: &PrivateKey) -> anyhow::Result<Self> {
        let statement = json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{ "digest": { "sha256": digest }, "annotations": {} }],
            "predicateType": PREDICATE,
            "predicate": {},
        })
        .to_string();
        let public = key.public()?;
        let signature = key.sign(&pre_authentication_encoding(statement.as_bytes()));
        let bundle = json!({
            "mediaType": MEDIA_TYPE,
            "verificationMaterial": { "publicKey": { "hint": public.to_string() } },
            "dsseEnvelope": {
                "payload": STANDARD.encode(statement),
                "payloadType": PAYLOAD_TYPE,
                "signatures": [{ "sig": STANDARD.encode(signature) }],
            },
        });
        Ok(Self { bundle: bundle.to_string(), embedded_key: Some(public.to_pem()) })
    }

    /// Returns the digest that is signed, or `None` unless this is a valid signature by `key`.
    pub(super) fn signed_digest(&self, key: &PublicKey) -> Option<String> {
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

/// Returns the bytes that are signed for a payload, as the DSSE specification defines them.
fn pre_authentication_encoding(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload]
        .concat()
}
