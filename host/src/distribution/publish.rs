//! Turns a channel's file into a signed release, and publishes it.

use std::path::Path;

use anyhow::{Context, ensure};
use fusebox_core::settings::{Contents, Source};
use jiff::Timestamp;
use semver::Version;
use serde::Deserialize;

use super::network::Network;
use crate::artifact::{
    Artifact, BundleVersion, Keyring, PrivateKey, PublicKey, Reference, Release, Revocations, Trial,
};

/// The whole state of a channel. Nothing is taken over from the registry, which is not trusted.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ChannelFile {
    channel: String,
    version: String,
    trial: Option<TrialTable>,
    rollback_from: Option<Version>,
    #[serde(default)]
    keys: Vec<String>,
    #[serde(default)]
    revoked_keys: Vec<String>,
    #[serde(default)]
    revoked_digests: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TrialTable {
    version: String,
    #[serde(default)]
    shadow: bool,
    percent: Option<u8>,
}

/// Publishes the release that a file describes, signed with each of `keys`.
///
/// Unless `is_forced`, it must be a release that can follow the one in the registry.
pub(crate) fn publish(
    path: &Path,
    keys: &[PrivateKey],
    is_forced: bool,
    network: Network,
) -> anyhow::Result<(Reference, Release)> {
    let source = Source::read(path)?;
    let file: ChannelFile =
        toml::from_str(&source.text).with_context(|| format!("cannot read {}", path.display()))?;
    let reference: Reference = file.channel.parse()?;
    let release = file.into_release(&reference, source.directory(), keys, network)?;
    if !is_forced
        && network.tagged_manifest(&reference)?.is_some_and(|(manifest, _)| manifest.is_release())
    {
        let previous = network.fetch(&reference, None)?;
        check_successor(&previous.release()?, &release)?;
        check_keys(&previous, &release, keys)?;
    }
    let mut artifact = Artifact::from_release(&release, reference.name())?;
    keys.iter().try_for_each(|key| artifact.sign(key).map(drop))?;
    network.push(&artifact, &reference)?;
    Ok((reference, release))
}

impl ChannelFile {
    fn into_release(
        self,
        channel: &Reference,
        directory: &Path,
        signing_keys: &[PrivateKey],
        network: Network,
    ) -> anyhow::Result<Release> {
        let name = channel.channel_name()?;
        let revoked = Revocations::read(&self.revoked_keys, &self.revoked_digests, directory)?;
        let listed = self.keys.iter().map(|entry| PublicKey::read(entry, directory));
        let listed = listed.collect::<anyhow::Result<Vec<_>>>()?;
        let own =
            signing_keys.iter().map(PrivateKey::public).collect::<anyhow::Result<Vec<_>>>()?;
        let keyring =
            Keyring { keys: [&own[..], &listed].concat(), allows_unsigned: false, revoked };
        ensure!(
            !own.iter().all(|key| keyring.is_revoked(key)),
            "the file revokes every key that would sign it; add a current key with `--key`"
        );
        let resolve = |version: &str| {
            let reference = channel.with_version(version)?;
            resolve_bundle(&reference, &keyring, network)
                .with_context(|| format!("cannot use {reference}"))
        };
        let bundle = resolve(&self.version)?;
        let trial = self.trial.map(|TrialTable { version, shadow, percent }| {
            ensure!(
                shadow || percent.is_some(),
                "the trial would replace `version` everywhere; set `shadow = true` or a `percent`"
            );
            let (trial, percent) = (resolve(&version)?, percent.unwrap_or(100));
            ensure!(percent <= 100, "the trial's `percent` must be at most 100");
            ensure!(trial.version > bundle.version, "the trial must be newer than `version`");
            Ok(Trial { bundle: trial, shadow, percent })
        });
        Ok(Release {
            channel: name,
            published: Timestamp::now(),
            trial: trial.transpose()?,
            bundle,
            rollback_from: self.rollback_from,
            keys: listed.iter().map(PublicKey::to_pem).collect(),
            revoked: keyring.revoked,
        })
    }
}

fn resolve_bundle(
    reference: &Reference,
    keyring: &Keyring,
    network: Network,
) -> anyhow::Result<BundleVersion> {
    let artifact = network.fetch(reference, None)?;
    // A digest in the file identifies the bundle as well as a signature does.
    ensure!(
        reference.digest.is_some() || keyring.signer(&artifact).is_ok(),
        "none of the channel's current keys has signed it; run `fusebox sign {reference} --key KEY`, or give its digest as `VERSION@sha256:DIGEST`"
    );
    Keyring { allows_unsigned: true, ..keyring.clone() }.verify(&artifact, reference)?;
    let Contents::Bundle(bundle) = artifact.contents()? else {
        anyhow::bail!("it is a single policy, and a channel needs a bundle")
    };
    let version = bundle.version.parse().ok().with_context(|| {
        format!("a channel must order its versions, so `{}` needs the form 1.2.3", bundle.version)
    })?;
    Ok(BundleVersion { version, digest: format!("sha256:{}", artifact.digest()) })
}

/// Refuses a release that some machines would refuse, or that would leave a revocation incomplete.
fn check_successor(previous: &Release, next: &Release) -> anyhow::Result<()> {
    ensure!(
        previous.published < next.published,
        "the channel's release is dated {:.0}, which is in the future; check this machine's clock",
        previous.published
    );
    let continues = |old: &Trial| {
        next.trial.as_ref().is_some_and(|new| {
            !new.shadow && new.bundle.version == old.bundle.version && new.percent >= old.percent
        })
    };
    let ended = previous.trial.iter().filter(|trial| !trial.shadow && !continues(trial));
    // A machine that has been offline can still have the version from before the last rollback.
    let in_use = ended.map(|trial| &trial.bundle.version).chain(&previous.rollback_from);
    let newest = in_use.fold(&previous.bundle.version, Ord::max);
    ensure!(
        *newest <= next.bundle.version || next.rollback_from.as_ref() >= Some(newest),
        "machines may have version {newest}, and would refuse to go back to {}; to roll back, set `rollback_from = \"{newest}\"`",
        next.bundle.version
    );
    for old in previous.bundles() {
        ensure!(
            next.bundles().all(|new| new.version != old.version || new == old),
            "version {} has been replaced in the registry since it was released; give the new content a new version",
            old.version
        );
    }
    let (old, new) = (&previous.revoked, &next.revoked);
    let mut dropped = old.keys.difference(&new.keys).chain(old.digests.difference(&new.digests));
    dropped.next().map_or(Ok(()), |entry| {
        anyhow::bail!("the channel has revoked {entry}, which is permanent; keep it in the file")
    })
}

/// Refuses a release whose keys would leave machines unable to verify it, or the next one.
fn check_keys(
    previous: &Artifact,
    next: &Release,
    signing_keys: &[PrivateKey],
) -> anyhow::Result<()> {
    let listed = previous.release()?.keys;
    for pem in listed.iter().filter(|pem| !next.keys.contains(pem)) {
        let key = PublicKey::from_pem(pem)?.to_string();
        ensure!(
            next.revoked.keys.contains(&key),
            "machines may rely on the key {key}; keep it in `keys`, or revoke it"
        );
    }
    let keys = signing_keys.iter().map(PrivateKey::public).collect::<anyhow::Result<Vec<_>>>()?;
    let is_listed = keys.iter().any(|key| listed.contains(&key.to_pem()));
    ensure!(
        is_listed || Keyring { keys, ..Keyring::default() }.signer(previous).is_ok(),
        "the channel's release neither lists these keys nor is signed by them, so machines may refuse this one; sign with the current key too, or pass `--force` if the machines have a new key"
    );
    Ok(())
}
