//! The list of commands, and the entry point that runs one of them.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use super::audit::AuditArgs;
use super::checkpoints::CheckpointCommand;
use super::control::ControlCommand;
use super::distribution::DistributionCommand;
use super::exit::Exit;
use super::explain::ExplainArgs;
#[cfg(feature = "server")]
use super::fleet::FleetArgs;
use super::hook::{self, HookArgs};
use super::log::LogArgs;
use super::output::{self, print_error, print_warning};
use super::policy::PolicyCommand;
use super::replay::ReplayArgs;
use super::report::ReportArgs;
use super::run::RunArgs;
#[cfg(feature = "server")]
use super::serve::ServeArgs;
use super::setup::{self, InitArgs};
use super::stats::StatsArgs;
use super::switch::SwitchCommand;
use super::sync::SyncArgs;
#[cfg(feature = "server")]
use super::ui::UiArgs;
use crate::diagnostics;
use crate::job::compiler;

const AFTER_HELP: &str = "\
To get started, run `fusebox init` in a project.

Exit codes:
  0  Success
  1  An error occurred
  2  The arguments are invalid
  3  A session is halted, a finding matched --fail-on, or an audit failed";

/// Stops coding agents that run away, and keeps them inside their boundaries.
#[derive(Parser)]
#[command(name = "fusebox", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show where recorded sessions would have been halted, and what that would have saved
    Replay(ReplayArgs),
    /// Run an agent in rounds until a check passes or a policy halts it
    Run(RunArgs),
    /// Show why a session stopped, what it did and spent, and how to restart it
    Report(ReportArgs),
    /// List the findings, the notices and your answers in all sessions, newest last
    Log(LogArgs),
    /// Show what your agents spent, and which rules interrupted them
    Stats(StatsArgs),
    /// Open a dashboard in which you can watch sessions, and approve, stop, resume or undo
    #[cfg(feature = "server")]
    Ui(UiArgs),
    /// Show what a shell command would do, and how each policy would respond, without running it
    Explain(ExplainArgs),
    /// Install hooks for your coding agents, and create a fusebox.toml for this project
    Init(InitArgs),
    /// Check that Fusebox can block each agent's tool calls, and report any problems
    Doctor,
    #[command(flatten)]
    Checkpoint(CheckpointCommand),
    #[command(flatten)]
    Control(ControlCommand),
    #[command(flatten)]
    Switch(SwitchCommand),
    /// Create, build, test and inspect policies
    #[command(subcommand)]
    Policy(PolicyCommand),
    #[command(name = compiler::COMMAND, hide = true)]
    CompileComponent { output: PathBuf, memory_bytes: u64 },
    #[command(flatten)]
    Distribution(DistributionCommand),
    /// Verify the journal's hash chains, and check that each recorded decision can be reproduced
    Audit(AuditArgs),
    /// Run an HTTP server that decides for many agents, with its journal in SQLite or PostgreSQL
    #[cfg(feature = "server")]
    Serve(ServeArgs),
    /// Manage a server's machines, inbox and exceptions
    #[cfg(feature = "server")]
    Fleet(FleetArgs),
    /// Refresh this machine's channel and upload its journal now, instead of in the background
    #[command(name = crate::sync::COMMAND)]
    Sync(SyncArgs),
    /// Handle one hook from an agent's client, which sends its payload on standard input
    Hook(HookArgs),
    /// Print a shell completion script
    Completions {
        /// The shell to generate the script for
        shell: Shell,
    },
}

/// Runs the `fusebox` command with this process's arguments.
pub fn main() -> ExitCode {
    if let Some(args) = HookArgs::parse_installed_form() {
        args.run();
        return ExitCode::SUCCESS;
    }
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        hook::reply_to_usage_error(&error);
        error.exit()
    });
    // A hook logs to a file. The compiler's standard error is read as its error message.
    if matches!(&cli.command, Command::Sync(args) if args.is_background) {
        diagnostics::log_to_file().ok();
    } else if !matches!(cli.command, Command::Hook(_) | Command::CompileComponent { .. }) {
        let outcomes = [diagnostics::log_to_stderr(), crate::setup::binary::upgrade_copy()];
        for error in outcomes.into_iter().filter_map(Result::err) {
            print_warning(format_args!("{error:#}"));
        }
    }
    let exit = cli.command.run().unwrap_or_else(|error| {
        print_error(format_args!("{error:#}"));
        Exit::Error
    });
    exit.into()
}

impl Command {
    fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Replay(args) => args.run(),
            Self::Run(args) => args.run(),
            Self::Report(args) => args.run(),
            Self::Log(args) => args.run(),
            Self::Stats(args) => args.run(),
            #[cfg(feature = "server")]
            Self::Ui(args) => args.run(),
            Self::Explain(args) => args.run(),
            Self::Init(args) => args.run(),
            Self::Doctor => setup::doctor(),
            Self::Checkpoint(command) => command.run(),
            Self::Control(command) => command.run(),
            Self::Switch(command) => command.run(),
            Self::Policy(command) => command.run(),
            Self::CompileComponent { output, memory_bytes } => {
                compiler::compile_input(&output, memory_bytes).map(|()| Exit::Success)
            }
            Self::Distribution(command) => command.run(),
            Self::Audit(args) => args.run(),
            #[cfg(feature = "server")]
            Self::Serve(args) => args.run(),
            #[cfg(feature = "server")]
            Self::Fleet(args) => args.run(),
            Self::Sync(args) => args.run(),
            Self::Hook(args) => {
                args.run();
                Ok(Exit::Success)
            }
            Self::Completions { shell } => print_completions(shell),
        }
    }
}

fn print_completions(shell: Shell) -> anyhow::Result<Exit> {
    // The generator panics if a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "fusebox", &mut script);
    output::stdout().write_all(&script)?;
    Ok(Exit::Success)
}
