//! Starts the agent for a round.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::{env, io};

use anyhow::{Context, bail, ensure};
use fusebox_core::text::one_line;

use crate::admin::Admin;
use crate::agents::{Agent, Launch};
use crate::job::{Descendants, Job, find_on_path, is_executable};
use crate::journal::SessionKey;
use crate::store::run::{self, Run};

/// This placeholder must be a whole argument. Inside one, a shell could run the prompt as code.
const PROMPT: &str = "{prompt}";
const PROMPT_FILE: &str = "{prompt_file}";

pub(super) struct AgentCommand {
    program: String,
    arguments: Vec<String>,
    environment: Vec<(&'static str, OsString)>,
    directory: PathBuf,
    pub(super) user_home: PathBuf,
    /// The directory that holds each round's prompt and output.
    scratch: PathBuf,
    /// A description of the permissions that were added to the command.
    pub(super) granted: Option<String>,
}

impl AgentCommand {
    /// Prepares the agent's command, and adds the run's hooks if the agent is a known client.
    pub(super) fn prepare(run: &Run, key: &SessionKey, admin: &Admin) -> anyhow::Result<Self> {
        if let Some(word) = run.agent.iter().find(|word| word.contains(PROMPT) && *word != PROMPT) {
            bail!(
                "{PROMPT} must be a separate argument, but it is part of `{word}`; in a shell script, use \"$(cat {PROMPT_FILE})\""
            );
        }
        let (program, arguments) =
            run.agent.split_first().context("there is no agent; put its command after `--`")?;
        let mut command = Self {
            program: program.clone(),
            arguments: arguments.to_vec(),
            environment: vec![(run::VARIABLE, key.name.clone().into())],
            directory: run.directory.clone(),
            user_home: env::home_dir().unwrap_or_default(),
            scratch: admin.journal.session_dir(key),
            granted: None,
        };
        command.ensure_exists()?;
        if let Some((agent, index)) = Agent::from_command_line(&run.agent) {
            let (program, arguments) = run.agent.split_at(index + 1);
            let mut launch = Launch {
                program: program.to_vec(),
                arguments: arguments.to_vec(),
                environment: Vec::new(),
                home: &command.user_home,
                dir: &run.directory,
                temp_dir: &command.scratch,
                check: &run.check,
            };
            let binary = env::current_exe()?;
            let binary =
                shlex::try_quote(binary.to_str().context(
                    "the binary's path is not valid UTF-8; move it to another directory",
                )?)?;
            command.granted = agent.client().grant_permissions(&mut launch)?;
            let handlers = agent.handlers(&binary, &Run::hook_option(&key.name));
            agent.client().add_hooks_to_launch(&mut launch, &handlers).with_context(|| {
                format!("cannot add hooks to {}", agent.client().display_name())
            })?;
            command.arguments =
                launch.program.into_iter().skip(1).chain(launch.arguments).collect();
            command.environment.extend(launch.environment);
        }
        Ok(command)
    }

    /// Checks that the program exists, so that a mistyped command does not use up a round.
    fn ensure_exists(&self) -> anyhow::Result<()> {
        let exists = if self.program.contains('/') {
            is_executable(&self.directory.join(&self.program))
        } else {
            find_on_path(&self.program).is_some()
        };
        ensure!(
            exists,
            "the agent `{}` could not be started: there is no such executable; a script needs `chmod +x`",
            self.program
        );
        Ok(())
    }

    pub(super) fn start(&self, round: u32, prompt: &str) -> anyhow::Result<(Job, Descendants)> {
        let prompt_file = self.scratch.join(format!("round-{round}.prompt"));
        // An argument cannot contain a NUL byte.
        let prompt = prompt.replace('\0', "");
        let fill = |word: &String| {
            if word == PROMPT {
                prompt.clone()
            } else {
                word.replace(PROMPT_FILE, &prompt_file.to_string_lossy())
            }
        };
        let has_placeholder =
            self.arguments.iter().any(|word| word == PROMPT || word.contains(PROMPT_FILE));

        let mut command = Command::new(&self.program);
        command
            .args(self.arguments.iter().map(fill))
            .current_dir(&self.directory)
            .envs(self.environment.iter().cloned());
        command.env("FUSEBOX_ROUND", round.to_string());
        let descendants = Descendants::of(&mut command);
        let start = || -> io::Result<Job> {
            fs::write(&prompt_file, &prompt)?;
            Job::start(
                command,
                if has_placeholder { b"" } else { prompt.as_bytes() },
                Some(File::create(self.log_path(round))?),
            )
        };
        let job = start()
            .with_context(|| format!("the agent `{}` could not be started", self.program))?;
        Ok((job, descendants))
    }

    /// Fails if the exit status shows that a shell or wrapper could not start the real program.
    pub(super) fn ensure_started(&self, status: ExitStatus, output: &str) -> anyhow::Result<()> {
        let is_missing = matches!(status.code(), Some(126 | 127)) && output.lines().count() <= 2;
        ensure!(
            !is_missing,
            "the agent `{}` could not be started: {}",
            self.program,
            one_line(output, 300)
        );
        Ok(())
    }

    pub(super) fn log_path(&self, round: u32) -> PathBuf {
        self.scratch.join(format!("round-{round}.log"))
    }
}
