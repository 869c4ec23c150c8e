use std::env;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::Subcommand;
use fusebox_core::pipeline::Pipeline;
use fusebox_core::settings::Settings;
use fusebox_core::text::Escaped;

use super::{ConfigChoice, Exit, one_of, output, print_json, print_warning};
use crate::authoring::case::Case;
use crate::authoring::case_runner::CaseRunner;
use crate::authoring::inspect::{self, Inspection};
use crate::authoring::project::{Language, Project};
use crate::authoring::{build, listing, reference, starter};
use crate::config::Home;
use crate::loader;
use crate::loader::Workload;
use crate::replay::Recordings;
use crate::term::count;

#[derive(Subcommand)]
pub(super) enum Policy {
    /// Start a policy in a new folder, with a test case and the SDK
    New {
        /// Its name, and its folder's
        name: PathBuf,
        /// The language to write it in
        #[arg(long, default_value = "rust", value_parser = one_of::<Language, _>(Language::ALL.map(Language::as_str)))]
        lang: Language,
    },
    /// Build the policy in this folder into NAME.wasm
    Build,
    /// Run cases against the built policy, in the real sandbox
    Test {
        /// Case files [default: tests/*.jsonl]
        cases: Vec<PathBuf>,
        /// A component, or a standard policy [default: this folder's]
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
    /// Print a case that is cut from a recorded session, expecting what the policy says today
    Cut {
        /// A transcript, or the id of a session in the journal
        session: PathBuf,
        /// Only these tool calls, such as 12-20
        #[arg(long, value_name = "FROM-TO", value_parser = range)]
        calls: Option<RangeInclusive<u64>>,
        /// A component, or a standard policy [default: this folder's]
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
    /// Show a policy's digest, version, rules and settings, and what it can read
    Inspect {
        /// A component, or the name of a policy here [default: this folder's]
        policy: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Print its reference page
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
    },
    /// Show the policies that are in force here, and where each comes from
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        config: ConfigChoice,
    },
    /// Compile the policies that are in force here, so that hooks can use them
    Compile {
        #[command(flatten)]
        config: ConfigChoice,
    },
}

impl Policy {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let (home, mut out) = (Home::locate()?, output::styled_stdout());
        match self {
            Self::New { name, lang } => {
                starter::create(&name, lang)?;
                writeln!(
                    out,
                    "Wrote a policy, a test case and a README. Next:\n  cd {} && fusebox policy build && fusebox policy test",
                    Escaped(name.display())
                )?;
            }
            Self::Build => {
                let component = build::build(&Project::find(&env::current_dir()?)?)?;
                Inspection::of(&inspect::open(&component)?, &home)?.write_heading(&mut out)?;
                writeln!(out, "Wrote {}", Escaped(component.display()))?;
            }
            Self::Test { cases, policy } => return test(cases, policy, &home),
            Self::Cut { session, calls, policy } => {
                let mut case_runner = CaseRunner::of(&component(policy)?, &home)?;
                let mut recordings = Recordings::find(&[session], &home)?;
                recordings.errors.pop().map_or(Ok(()), Err)?;
                let [recording] = recordings.found.as_slice() else {
                    bail!("name one session; that is {}", recordings.found.len())
                };
                let reader = loader::local(Settings::only(Vec::new()), &home, Workload::Light)?;
                let mut case = Case::cut(&reader, recording, &calls.unwrap_or(1..=u64::MAX))?;
                case_runner.record(&mut case)?;
                case.write(&mut output::stdout())?;
            }
            Self::Inspect { policy, json, markdown } => {
                let name = component(policy)?;
                let in_force = || {
                    ConfigChoice::default()
                        .in_force(&home)
                        .ok()?
                        .0
                        .policies
                        .into_iter()
                        .find(|spec| name == spec.name)
                };
                let spec = (!name.is_file())
                    .then(in_force)
                    .flatten()
                    .map_or_else(|| inspect::open(&name), Ok)?;
                match Inspection::of(&spec, &home)? {
                    inspection if json => print_json(&inspection.to_json()?)?,
                    inspection if markdown => reference::write(&mut out, &inspection)?,
                    inspection => inspection.write(&mut out)?,
                }
            }
            Self::List { json, config } => {
                let pipeline = guard_in_force(&config, &home)?;
                let entries = listing::entries(&pipeline);
                if json { print_json(&entries)? } else { listing::write(&mut out, &entries)? }
            }
            Self::Compile { config } => {
                let pipeline = guard_in_force(&config, &home)?;
                pipeline.compile()?;
                writeln!(
                    out,
                    "Compiled {}.",
                    count(pipeline.loaded_policies().len(), "component")
                )?;
            }
        }
        Ok(Exit::Fine)
    }
}

fn guard_in_force(choice: &ConfigChoice, home: &Home) -> anyhow::Result<Pipeline> {
    let (config, untrusted) = choice.in_force(home)?;
    if let Some(untrusted) = untrusted {
        print_warning(untrusted.notice);
    }
    crate::config::server_notice(&config).into_iter().for_each(print_warning);
    loader::local(config, home, Workload::Light)
}

fn test(mut cases: Vec<PathBuf>, policy: Option<PathBuf>, home: &Home) -> anyhow::Result<Exit> {
    if cases.is_empty() {
        let here = env::current_dir()?;
        let project =
            Project::find(&here).ok().filter(|project| project.folder != here && policy.is_none());
        cases = Case::files_under(&project.map(|project| project.folder).unwrap_or_default())?;
    }
    let (mut case_runner, mut out, mut failed) =
        (CaseRunner::of(&component(policy)?, home)?, output::styled_stdout(), 0_usize);
    for case in &cases {
        failed += usize::from(!case_runner.run(case, &mut out)?);
    }
    case_runner.write_peaks(&mut out)?;
    ensure!(failed == 0, "{failed} of {} failed", count(cases.len(), "case"));
    Ok(Exit::Fine)
}

/// The one that was named, else this folder's.
fn component(named: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    named.map_or_else(
        || {
            let built = Project::find(&env::current_dir()?)?.component();
            ensure!(built.is_file(), "there is no {}; run `fusebox policy build`", built.display());
            Ok(built)
        },
        Ok,
    )
}

fn range(text: &str) -> anyhow::Result<RangeInclusive<u64>> {
    let (from, to) = text.split_once('-').unwrap_or((text, text));
    let range = from.parse().ok().zip(to.parse().ok()).map(|(from, to)| from..=to);
    range
        .filter(|range| !range.is_empty())
        .context("expected the numbers of two calls, such as 12-20")
}
