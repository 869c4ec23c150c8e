//! Checks an artifact's signatures against the trusted keys.

use anyhow::{anyhow, bail};

use super::keys::PublicKey;
use super::model::Artifact;
use super::reference::Reference;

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
