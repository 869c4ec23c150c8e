//! Reads a configuration's components and bundles from files or the store, never from the network.

use std::path::PathBuf;

use anyhow::{Context, bail};
use fusebox_core::settings::{
    Contents, Source, SourceRequest, Trust, read_component, resolve_file,
};

use super::home::Home;
use crate::artifact::{Keyring, Lock, PublicKey, Reference, Store, archive};

/// Reads the keys that a configuration file trusts.
pub(crate) fn keyring(trust: &Trust, file: &Source) -> anyhow::Result<Keyring> {
    let keys = trust.keys.iter().map(|entry| PublicKey::read(entry, file.directory()));
    Ok(Keyring {
        keys: keys.collect::<anyhow::Result<_>>()?,
        allows_unsigned: trust.allow_unsigned,
    })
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
    if request.is_text {
        return resolve_file(request);
    }
    let path = defining_file(request);
    if !Reference::is_reference(request.source) {
        return if path.extension().is_some_and(|extension| extension == "tar") {
            archive::read(&path)?.contents()
        } else {
            read_component(&path).map(Contents::Component)
        };
    }
    let (reference, lock): (Reference, _) = (request.source.parse()?, Lock::read(&path)?);
    let Some(digest) = reference.digest.as_deref().or(lock.digest_of(request.source)) else {
        bail!("{} does not pin this reference; run `fusebox pull`", path.display())
    };
    let artifact = Store::new(&Home::locate()?.state)
        .artifact(digest)
        .context("the artifact is not in this machine's store; run `fusebox pull`")?;
    keyring(request.context.trust, request.context.file)?.verify(&artifact, &reference)?;
    artifact.contents()
}
