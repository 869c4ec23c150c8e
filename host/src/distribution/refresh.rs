//! Takes up the latest release of the machine's channel.

use anyhow::{Context, ensure};
use fusebox_core::event::Fingerprint;
use fusebox_core::text::one_line;
use jiff::Timestamp;

use super::network::Network;
use crate::artifact::{Artifact, BundleVersion, Keyring, PublicKey, Release};
use crate::config::{self, FollowedChannel, Home, VerifiedRelease};
use crate::journal::Journal;
use crate::loader::{self, Workload};
use crate::store::Record;

const MAX_PROBLEM_CHARS: usize = 500;

/// Refreshes the channel, and stores the outcome. After a failure, the last good version remains.
pub(crate) fn refresh(
    channel: &mut FollowedChannel,
    journal: &Journal,
    home: &Home,
    network: Network,
) -> anyhow::Result<()> {
    let before = channel.state.clone();
    let outcome = verify_release(channel, network).and_then(|release| {
        // The release's revocations hold even if its bundle turns out to be unusable.
        let verified = channel.state.clone();
        put_in_force(channel, &release, home, network).inspect_err(|_| channel.state = verified)
    });
    let state = &mut channel.state;
    state.problem =
        outcome.as_ref().err().map(|error| one_line(&format!("{error:#}"), MAX_PROBLEM_CHARS));
    state.paused_until = outcome.as_ref().err().and_then(Network::end_of_pause);
    if let Some(bundle) = state.bundle.clone()
        && (&state.bundle, &state.shadow) != (&before.bundle, &before.shadow)
    {
        let record = Record::Channel {
            channel: channel.settings.reference.clone(),
            is_rollback: before.bundle.is_some_and(|old| old.version > bundle.version),
            bundle,
            shadow: state.shadow.clone(),
        };
        journal.write(|commit| commit.append(&record))?;
    }
    channel.save()?;
    if outcome.is_err()
        && let Err(error) = compile(channel, home)
    {
        tracing::warn!("the last good version does not load: {error:#}");
    }
    outcome.with_context(|| format!("cannot refresh {}", channel.reference))
}

fn verify_release(channel: &mut FollowedChannel, network: Network) -> anyhow::Result<Release> {
    let (_, digest) = network.tagged_manifest(&channel.reference)?.context(
        "the registry has no such tag; publish a release with `fusebox channel publish`",
    )?;
    let known = channel.state.release.as_ref();
    if known.is_some_and(|known| known.digest == digest)
        && let Ok(release) = channel.store.artifact(&digest).and_then(|stored| stored.release())
    {
        return Ok(release);
    }

    let artifact = network.fetch(&channel.reference, Some(&digest))?;
    let release = artifact.release()?;
    let configured = Keyring { revoked: channel.revocations(), ..channel.keyring.clone() };
    let trusted = with_keys(&configured, known.iter().flat_map(|known| &known.keys))?;
    trusted.signer(&artifact)?;
    let name = channel.reference.channel_name()?;
    ensure!(release.channel == name, "the release was signed for {}, not {name}", release.channel);
    if let Some(known) = known.filter(|known| known.digest != digest) {
        ensure!(
            release.published > known.published,
            "the registry offers a release of {:.0}, which is older than the one of {:.0} that this machine has accepted; a rollback needs a new release",
            release.published,
            known.published
        );
    }

    let mut trusted_through = with_keys(&trusted, &release.keys)?.signers(&artifact);
    if configured.signer(&artifact).is_err() {
        trusted_through.extend(known.into_iter().flat_map(|known| known.trusted_through.clone()));
    }
    channel.store.put_artifact(&artifact)?;
    let (published, keys) = (release.published, release.keys.clone());
    channel.state.release = Some(VerifiedRelease { digest, published, keys, trusted_through });
    channel.state.revoked.extend(&release.revoked);
    Ok(release)
}

fn with_keys<'a>(
    keyring: &Keyring,
    more: impl IntoIterator<Item = &'a String>,
) -> anyhow::Result<Keyring> {
    let mut keyring = keyring.clone();
    for pem in more {
        keyring.keys.push(PublicKey::from_pem(pem)?);
    }
    Ok(keyring)
}

fn put_in_force(
    channel: &mut FollowedChannel,
    release: &Release,
    home: &Home,
    network: Network,
) -> anyhow::Result<()> {
    let (state, now) = (&mut channel.state, Timestamp::now());
    if state.seed.is_empty() {
        state.seed = getrandom::u64()?.to_string();
    }
    let (bundle, shadow) = choose(release, &state.seed);
    if let Some(old) = state.bundle.take().filter(|old| old.version != bundle.version) {
        let is_rollback = old.version > bundle.version;
        ensure!(
            !is_rollback || release.rollback_from.as_ref() >= Some(&old.version),
            "the release has the older version {}, and does not allow a rollback from {}",
            bundle.version,
            old.version
        );
        state.rollback = is_rollback.then_some((old.version, now));
    }
    (state.bundle, state.shadow) = (Some(bundle.clone()), shadow.cloned());
    (state.refreshed, state.problem) = (Some(now), None);

    for wanted in [bundle].into_iter().chain(shadow) {
        let digest = wanted.hex()?;
        channel.revocations().check_digest(digest)?;
        if !channel.store.artifact(digest).as_ref().is_ok_and(Artifact::is_complete) {
            channel.store.put_artifact(&network.fetch(&channel.reference, Some(digest))?)?;
        }
    }
    compile(channel, home).with_context(|| format!("version {} does not load", bundle.version))
}

/// Returns the version to enforce on the machine with this seed, and the one to run in shadow mode.
fn choose<'a>(release: &'a Release, seed: &str) -> (&'a BundleVersion, Option<&'a BundleVersion>) {
    // A machine keeps its place while the share grows, and gets a new place for each version.
    let trial = release.trial.as_ref().filter(|trial| {
        let place = u64::from(Fingerprint::of(format!("{seed} {}", trial.bundle.version))) % 100;
        place < trial.percent.into()
    });
    match trial {
        Some(trial) if !trial.shadow => (&trial.bundle, None),
        trial => (&release.bundle, trial.map(|trial| &trial.bundle)),
    }
}

/// A hook cannot compile a policy, so this also repairs a cache that was cleared.
fn compile(channel: &FollowedChannel, home: &Home) -> anyhow::Result<()> {
    Ok(loader::local(config::with_channel(channel)?, home, Workload::Light)?.compile()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::artifact::{Revocations, Trial};

    #[test]
    fn trial_reaches_its_share_and_keeps_its_machines_as_it_grows() {
        let version =
            |text: &str| BundleVersion { version: text.parse().unwrap(), digest: text.into() };
        let machines = |percent| {
            let release = Release {
                channel: String::new(),
                published: Timestamp::UNIX_EPOCH,
                bundle: version("1.0.0"),
                trial: Some(Trial { bundle: version("2.0.0"), shadow: false, percent }),
                rollback_from: None,
                keys: Vec::new(),
                revoked: Revocations::default(),
            };
            let is_chosen = |seed: &u32| choose(&release, &seed.to_string()).0.version.major == 2;
            (0..1000).filter(is_chosen).collect::<Vec<_>>()
        };
        assert_eq!((machines(0).len(), machines(100).len()), (0, 1000));
        assert!((70..130).contains(&machines(10).len()));
        let more = machines(50);
        assert!(machines(10).iter().all(|machine| more.contains(machine)));
    }
}
