//! Making keys, and signing what is already built or published.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::{Network, title_under};
use crate::artifact::{Artifact, PrivateKey, PublicKey, Reference, archive};
use crate::files::{replace_file, replace_shared_file};

/// Returns the files of the private key and of the public one.
pub(crate) fn write_new_key(name: &Path) -> anyhow::Result<[PathBuf; 2]> {
    let [private, public] = ["key", "pub"].map(|end| name.with_added_extension(end));
    for path in [&private, &public] {
        ensure!(!path.exists(), "{} exists already", path.display());
    }
    let (private_text, public_text) = PrivateKey::generate()?;
    replace_file(&private, private_text)?;
    replace_shared_file(&public, public_text)?;
    Ok([private, public])
}

pub(crate) fn in_file(path: &Path, key: &PrivateKey) -> anyhow::Result<(Artifact, PublicKey)> {
    ensure!(
        path.extension().is_none_or(|end| end != "wasm"),
        "a component has no place for a signature; use `fusebox push --key`"
    );
    let mut artifact = archive::read(path)?;
    let signer = artifact.sign(key)?;
    replace_shared_file(path, archive::to_bytes(&artifact)?)?;
    Ok((artifact, signer))
}

pub(crate) fn in_registry(
    reference: &Reference,
    key: &PrivateKey,
    network: Network,
) -> anyhow::Result<(Artifact, PublicKey)> {
    let mut artifact =
        network.fetch(reference, None).with_context(|| format!("cannot pull {reference}"))?;
    title_under(&artifact, reference)?;
    // The registry has the others already.
    artifact.signatures.clear();
    let signer = artifact.sign(key)?;
    network.push_signatures(&artifact, reference)?;
    Ok((artifact, signer))
}
