//! The processes above this one, among which is the client that ran a hook.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use rustix::fs::OFlags;
use rustix::process::{Pid, Signal, getppid, kill_process};

use super::Agent;

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "fish", "ksh"];
const INTERPRETERS: &[&str] = &["node", "bun", "deno", "python", "python3"];

#[derive(Debug)]
pub(crate) struct Process {
    pid: Pid,
    parent: Option<Pid>,
    started: String,
    /// From the program on. A script counts as the program, and its interpreter is left out.
    words: Vec<String>,
}

impl Process {
    pub(crate) fn current() -> Option<Self> {
        Self::read(rustix::process::getpid())
    }

    /// Nearest first.
    pub(crate) fn ancestors() -> impl Iterator<Item = Self> {
        // Unlike `successors`, this reads no process before it is asked for.
        let mut next = getppid();
        std::iter::from_fn(move || {
            Self::read(next.take()?).inspect(|process| next = process.parent)
        })
    }

    /// The agent's client, if it ran this process with nothing but shells between.
    pub(crate) fn client(agent: Agent) -> Option<Self> {
        let nearest = Self::ancestors().find(|process| !SHELLS.contains(&process.program()))?;
        let path = nearest.words.first()?;
        let is_client = nearest.program().starts_with(agent.as_str())
            || [format!("/{agent}-code/"), format!("/{agent}-cli/"), format!("/{agent}/versions/")]
                .iter()
                .any(|folder| path.contains(folder));
        is_client.then_some(nearest)
    }

    /// Tells this process from any that later gets the same id.
    pub(crate) fn identity(&self) -> String {
        format!("{} {}", self.pid.as_raw_nonzero(), self.started)
    }

    /// An interrupted client drops the hook's reply, so the reason goes to its own standard error.
    pub(crate) fn interrupt(&self, reason: &str) -> std::io::Result<()> {
        let stderr = format!("/proc/{}/fd/2", self.pid.as_raw_nonzero());
        let without_blocking = OFlags::NONBLOCK.bits().cast_signed();
        if let Ok(mut stderr) =
            fs::File::options().append(true).custom_flags(without_blocking).open(stderr)
        {
            writeln!(stderr, "{reason}").ok();
        }
        Ok(kill_process(self.pid, Signal::INT)?)
    }

    /// The folders that its command line gives it beside the workspace.
    pub(crate) fn given_folders(&self) -> Vec<String> {
        let mut is_given = false;
        let words = self.arguments().flat_map(|argument| argument.split(['=', ',']));
        let folders = words.filter(|word| {
            if word.starts_with('-') {
                is_given = ["--add-dir", "--include-directories"].contains(word);
            }
            is_given && !word.is_empty() && !word.starts_with('-')
        });
        folders.map(str::to_owned).collect()
    }

    /// Returns `true` if the command line defines hooks that are run with this option.
    pub(crate) fn has_hooks_with(&self, option: &str) -> bool {
        self.arguments().any(|argument| argument.contains(option))
    }

    pub(super) fn arguments(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(String::as_str)
    }

    /// False where that can't be told.
    pub(super) fn is_on_terminal(&self) -> bool {
        let is_terminal = |descriptor: u8| {
            let target =
                fs::read_link(format!("/proc/{}/fd/{descriptor}", self.pid.as_raw_nonzero()));
            target.is_ok_and(|target| {
                target.starts_with("/dev/pts") || target.to_string_lossy().starts_with("/dev/tty")
            })
        };
        is_terminal(0) && is_terminal(1)
    }

    fn program(&self) -> &str {
        self.words.first().map_or("", |path| file_name(path))
    }

    fn new(pid: Pid, parent: &str, started: String, mut words: Vec<String>) -> Option<Self> {
        let program = file_name(words.first()?);
        let script =
            words.iter().skip(1).position(|word| !word.starts_with('-')).map(|index| index + 1);
        let is_inline = words
            .iter()
            .take(script.unwrap_or(0))
            .skip(1)
            .any(|option| !option.starts_with("--") && option.contains('c'));
        // A shell script stays a shell, and so can be seen through, unless it is named for a client.
        let is_client = |index: &usize| {
            words.get(*index).is_some_and(|path| {
                Agent::ALL.iter().any(|agent| file_name(path) == agent.as_str())
            })
        };
        let script = script.filter(|index| {
            !is_inline
                && (INTERPRETERS.contains(&program)
                    || (SHELLS.contains(&program) && is_client(index)))
        });
        words.drain(..script.unwrap_or(0));
        Some(Self { pid, parent: Pid::from_raw(parent.parse().ok()?), started, words })
    }

    #[cfg(target_os = "linux")]
    fn read(pid: Pid) -> Option<Self> {
        let folder = format!("/proc/{}", pid.as_raw_nonzero());
        let status = fs::read(format!("{folder}/stat")).ok()?;
        // The name, in brackets, may hold anything. After it, the parent is second and the start 20th.
        let status = String::from_utf8_lossy(&status);
        let mut fields = status.rsplit_once(')')?.1.split_whitespace();
        let (parent, started) = (fields.nth(1)?, fields.nth(17)?);
        let line = fs::read(format!("{folder}/cmdline")).ok()?;
        Self::new(
            pid,
            parent,
            started.to_owned(),
            String::from_utf8_lossy(&line).split('\0').map(str::to_owned).collect(),
        )
    }

    #[cfg(not(target_os = "linux"))]
    fn read(pid: Pid) -> Option<Self> {
        let arguments = ["-o", "ppid=,lstart=,args=", "-p", &pid.as_raw_nonzero().to_string()];
        let output = std::process::Command::new("/bin/ps")
            .args(arguments)
            .env("LC_ALL", "C")
            .output()
            .ok()?;
        let line = String::from_utf8_lossy(&output.stdout);
        let mut fields = line.split_whitespace();
        let (parent, started) = (fields.next()?, fields.by_ref().take(5).collect());
        Self::new(pid, parent, started, fields.map(str::to_owned).collect())
    }
}

/// A login shell's name starts with a dash.
fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path).trim_start_matches('-')
}
