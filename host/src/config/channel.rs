//! What this machine has accepted from its channel, and the bundle that is in force as a result.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, bail, ensure};
use fusebox_core::engine::sha256;
use fusebox_core::files::{create_private_dir, replace_file};
use fusebox_core::settings::{Bundle, Channel, ChannelVersion, Contents};
use jiff::{SignedDuration, Timestamp};
use semver::Version;
use serde::{Deserialize, Serialize};

use super::home::Home;
use super::machine::MachineFile;
use super::resolver::keyring;
use crate::artifact::{BundleVersion, Keyring, Reference, Revocations, Store};
use crate::term;

/// This is added to the name of a policy that runs in shadow mode for a trial.
const TRIAL_SUFFIX: &str = "-trial";
const ROLLBACK_NOTICE_TIME: SignedDuration = SignedDuration::from_hours(24);

/// A channel, with the keys that the machine's file trusts for it.
pub(crate) struct FollowedChannel {
    pub(crate) settings: Channel,
    pub(crate) reference: Reference,
    pub(crate) keyring: Keyring,
    pub(crate) state: ChannelState,
    pub(crate) store: Store,
    path: PathBuf,
}

/// Its JSON is a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ChannelState {
    /// The latest release whose signature was valid, even if its bundle did not load.
    pub(crate) release: Option<VerifiedRelease>,
    /// Everything that any release has revoked.
    pub(crate) revoked: Revocations,
    pub(crate) bundle: Option<BundleVersion>,
    pub(crate) shadow: Option<BundleVersion>,
    /// When the bundle in force was last found to be the one that the channel names.
    pub(crate) refreshed: Option<Timestamp>,
    /// Why the latest refresh failed.
    pub(crate) problem: Option<String>,
    /// The end of a pause that the registry has asked for.
    pub(crate) paused_until: Option<Timestamp>,
    /// The version before the latest rollback, and the time of that rollback.
    pub(crate) rollback: Option<(Version, Timestamp)>,
    /// A random text that decides which trials this machine takes part in.
    pub(crate) seed: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct VerifiedRelease {
    pub(crate) digest: String,
    pub(crate) published: Timestamp,
    pub(crate) keys: Vec<String>,
    /// The fingerprints of the keys that signed it, or that led to trusting such a key.
    pub(crate) trusted_through: BTreeSet<String>,
}

impl FollowedChannel {
    /// Returns `None` if the machine follows no channel.
    pub(crate) fn find(home: &Home) -> anyhow::Result<Option<Self>> {
        MachineFile::of_organization()?.map_or(Ok(None), |file| Self::of(&file, home))
    }

    pub(crate) fn of(file: &MachineFile, home: &Home) -> anyhow::Result<Option<Self>> {
        let Some(settings) = file.organization.channel.clone() else { return Ok(None) };
        let reference: Reference = settings.reference.parse()?;
        reference.channel_name()?;
        let mut keyring = keyring(&file.trust, &file.source, Some(&reference))?;
        keyring.allows_unsigned = false;
        ensure!(
            !keyring.keys.is_empty(),
            "no key is trusted for the channel {reference}; add its publisher's key to `trust.keys`"
        );
        let path = home.state.join(format!("channels/{:.16}.json", sha256(reference.to_string())));
        let mut state: ChannelState = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => ChannelState::default(),
            json => json
                .map_err(anyhow::Error::from)
                .and_then(|json| Ok(serde_json::from_slice(&json)?))
                .with_context(|| {
                    format!("cannot read {}; remove it, and run `fusebox sync`", path.display())
                })?,
        };
        // Removing a stolen key from the machine's file also undoes whatever it has signed.
        let is_still_trusted = |release: &VerifiedRelease| {
            let mut keys = keyring.keys.iter().filter(|key| !keyring.is_revoked(key));
            keys.any(|key| release.trusted_through.contains(&key.to_string()))
        };
        if !state.release.as_ref().is_none_or(is_still_trusted) {
            state = ChannelState::default();
        }
        Ok(Some(Self { settings, reference, keyring, state, store: Store::new(&home.state), path }))
    }

    pub(crate) fn save(&self) -> anyhow::Result<()> {
        self.path.parent().into_iter().try_for_each(create_private_dir)?;
        replace_file(&self.path, serde_json::to_vec(&self.state)?)
    }

    /// Returns what the machine's file and the channel have revoked.
    pub(crate) fn revocations(&self) -> Revocations {
        let mut revoked = self.keyring.revoked.clone();
        revoked.extend(&self.state.revoked);
        revoked
    }

    /// Returns the bundle that is in force, including the policies of a trial in shadow mode.
    pub(crate) fn in_force(&self) -> anyhow::Result<(Bundle, ChannelVersion)> {
        self.load().with_context(|| {
            let cause = self.state.problem.as_ref().map(|cause| format!(" (last attempt: {cause})"));
            format!(
                "no version of {} is in force until `fusebox sync` succeeds, which hooks also start by themselves{}",
                self.reference,
                cause.unwrap_or_default()
            )
        })
    }

    fn load(&self) -> anyhow::Result<(Bundle, ChannelVersion)> {
        let ChannelState { bundle: Some(current), refreshed: Some(refreshed), .. } = &self.state
        else {
            bail!("none has been downloaded yet");
        };
        let (age, revoked) = (Timestamp::now().duration_since(*refreshed), self.revocations());
        ensure!(
            self.settings.max_age.is_none_or(|limit| age <= limit.0),
            "the last refresh was {} ago, which is longer than `channel.max_age`",
            term::duration(age)
        );
        revoked.check_digest(current.hex()?)?;
        let mut bundle = self.stored_bundle(current)?;
        let title = format!("{} {} {}", bundle.name, current.version, current.digest);
        let shadow = self.state.shadow.as_ref();
        if let Some(trial) = shadow.filter(|trial| !revoked.digests.contains(&trial.digest)) {
            add_in_shadow_mode(&mut bundle, self.stored_bundle(trial)?);
        }
        Ok((bundle, ChannelVersion { title, notices: self.notices(&current.version) }))
    }

    fn stored_bundle(&self, version: &BundleVersion) -> anyhow::Result<Bundle> {
        match self.store.artifact(version.hex()?)?.contents()? {
            Contents::Bundle(bundle) => Ok(bundle),
            _ => bail!("{} is not a bundle", version.digest),
        }
    }

    fn notices(&self, version: &Version) -> Vec<String> {
        let (name, now) = (self.reference.name(), Timestamp::now());
        let problem = self.state.problem.iter().map(|cause| {
            format!("cannot update your organization's policies, so {name} {version} stays in force: {cause}")
        });
        let rollback = self.state.rollback.iter();
        let recent = rollback.filter(|(_, time)| now.duration_since(*time) < ROLLBACK_NOTICE_TIME);
        let rollback = recent.map(|(from, _)| {
            format!("your organization rolled {name} back from {from} to {version}.")
        });
        problem.chain(rollback).collect()
    }
}

/// Adds the policies that the trial adds or changes. The others would only repeat their findings.
fn add_in_shadow_mode(bundle: &mut Bundle, mut trial: Bundle) {
    for (name, mut policy) in trial.policies {
        let is_off = policy.settings.get("mode").is_some_and(|mode| mode == "off");
        if !is_off && bundle.policies.get(&name) != Some(&policy) {
            let own_name = format!("{name}{TRIAL_SUFFIX}");
            policy.settings.insert("mode".to_owned(), "shadow".into());
            let component = trial.components.remove(&name);
            bundle.components.extend(component.map(|wasm| (own_name.clone(), wasm)));
            bundle.policies.entry(own_name).or_insert(policy);
        }
    }
}
