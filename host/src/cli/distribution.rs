//! The `bundle`, `channel`, `sign`, `push` and `pull` commands.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use fusebox_core::files::replace_shared_file;
use fusebox_core::settings::Source;
use fusebox_core::text::Escaped;
use jiff::SignedDuration;

use super::exit::Exit;
use super::options::ConfigArgs;
use super::output::{self, print_json};
use super::parsers::duration;
use crate::artifact::{Artifact, PrivateKey, Reference, archive};
use crate::config::Home;
use crate::distribution::diff::{Diff, title};
use crate::distribution::pull::Pull;
use crate::distribution::{self, Network, checked_identity, signing};

#[derive(Subcommand)]
pub(super) enum DistributionCommand {
    /// Build and compare bundles, which are versioned sets of policies with their settings
    #[command(subcommand)]
    Bundle(BundleCommand),
    /// Decide which version of a bundle your organization's machines use
    #[command(subcommand)]
    Channel(ChannelCommand),
    /// Sign a bundle archive or an artifact in a registry, in the format of cosign
    Sign(SignArgs),
    /// Publish a bundle or a single policy to an OCI registry
    Push {
        /// The bundle archive or .wasm component to publish
        file: PathBuf,
        /// Where to publish it, such as `oci://registry.example.com/acme/rules:1.0.0`
        reference: Reference,
        /// Sign the artifact with this private key
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
        #[command(flatten)]
        timeout: TimeoutArgs,
    },
    /// Download, verify and pin the bundles and policies that the configuration refers to
    Pull(PullArgs),
}

#[derive(Subcommand)]
pub(super) enum BundleCommand {
    /// Build a reproducible bundle archive from a manifest
    Build {
        /// The manifest that lists the bundle's name, version, policies and settings
        #[arg(default_value = "bundle.toml")]
        manifest: PathBuf,
        /// Write the archive to this file [default: NAME-VERSION.tar]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Show how two bundles differ in their policies, digests, settings and capabilities
    Diff {
        /// The old bundle: an archive, a manifest, a preset or an oci:// reference
        from: String,
        /// The new bundle, in any of the same forms
        to: String,
        /// Print the differences as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        timeout: TimeoutArgs,
    },
}

#[derive(Subcommand)]
pub(super) enum ChannelCommand {
    /// Sign and publish the release that a channel's file describes
    Publish {
        /// The file that names the channel, its version, any trial, and its keys
        #[arg(default_value = "channel.toml")]
        file: PathBuf,
        /// Sign with this private key. While you rotate keys, pass both the old and the new one
        #[arg(long, value_name = "FILE", required = true)]
        key: Vec<PathBuf>,
        /// Publish without comparing this release with the one in the registry
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        timeout: TimeoutArgs,
    },
}

#[derive(Args)]
pub(super) struct SignArgs {
    /// The bundle archive or oci:// reference to sign
    #[arg(required_unless_present = "new_key", requires = "key")]
    target: Option<String>,
    /// Sign with this private key. Its password is read from `COSIGN_PASSWORD`
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Write a new key pair to NAME.key and NAME.pub instead of signing
    #[arg(long, value_name = "NAME", conflicts_with_all = ["target", "key"])]
    new_key: Option<PathBuf>,
    #[command(flatten)]
    timeout: TimeoutArgs,
}

#[derive(Args)]
pub(super) struct PullArgs {
    /// Download and verify only this artifact, and write it to an archive
    #[arg(conflicts_with_all = ["update", "from"])]
    reference: Option<Reference>,
    /// Update these pins to the current digests of their tags, and show the changes [default: all]
    #[arg(long, value_name = "NAME", num_args = 0..)]
    update: Option<Vec<String>>,
    /// Read the artifacts from these archives instead of the network
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    /// Also write each artifact to this directory, for use with `--from` on another machine
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Trust this public key instead of the configured keys. Requires a reference
    #[arg(long, value_name = "FILE", requires = "reference")]
    key: Vec<String>,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    timeout: TimeoutArgs,
}

#[derive(Args)]
pub(super) struct TimeoutArgs {
    /// How long to wait when a registry sends no data
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    timeout: SignedDuration,
}

impl TimeoutArgs {
    fn network(&self) -> Network {
        Network { timeout: self.timeout.unsigned_abs() }
    }
}

impl DistributionCommand {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let (home, mut out) = (Home::locate()?, output::styled_stdout());
        match self {
            Self::Bundle(BundleCommand::Build { manifest, output }) => {
                let bundle = distribution::build(Source::read(&manifest)?, &home)?;
                let default_path = || format!("{}-{}.tar", bundle.name, bundle.version).into();
                save(&Artifact::from_bundle(&bundle)?, &output.unwrap_or_else(default_path))?;
            }
            Self::Bundle(BundleCommand::Diff { from, to, json, timeout }) => {
                let open = |name: &str| {
                    if Reference::is_reference(name) {
                        timeout.network().fetch(&name.parse()?, None)
                    } else {
                        distribution::open(name.as_ref(), &home)
                    }
                };
                let diff = Diff::between(&open(&from)?, &open(&to)?)?;
                if json { print_json(&diff)? } else { diff.write(&mut out)? }
            }
            Self::Channel(ChannelCommand::Publish { file, key, force, timeout }) => {
                let keys: anyhow::Result<Vec<_>> =
                    key.iter().map(|path| PrivateKey::read(path)).collect();
                let (channel, release) =
                    distribution::publish(&file, &keys?, force, timeout.network())?;
                writeln!(out, "Published to {channel}: {release}.")?;
            }
            Self::Sign(args) => args.run(&mut out)?,
            Self::Push { file, reference, key, timeout } => {
                let mut artifact = distribution::open(&file, &home)?;
                let identity = checked_identity(&artifact, &reference)?;
                key.iter().try_for_each(|key| artifact.sign(&PrivateKey::read(key)?).map(drop))?;
                push(&artifact, &reference, timeout.network())
                    .with_context(|| format!("cannot push {reference}"))?;
                let state = if artifact.signatures.is_empty() { "unsigned" } else { "signed" };
                writeln!(
                    out,
                    "Pushed {}, {state}, to {reference}\nsha256:{}",
                    Escaped(identity),
                    artifact.digest()
                )?;
            }
            Self::Pull(args) => args.run(&home, &mut out)?,
        }
        Ok(Exit::Success)
    }
}

impl SignArgs {
    fn run(self, out: &mut impl Write) -> anyhow::Result<()> {
        let Some((target, key)) = self.target.zip(self.key) else {
            return write_key_pair(&self.new_key.unwrap_or_default(), out);
        };
        let key = PrivateKey::read(&key)?;
        let (artifact, signer) = if Reference::is_reference(&target) {
            signing::sign_in_registry(&target.parse()?, &key, self.timeout.network())?
        } else {
            signing::sign_archive(target.as_ref(), &key)?
        };
        Ok(writeln!(
            out,
            "Signed {} with the key {signer}\nsha256:{}",
            Escaped(title(&artifact)?),
            artifact.digest()
        )?)
    }
}

fn push(artifact: &Artifact, reference: &Reference, network: Network) -> anyhow::Result<()> {
    if reference.channel_name().is_ok() {
        ensure!(
            !network.tagged_manifest(reference)?.is_some_and(|(manifest, _)| manifest.is_release()),
            "the tag is a channel; push to a version's tag, and then run `fusebox channel publish`"
        );
    }
    network.push(artifact, reference)
}

fn write_key_pair(name: &Path, out: &mut impl Write) -> anyhow::Result<()> {
    let [private, public] = signing::write_key_pair(name)?;
    Ok(writeln!(
        out,
        "Wrote the private key {} and the public key {}. Keep the private key \
         secret, and add the public key to `trust.keys`.",
        Escaped(private.display()),
        Escaped(public.display())
    )?)
}

impl PullArgs {
    fn run(self, home: &Home, out: &mut impl Write) -> anyhow::Result<()> {
        let network = self.timeout.network();
        if let Some(reference) = &self.reference {
            let keyring = self.config.keyring(&self.key, Some(reference), home)?;
            let pull = || {
                network
                    .fetch(reference, None)
                    .and_then(|artifact| keyring.verify(&artifact, reference).map(|()| artifact))
            };
            let artifact = pull().with_context(|| format!("cannot pull {reference}"))?;
            return save(
                &artifact,
                &self.save.unwrap_or_default().join(reference.file_name(&artifact.digest())),
            );
        }
        let pull = Pull {
            network,
            archives: &self.from,
            updates: self.update.as_deref(),
            save_to: self.save.as_deref(),
            home,
            out,
        };
        for lock in pull.run(self.config.source(home)?)? {
            writeln!(
                out,
                "Wrote {}. Run `fusebox trust` so that hooks use the new pins.",
                Escaped(lock.display())
            )?;
        }
        Ok(())
    }
}

fn save(artifact: &Artifact, path: &Path) -> anyhow::Result<()> {
    replace_shared_file(path, archive::to_bytes(artifact)?)?;
    Ok(writeln!(
        output::stdout(),
        "Wrote {}: {}\nsha256:{}",
        Escaped(path.display()),
        Escaped(title(artifact)?),
        artifact.digest()
    )?)
}
