//! Generates keys, and signs artifacts that are already built or published.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use fusebox_core::files::{replace_file, replace_shared_file};

use super::network::Network;
use crate::artifact::{Artifact, Identity, PrivateKey, PublicKey, Reference, archive};

/// Writes a new key pair, and returns the paths of the private key and the public key.
pub(crate) fn write_key_pair(name: &Path) -> anyhow::Result<[PathBuf; 2]> {
    let [private, public] = ["key", "pub"].map(|extension| name.with_added_extension(extension));
    for path in [&private, &public] {
        let exists =
            path.try_exists().with_context(|| format!("cannot access {}", path.display()))?;
        ensure!(
            !exists,
            "{} already exists; choose another name, or move the file away",
            path.display()
        );
    }
    let (private_text, public_text) = PrivateKey::generate()?;
    replace_file(&private, private_text)?;
    replace_shared_file(&public, public_text)?;
    Ok([private, public])
}

/// Adds a signature to an archive. Returns the artifact and the public key.
pub(crate) fn sign_archive(path: &Path, key: &PrivateKey) -> anyhow::Result<(Artifact, PublicKey)> {
    ensure!(
        path.extension().is_none_or(|extension| extension != "wasm"),
        "a .wasm file cannot contain a signature; \
         use `fusebox push --key` to sign it as you publish it"
    );
    let mut artifact = archive::read(path)?;
    let signer = artifact.sign(key)?;
    replace_shared_file(path, archive::to_bytes(&artifact)?)?;
    Ok((artifact, signer))
}

/// Adds a signature to a published artifact. Returns the artifact and the public key.
pub(crate) fn sign_in_registry(
    reference: &Reference,
    key: &PrivateKey,
    network: Network,
) -> anyhow::Result<(Artifact, PublicKey)> {
    let mut artifact =
        network.fetch(reference, None).with_context(|| format!("cannot pull {reference}"))?;
    checked_identity(&artifact, reference)?;
    // The registry already has the existing signatures.
    artifact.signatures.clear();
    let signer = artifact.sign(key)?;
    network.push_signatures(&artifact, reference)?;
    Ok((artifact, signer))
}

/// Returns the artifact's identity if clients would accept it under `reference`.
pub(crate) fn checked_identity(
    artifact: &Artifact,
    reference: &Reference,
) -> anyhow::Result<Identity> {
    let identity = artifact.identity()?.context(
        "the artifact declares no name and version for a signature to cover; \
         build it with `fusebox bundle build` or `fusebox policy build`",
    )?;
    reference
        .check_identity(&identity)
        .with_context(|| format!("clients would refuse to pull this artifact as {reference}"))?;
    Ok(identity)
}
