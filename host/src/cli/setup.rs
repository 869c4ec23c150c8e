//! The `init` and `doctor` commands.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;
use fusebox_core::settings::Preset;
use fusebox_core::text::Escaped;

use super::exit::Exit;
use super::output;
use super::parsers::one_of;
use crate::agents::Agent;
use crate::setup::SetupPaths;
use crate::setup::doctor::{self, Diagnosis};
use crate::setup::init::{Installer, Step};
use crate::setup::managed::ManagedInstaller;
use crate::term::{BAD, FAINT, GOOD, STRONG, WARNING};

#[derive(Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(super) struct InitArgs {
    /// The agents to install hooks for [default: all installed agents]
    #[arg(value_name = "AGENT", value_parser = one_of::<Agent, _>(Agent::ALL.map(Agent::as_str)))]
    agents: Vec<Agent>,
    /// The preset to use if a new fusebox.toml is created
    #[arg(long, default_value = "standard", value_parser = one_of::<Preset, _>(["standard", "strict"]))]
    preset: Preset,
    /// Install the hooks in the project's committed settings instead of your own. Everyone who
    /// works on the project then needs Fusebox
    #[arg(long)]
    shared: bool,
    /// Write the machine's configuration and each client's administrator settings, for all users
    #[arg(long, conflicts_with_all = ["shared", "preset"])]
    managed: bool,
    /// Write those files below this directory, for a package or an image [default: /]
    #[arg(long, value_name = "DIR", requires = "managed")]
    root: Option<PathBuf>,
    /// Install this file as the machine's configuration, with the keys and bundles that it names
    #[arg(long, value_name = "FILE", requires = "managed")]
    config: Option<PathBuf>,
    /// Remove the hooks instead of installing them
    #[arg(long)]
    undo: bool,
    /// Show what would change without changing anything
    #[arg(long)]
    dry_run: bool,
}

impl InitArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let Self { agents, preset, shared, managed, root, config, undo, dry_run } = self;
        let mut out = output::styled_stdout();
        if managed {
            let root = root.unwrap_or_else(|| "/".into());
            let installer = ManagedInstaller { root, configuration: config, agents, dry_run };
            write_steps(&installer.run(undo)?, dry_run, &mut out)?;
            return Ok(Exit::Success);
        }
        let installer = Installer { paths: SetupPaths::locate()?, agents, preset, shared, dry_run };
        let steps = if undo { installer.uninstall()? } else { installer.install()? };
        write_steps(&steps, dry_run, &mut out)?;
        ensure!(
            undo || installer.has_agents(),
            "found no agent to guard; name one, as in `fusebox init claude`"
        );
        if !undo && !dry_run && !steps.iter().any(|step| matches!(step, Step::NeedsAction(_))) {
            let (other_projects, flag) = if shared {
                ("", " --shared")
            } else {
                (" Your other projects use the default configuration.", "")
            };
            writeln!(
                out,
                "\nThe next session in this project will be guarded.{other_projects}\nRun `fusebox doctor` to test the hooks, or `fusebox init --undo{flag}` to remove them."
            )?;
        }
        Ok(Exit::Success)
    }
}

fn write_steps(steps: &[Step], is_dry_run: bool, out: &mut impl Write) -> io::Result<()> {
    let done = if is_dry_run { "would" } else { " done" };
    steps.iter().try_for_each(|step| match step {
        Step::Changed(text) => writeln!(out, "{GOOD}{done}{GOOD:#}  {}", Escaped(text)),
        Step::Unchanged(text) => writeln!(out, "{FAINT}   ok  {}{FAINT:#}", Escaped(text)),
        Step::NeedsAction(text) => writeln!(out, "{WARNING}to do{WARNING:#}  {}", Escaped(text)),
    })
}

pub(super) fn doctor() -> anyhow::Result<Exit> {
    let mut out = output::styled_stdout();
    let mut exit = Exit::Success;
    for Diagnosis { subject, outcome } in doctor::diagnose(&SetupPaths::locate()?) {
        let (colour, mark, text) = match &outcome {
            Ok(text) => (GOOD, "  ok", text),
            Err(text) => (BAD, "FAIL", text),
        };
        let lines: Vec<_> = text.lines().map(|line| Escaped(line).to_string()).collect();
        writeln!(
            out,
            "{colour}{mark}{colour:#}  {STRONG}{subject}{STRONG:#}: {}",
            lines.join("\n      ")
        )?;
        exit = if outcome.is_err() { Exit::Error } else { exit };
    }
    Ok(exit)
}
