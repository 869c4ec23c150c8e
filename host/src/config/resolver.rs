//! Reads a configuration's components and bundles from files or the store, never from the network.

use std::path::PathBuf;

use anyhow::{Context, bail};
use fusebox_core::settings::{
    Contents, Source, SourceContext, SourceRequest, Trust, read_component, resolve_file,
};

use super::home::Home;
use crate::artifact::{Artifact, Keyring, Lock, PublicKey, Reference, Revocations, Store, archive};

/// Reads the keys that a configuration file trusts, including those that are limited to `reference`.
pub(crate) fn keyring(
    trust: &Trust,
    file: &Source,
    reference: Option<&Reference>,
) -> anyhow::Result<Keyring> {
    let covers = |pattern: &String| reference.is_some_and(|reference| reference.is_in(pattern));
    let limited = trust.limited_keys.iter().filter(|entry| entry.repositories.iter().any(covers));
    let entries = trust.keys.iter().chain(limited.map(|entry| &entry.key));
    let keys = entries.map(|entry| PublicKey::read(entry, file.directory()));
    Ok(Keyring {
        keys: keys.collect::<anyhow::Result<_>>()?,
        allows_unsigned: trust.allow_unsigned,
        revoked: revocations(trust, file)?,
    })
}

pub(crate) fn revocations(trust: &Trust, file: &Source) -> anyhow::Result<Revocations> {
    Revocations::read(&trust.revoked_keys, &trust.revoked_digests, file.directory())
}

/// Returns the file that decides what a source refers to: the lock file for a registry reference,
/// and otherwise the source itself.
pub(crate) fn defining_file(request: &SourceRequest) -> PathBuf {
    if Reference::is_reference(request.source) {
        Lock::path_for(&request.context.file.path)
    } else {
        request.context.file.directory().join(request.source)
    }
}

/// Reads a source. An artifact from a registry is verified every time, before anything is compiled.
pub(crate) fn resolve_local(request: &SourceRequest) -> anyhow::Result<Contents> {
    match read_artifact(request)? {
        Some((artifact, _)) => artifact.contents(),
        None if request.is_text => resolve_file(request),
        None => read_component(&defining_file(request)).map(Contents::Component),
    }
}

/// Returns the artifact that a source names, and the keys that it was verified with. Returns `None`
/// for a plain file.
pub(crate) fn read_artifact(
    request: &SourceRequest,
) -> anyhow::Result<Option<(Artifact, Keyring)>> {
    let (path, SourceContext { trust, file, .. }) = (defining_file(request), request.context);
    if request.is_text {
        return Ok(None);
    }
    if !Reference::is_reference(request.source) {
        if path.extension().is_none_or(|extension| extension != "tar") {
            return Ok(None);
        }
        let artifact = archive::read(&path)?;
        revocations(trust, file)?.check_digest(&artifact.digest())?;
        return Ok(Some((artifact, Keyring::default())));
    }
    let (reference, lock): (Reference, _) = (request.source.parse()?, Lock::read(&path)?);
    let Some(digest) = reference.digest.as_deref().or(lock.digest_of(request.source)) else {
        bail!("{} does not pin this reference; run `fusebox pull`", path.display())
    };
    let artifact = Store::new(&Home::locate()?.state)
        .artifact(digest)
        .context("the artifact is not in this machine's store; run `fusebox pull`")?;
    let keyring = keyring(trust, file, Some(&reference))?;
    keyring.verify(&artifact, &reference)?;
    Ok(Some((artifact, keyring)))
}
