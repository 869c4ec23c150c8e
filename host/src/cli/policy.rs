//! The `policy` commands.

use std::env;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Subcommand;
use fusebox_core::engine::PolicySpec;
use fusebox_core::pipeline::Pipeline;
use fusebox_core::settings::{BundleManifest, Settings, Source};
use fusebox_core::text::Escaped;

use super::exit::Exit;
use super::options::ConfigArgs;
use super::output::{self, print_json, print_warning};
use super::parsers::one_of;
use crate::artifact::Reference;
use crate::authoring::case::Case;
use crate::authoring::case_runner::CaseRunner;
use crate::authoring::inspect::{self, Inspection};
use crate::authoring::project::{Language, Project};
use crate::authoring::rule_examples::{self, ExampleTotals};
use crate::authoring::{build, listing, reference, starter};
use crate::config::{self, FollowedChannel, Home, MachineFile};
use crate::distribution::{Network, RemoteInspection};
use crate::loader::{self, Workload};
use crate::replay::Recordings;
use crate::term::count;

#[derive(Subcommand)]
pub(super) enum PolicyCommand {
    /// Create a policy in a new directory, with a test case and a copy of the SDK
    New {
        /// The directory to create. Its last component is the policy's name
        name: PathBuf,
        /// The language to write the policy in
        #[arg(long, default_value = "rust", value_parser = one_of::<Language, _>(Language::ALL.map(Language::as_str)))]
        lang: Language,
    },
    /// Build the policy in the current directory into NAME.wasm
    Build,
    /// Run test cases against a built policy in the real sandbox. Outside a policy's project, run
    /// the examples of the configuration's rules
    Test {
        /// The test case files to run [default: tests/*.jsonl]
        cases: Vec<PathBuf>,
        /// A .wasm component or the name of a standard policy [default: the policy in the current
        /// directory]
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
        /// Run the examples of the rules in this configuration file
        #[arg(long, value_name = "FILE", conflicts_with_all = ["cases", "policy"])]
        config: Option<PathBuf>,
        /// Run the examples of the rules in this bundle manifest
        #[arg(long, value_name = "FILE", conflicts_with_all = ["cases", "policy", "config"])]
        bundle: Option<PathBuf>,
    },
    /// Print a test case made from a recorded session, with the policy's current findings as the
    /// expected results
    Cut {
        /// A transcript, or the id of a session in the journal
        session: PathBuf,
        /// Include only this range of tool calls, such as 12-20
        #[arg(long, value_name = "FROM-TO", value_parser = parse_range)]
        calls: Option<RangeInclusive<u64>>,
        /// A .wasm component or the name of a standard policy [default: the policy in the current
        /// directory]
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
    /// Show a policy's digest, version, rules and settings, and what it can read
    Inspect {
        /// A .wasm component, an oci:// reference, or the name of a configured or standard policy
        /// [default: the policy in the current directory]
        policy: Option<PathBuf>,
        /// For a reference, trust this public key instead of the configured keys
        #[arg(long, value_name = "FILE", requires = "policy")]
        key: Vec<String>,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
        /// Print the policy's reference page as Markdown
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
    },
    /// List the policies that apply to this project, and where each comes from
    List {
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        config: ConfigArgs,
    },
    /// Compile the policies that apply to this project, so that hooks can use them
    Compile {
        #[command(flatten)]
        config: ConfigArgs,
    },
}

impl PolicyCommand {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let (home, mut out) = (Home::locate()?, output::styled_stdout());
        match self {
            Self::New { name, lang } => {
                starter::create(&name, lang)?;
                writeln!(
                    out,
                    "Created a policy, a test case and a README. To build and test the policy, run:\n  cd {} && fusebox policy build && fusebox policy test",
                    Escaped(name.display())
                )?;
            }
            Self::Build => {
                let component = build::build(&Project::find(&env::current_dir()?)?)?;
                Inspection::new(&inspect::open(&component)?, &home)?.write_heading(&mut out)?;
                writeln!(out, "Wrote {}", Escaped(component.display()))?;
            }
            Self::Test { bundle: Some(path), .. } => {
                let manifest =
                    BundleManifest::parse(Source::read(&path)?, &mut config::resolve_local)?;
                test_rules(manifest.settings, &home)?
            }
            Self::Test { config: Some(path), .. } => test_rules(config::load(&path)?, &home)?,
            Self::Test { cases, policy: None, .. }
                if cases.is_empty() && has_only_configuration(&env::current_dir()?) =>
            {
                test_rules(ConfigArgs::default().load(&home)?, &home)?
            }
            Self::Test { cases, policy, .. } => return run_tests(cases, policy, &home),
            Self::Cut { session, calls, policy } => {
                let mut runner = CaseRunner::new(&component_path(policy)?, &home)?;
                let mut recordings = Recordings::find(&[session], &home)?;
                recordings.errors.pop().map_or(Ok(()), Err)?;
                let [recording] = recordings.found.as_slice() else {
                    bail!(
                        "a case is made from one session, but {} were found; name a single transcript or session id",
                        recordings.found.len()
                    )
                };
                let pipeline = loader::local(Settings::only(Vec::new()), &home, Workload::Light)?;
                let mut case =
                    Case::from_recording(&pipeline, recording, &calls.unwrap_or(1..=u64::MAX))?;
                runner.record_expectations(&mut case)?;
                case.write(&mut output::stdout())?;
            }
            Self::Inspect { policy: Some(policy), key, json, markdown }
                if Reference::is_reference(&policy.to_string_lossy()) =>
            {
                match inspect_remote(&policy.to_string_lossy().parse()?, &key, &home)? {
                    remote if json => print_json(&remote.to_json()?)?,
                    remote if markdown => remote
                        .policies
                        .iter()
                        .try_for_each(|(_, policy)| reference::write(&mut out, policy))?,
                    remote => remote.write(&mut out)?,
                }
            }
            Self::Inspect { policy, json, markdown, .. } => {
                let spec = find_policy(&component_path(policy)?, &home)?;
                match Inspection::new(&spec, &home)? {
                    inspection if json => print_json(&inspection.to_json()?)?,
                    inspection if markdown => reference::write(&mut out, &inspection)?,
                    inspection => inspection.write(&mut out)?,
                }
            }
            Self::List { json, config } => {
                let pipeline = load_active_pipeline(&config, &home)?;
                let entries = listing::entries(&pipeline);
                if json { print_json(&entries)? } else { listing::write(&mut out, &entries)? }
            }
            Self::Compile { config } => {
                let pipeline = load_active_pipeline(&config, &home)?;
                pipeline.compile()?;
                writeln!(
                    out,
                    "Compiled {}.",
                    count(pipeline.loaded_policies().len(), "component")
                )?;
            }
        }
        Ok(Exit::Success)
    }
}

fn inspect_remote(
    reference: &Reference,
    keys: &[String],
    home: &Home,
) -> anyhow::Result<RemoteInspection> {
    let mut keyring = ConfigArgs::default().keyring(keys, Some(reference), home)?;
    if let Some(file) = MachineFile::of_organization()? {
        let machine = config::keyring(&file.trust, &file.source, Some(reference))?;
        let channel = FollowedChannel::of(&file, home)?;
        keyring.revoked.extend(&channel.map_or(machine.revoked, |channel| channel.revocations()));
        keyring.keys.extend(machine.keys.into_iter().filter(|_| keys.is_empty()));
    }
    let artifact = Network::default().fetch(reference, None);
    let artifact = artifact.with_context(|| format!("cannot pull {reference}"))?;
    RemoteInspection::new(&artifact, reference, &keyring, home)
}

/// Finds a component file, a configured policy or a standard policy, in that order.
fn find_policy(name: &Path, home: &Home) -> anyhow::Result<PolicySpec> {
    let configured = || {
        let (settings, _) = ConfigArgs::default()
            .load_active(home)
            .inspect_err(|error| tracing::warn!("cannot load the configured policies: {error:#}"))
            .ok()?;
        settings.policies.into_iter().find(|spec| *name == *spec.name)
    };
    (!name.is_file()).then(configured).flatten().map_or_else(|| inspect::open(name), Ok)
}

fn load_active_pipeline(args: &ConfigArgs, home: &Home) -> anyhow::Result<Pipeline> {
    let (settings, untrusted) = args.load_active(home)?;
    if let Some(untrusted) = untrusted {
        print_warning(untrusted.notice);
    }
    config::server_notice(&settings).into_iter().for_each(print_warning);
    loader::local(settings, home, Workload::Light)
}

/// Returns `true` if a directory has a configuration, and no test cases of a policy.
fn has_only_configuration(directory: &Path) -> bool {
    let has_cases = |project: Project| Case::find_files(&project.directory).is_ok();
    config::find(directory).is_some() && !Project::find(directory).is_ok_and(has_cases)
}

fn test_rules(settings: Settings, home: &Home) -> anyhow::Result<()> {
    let ExampleTotals { rules, failed } =
        rule_examples::run(settings, home, &mut output::styled_stdout())?;
    ensure!(rules > 0, "there is nothing to test; add `must_match` and `must_not_match` to a rule");
    ensure!(failed == 0, "{failed} of {} failed", count(rules, "rule"));
    Ok(())
}

fn run_tests(
    mut cases: Vec<PathBuf>,
    policy: Option<PathBuf>,
    home: &Home,
) -> anyhow::Result<Exit> {
    if cases.is_empty() {
        let cwd = env::current_dir()?;
        let project =
            Project::find(&cwd).ok().filter(|project| project.directory != cwd && policy.is_none());
        cases = Case::find_files(&project.map(|project| project.directory).unwrap_or_default())?;
    }
    let (mut runner, mut out, mut failed) =
        (CaseRunner::new(&component_path(policy)?, home)?, output::styled_stdout(), 0_usize);
    for case in &cases {
        failed += usize::from(!runner.run(case, &mut out)?);
    }
    runner.write_peaks(&mut out)?;
    ensure!(failed == 0, "{failed} of {} failed", count(cases.len(), "case"));
    Ok(Exit::Success)
}

/// Returns the path that the user gave, or by default the current project's built component.
fn component_path(explicit: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    if let Some(path) = explicit {
        return Ok(path);
    }
    let built = Project::find(&env::current_dir()?)?.component();
    ensure!(built.is_file(), "there is no {}; run `fusebox policy build`", built.display());
    Ok(built)
}

fn parse_range(text: &str) -> anyhow::Result<RangeInclusive<u64>> {
    let (from, to) = text.split_once('-').unwrap_or((text, text));
    let range = from.parse().ok().zip(to.parse().ok()).map(|(from, to)| from..=to);
    range
        .filter(|range| !range.is_empty())
        .context("expected a range of call numbers, such as 12-20")
}
