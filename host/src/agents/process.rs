//! Inspects the ancestors of this process, which include the client that ran a hook.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::OFlags;
use rustix::process::{Pid, Signal, getppid, kill_process};

use super::names::{AGENTS, is_agent};
use super::process_table::{self, Entry};

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "fish", "ksh"];
const INTERPRETERS: &[&str] = &["node", "bun", "deno", "python", "python3"];

#[derive(Debug)]
pub(crate) struct Process {
    pid: Pid,
    parent: Option<Pid>,
    started: String,
    /// The command line. If an interpreter runs a script, this starts with the script.
    words: Vec<String>,
}

impl Process {
    pub(crate) fn current() -> Option<Self> {
        Self::read(rustix::process::getpid())
    }

    /// Returns the ancestors of this process, starting with its parent.
    pub(crate) fn ancestors() -> impl Iterator<Item = Self> {
        // `successors` would read each process one step before it is needed.
        let mut next = getppid();
        std::iter::from_fn(move || {
            Self::read(next.take()?).inspect(|process| next = process.parent)
        })
    }

    /// Returns the client of the named agent, if it started this process directly or through
    /// shells.
    pub(crate) fn client(agent: impl AsRef<str>) -> Option<Self> {
        let nearest = Self::ancestors().find(|process| !SHELLS.contains(&process.program()))?;
        nearest.is_client_of(agent.as_ref()).then_some(nearest)
    }

    /// Returns `true` if the client that started this process was itself started by an agent's
    /// command. A client's launcher has the same name as the client, but no shell between them.
    pub(crate) fn is_client_nested(agent: impl AsRef<str>) -> bool {
        let mut ancestors =
            Self::ancestors().skip_while(|process| SHELLS.contains(&process.program()));
        let is_own = |process: &Self| process.is_client_of(agent.as_ref());
        ancestors.next().is_some_and(|client| is_own(&client))
            && ancestors.skip_while(is_own).any(|process| process.is_client())
    }

    pub(crate) fn is_client(&self) -> bool {
        AGENTS.iter().any(|names| self.is_client_of(names.agent))
    }

    fn is_client_of(&self, agent: &str) -> bool {
        let names = AGENTS.iter().find(|names| names.agent == agent);
        names.zip(self.command()).is_some_and(|(names, path)| names.matches(path))
    }

    /// Returns a string that distinguishes this process from a later one with the same id.
    pub(crate) fn identity(&self) -> String {
        format!("{} {}", self.pid.as_raw_nonzero(), self.started)
    }

    /// Sends `SIGINT` to the process.
    ///
    /// An interrupted client discards the hook's reply, so the reason is written to the client's
    /// own standard error.
    pub(crate) fn interrupt(&self, reason: &str) -> std::io::Result<()> {
        let stderr = process_table::standard_error(self.pid);
        let without_blocking = OFlags::NONBLOCK.bits().cast_signed();
        if let Ok(mut stderr) =
            fs::File::options().append(true).custom_flags(without_blocking).open(stderr)
            && let Err(error) = writeln!(stderr, "{reason}")
        {
            tracing::debug!("cannot write to the client's standard error: {error}");
        }
        Ok(kill_process(self.pid, Signal::INT)?)
    }

    /// Returns the directories outside the workspace that the command line lets the client use.
    pub(crate) fn extra_dirs(&self) -> Vec<String> {
        let mut is_dir_option = false;
        let words = self.arguments().flat_map(|argument| argument.split(['=', ',']));
        let dirs = words.filter(|word| {
            if word.starts_with('-') {
                is_dir_option = ["--add-dir", "--include-directories"].contains(word);
            }
            is_dir_option && !word.is_empty() && !word.starts_with('-')
        });
        dirs.map(str::to_owned).collect()
    }

    /// Returns `true` if the command line defines hooks that are run with this option.
    pub(crate) fn has_hooks_with(&self, option: &str) -> bool {
        self.arguments().any(|argument| argument.contains(option))
    }

    /// Returns the first word of the command line.
    pub(super) fn command(&self) -> Option<&str> {
        self.words.first().map(String::as_str)
    }

    pub(super) fn arguments(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(String::as_str)
    }

    /// Returns `true` if the command line has one of these options, with or without a value.
    pub(super) fn has_option(&self, names: &[&str]) -> bool {
        self.arguments().any(|word| names.contains(&word.split('=').next().unwrap_or_default()))
    }

    /// Returns `true` if standard input and output are both known to be a terminal.
    pub(super) fn is_on_terminal(&self) -> bool {
        process_table::is_on_terminal(self.pid)
    }

    fn program(&self) -> &str {
        self.words.first().map_or("", |path| file_name(path))
    }

    fn read(pid: Pid) -> Option<Self> {
        let Entry { parent, started, mut words } = process_table::read(pid)?;
        let program = file_name(words.first()?);
        let script =
            words.iter().skip(1).position(|word| !word.starts_with('-')).map(|index| index + 1);
        let is_inline = words
            .iter()
            .take(script.unwrap_or(0))
            .skip(1)
            .any(|option| !option.starts_with("--") && option.contains('c'));
        // A shell script counts as a shell, which `client` skips, unless it has a client's name.
        let is_client =
            |index: &usize| words.get(*index).is_some_and(|path| is_agent(file_name(path)));
        let script = script.filter(|index| {
            !is_inline
                && (INTERPRETERS.contains(&program)
                    || (SHELLS.contains(&program) && is_client(index)))
        });
        words.drain(..script.unwrap_or(0));
        Some(Self { pid, parent, started, words })
    }
}

/// Returns the last part of a path, without the dash that starts the name of a login shell.
fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path).trim_start_matches('-')
}
