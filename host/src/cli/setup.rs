//! `fusebox init` and `fusebox doctor`.

use std::io::Write;

use anyhow::ensure;
use clap::Args;
use fusebox_core::settings::Preset;
use fusebox_core::text::Escaped;

use super::{Exit, one_of, output};
use crate::agents::Agent;
use crate::setup::SetupPaths;
use crate::setup::doctor::{self, Diagnosis};
use crate::setup::init::{self, Step};
use crate::term::{BAD, FAINT, GOOD, STRONG, WARNING};

#[derive(Args)]
pub(super) struct Init {
    /// The agents to guard [default: those that are installed]
    #[arg(value_name = "AGENT", value_parser = one_of::<Agent, _>(Agent::ALL.map(Agent::as_str)))]
    agents: Vec<Agent>,
    /// The preset for a new fusebox.toml
    #[arg(long, default_value = "standard", value_parser = one_of::<Preset, _>(["standard", "strict"]))]
    preset: Preset,
    /// Put the hooks in the settings that the project commits. Everyone then needs Fusebox
    #[arg(long)]
    shared: bool,
    /// Take the hooks out again
    #[arg(long)]
    undo: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Init {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let Self { agents, preset, shared, undo, dry_run } = self;
        let init = init::Init { site: SetupPaths::here()?, agents, preset, shared, dry_run };
        let steps = if undo { init.undo()? } else { init.install()? };
        let mut out = output::styled_stdout();
        for step in &steps {
            match step {
                Step::Changed(what) => writeln!(
                    out,
                    "{GOOD}{}{GOOD:#}  {}",
                    if dry_run { "would" } else { " done" },
                    Escaped(what)
                )?,
                Step::Unchanged(what) => writeln!(out, "{FAINT} fine  {}{FAINT:#}", Escaped(what))?,
                Step::Trouble(what) => {
                    writeln!(out, "{WARNING}to do{WARNING:#}  {}", Escaped(what))?
                }
            }
        }
        ensure!(
            undo || init.has_agents(),
            "found no agent to guard; name one, as in `fusebox init claude`"
        );
        if !undo && !dry_run && !steps.iter().any(|step| matches!(step, Step::Trouble(_))) {
            let (elsewhere, flag) = if shared {
                ("", " --shared")
            } else {
                (" Your other projects get the default configuration.", "")
            };
            writeln!(
                out,
                "\nThe next session here is guarded.{elsewhere}\n`fusebox doctor` proves it, and `fusebox init --undo{flag}` ends it."
            )?;
        }
        Ok(Exit::Fine)
    }
}

pub(super) fn doctor() -> anyhow::Result<Exit> {
    let mut out = output::styled_stdout();
    let mut exit = Exit::Fine;
    for Diagnosis { subject, outcome } in doctor::examine(&SetupPaths::here()?) {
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
