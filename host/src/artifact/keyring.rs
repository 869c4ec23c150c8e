//! Checks an artifact's signatures against the trusted keys.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::keys::PublicKey;
use super::manifest::parse_digest;
use super::model::Artifact;
use super::reference::Reference;

/// The keys whose signatures are trusted.
#[derive(Clone, Default)]
pub(crate) struct Keyring {
    pub(crate) keys: Vec<PublicKey>,
    pub(crate) allows_unsigned: bool,
    pub(crate) revoked: Revocations,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Revocations {
    /// The fingerprints of keys.
    pub(crate) keys: BTreeSet<String>,
    /// The digests of artifacts, each with its `sha256:` prefix.
    pub(crate) digests: BTreeSet<String>,
}

impl Revocations {
    /// Reads the lists of a file in `directory`. A key is a fingerprint, PEM text or a path.
    pub(crate) fn read(
        keys: &[String],
        digests: &[String],
        directory: &Path,
    ) -> anyhow::Result<Self> {
        let fingerprint = |entry: &String| {
            if PublicKey::is_fingerprint(entry) {
                return Ok(entry.clone());
            }
            PublicKey::read(entry, directory).map(|key| key.to_string())
        };
        digests.iter().try_for_each(|digest| parse_digest(digest).map(drop))?;
        Ok(Self {
            keys: keys.iter().map(fingerprint).collect::<anyhow::Result<_>>()?,
            digests: digests.iter().cloned().collect(),
        })
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        self.keys.extend(other.keys.iter().cloned());
        self.digests.extend(other.digests.iter().cloned());
    }

    /// `digest` is in hexadecimal.
    pub(crate) fn check_digest(&self, digest: &str) -> anyhow::Result<()> {
        ensure!(
            !self.digests.contains(&format!("sha256:{digest}")),
            "sha256:{digest} has been revoked; use another version"
        );
        Ok(())
    }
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
         add its publisher's key to `trust.keys` (or to `--key`, if you use that option), \
         or list this repository for it in `trust.limited_keys`"
    )]
    UntrustedKey,
    #[error(
        "the key that signed the artifact has been revoked; \
         ask its publisher to sign it with a current key"
    )]
    RevokedKey,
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
                    Some(signed) if signed != digest => error = SignatureError::Altered,
                    Some(_) if self.is_revoked(key) => error = SignatureError::RevokedKey,
                    Some(_) => return Ok(key),
                    None => {}
                }
            }
        }
        Err(error)
    }

    /// Returns the fingerprint of every key here that has signed the artifact, even a revoked one.
    pub(crate) fn signers(&self, artifact: &Artifact) -> BTreeSet<String> {
        let digest = Some(artifact.digest());
        let has_signed = |key: &&PublicKey| {
            artifact.signatures.iter().any(|signature| signature.signed_digest(key) == digest)
        };
        self.keys.iter().filter(has_signed).map(ToString::to_string).collect()
    }

    pub(crate) fn is_revoked(&self, key: &PublicKey) -> bool {
        self.revoked.keys.contains(&key.to_string())
    }

    /// Checks that an artifact has a trusted signature and is the one that `reference` asks for.
    pub(crate) fn verify(&self, artifact: &Artifact, reference: &Reference) -> anyhow::Result<()> {
        self.revoked.check_digest(&artifact.digest())?;
        if !self.allows_unsigned {
            self.signer(artifact).map_err(|error| match error {
                SignatureError::Altered | SignatureError::RevokedKey => anyhow!(error),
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
