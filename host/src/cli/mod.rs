//! The command line: arguments in, exit code out.

mod audit;
mod batch;
mod choice;
mod control;
mod distribution;
mod explain;
mod hook;
mod output;
mod policy;
mod replay;
mod report;
mod run;
#[cfg(feature = "server")]
mod serve;
mod setup;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use choice::{ConfigChoice, DatabaseChoice};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Parser, Subcommand};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use output::{print_error, print_json, print_warning, write_output};
use serde::de::{DeserializeOwned, IntoDeserializer};

use crate::job::compiler;

/// Stops coding agents that run away, and keeps them inside their boundaries.
#[derive(Parser)]
#[command(
    name = "fusebox",
    version,
    after_help = "Exit codes: 0 fine, 1 error, 2 usage, 3 halted, or a --fail-on or audit finding."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show where recorded sessions should have been stopped, and what that would have saved
    Replay(replay::Replay),
    /// Run an agent in rounds, until the check passes or a policy halts it
    Run(run::Run),
    /// Say why a session stopped, what it did and spent, and how to start again
    Report(report::Report),
    /// Show what a shell command would do here, and what each policy would say
    Explain(explain::Explain),
    /// Guard the agents that are installed, and give this project a fusebox.toml
    Init(setup::Init),
    /// Prove that a deny would reach each agent, or name what is in the way
    Doctor,
    #[command(flatten)]
    Control(control::Control),
    /// Write, build, test and inspect policies
    #[command(subcommand)]
    Policy(policy::Policy),
    #[command(name = compiler::COMMAND, hide = true)]
    CompileComponent { output: PathBuf, memory_bytes: u64 },
    #[command(flatten)]
    Distribution(distribution::Distribution),
    /// Check the journal's hash chains, and make each recorded decision again
    Audit(audit::Audit),
    /// Decide for many agents over HTTP, on SQLite or PostgreSQL
    #[cfg(feature = "server")]
    Serve(serve::Serve),
    /// Answer one hook of an agent's client, with its input on stdin
    Hook(hook::Hook),
    /// Print a script that completes commands in a shell
    Completions {
        /// The shell that will run the script
        shell: clap_complete::Shell,
    },
}

/// How a command ended, from least to most worth reporting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Fine,
    Objection,
    Error,
}

/// Runs the `fusebox` command with this process's arguments.
pub fn main() -> ExitCode {
    if let Some(hook) = hook::Hook::parse_installed_form() {
        hook.run();
        return ExitCode::SUCCESS;
    }
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        hook::reply_to_usage_error(&error);
        error.exit()
    });
    // A hook logs to a file, and the output of the compiler is its error message.
    if !matches!(cli.command, Command::Hook(_) | Command::CompileComponent { .. })
        && let Err(error) = crate::diagnostics::log_to_stderr()
    {
        print_warning(format_args!("{error:#}"));
    }
    let exit = match cli.command {
        Command::Replay(replay) => replay.run(),
        Command::Run(run) => run.run(),
        Command::Report(report) => report.run(),
        Command::Policy(policy) => policy.run(),
        Command::CompileComponent { output, memory_bytes } => {
            compiler::compile_input(&output, memory_bytes).map(|()| Exit::Fine)
        }
        Command::Distribution(command) => command.run(),
        Command::Audit(audit) => audit.run(),
        #[cfg(feature = "server")]
        Command::Serve(serve) => serve.run(),
        Command::Init(init) => init.run(),
        Command::Explain(explain) => explain.run(),
        Command::Doctor => setup::doctor(),
        Command::Control(control) => control.run(),
        Command::Hook(hook) => {
            hook.run();
            Ok(Exit::Fine)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "fusebox", &mut script);
            output::stdout().write_all(&script).map(|()| Exit::Fine).map_err(Into::into)
        }
    };
    let exit = exit.unwrap_or_else(|error| {
        print_error(format_args!("{error:#}"));
        Exit::Error
    });
    ExitCode::from(match exit {
        Exit::Fine => 0,
        Exit::Error => 1,
        Exit::Objection => 3,
    })
}

fn duration(text: &str) -> anyhow::Result<SignedDuration> {
    let span = text.parse::<Span>().ok().filter(|span| !span.is_negative());
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    duration.context("expected a length of time, such as 30m, 2h or 7d")
}

/// Parses one of the words that stand for a `T` in JSON.
fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static, const N: usize>(
    words: [&'static str; N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| {
        T::deserialize(IntoDeserializer::<serde::de::value::Error>::into_deserializer(word))
    })
}
