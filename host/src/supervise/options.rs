//! Turns the options of `fusebox run` into a new or resumed run.

use std::env;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, ensure};
use fusebox_core::event::Fingerprint;
use fusebox_core::settings::{Preset, Source};
use jiff::{SignedDuration, Timestamp};

use super::state_file::is_state_file;
use crate::admin::Admin;
use crate::agents::Agent;
use crate::journal::SessionKey;
use crate::store::SessionRecord;
use crate::store::run::{Progress, Run};
use crate::{config, trust};

const DEFAULT_ROUND_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);

/// The options of `fusebox run`. A resumed run keeps its earlier value for any that is not set.
pub(crate) struct RunOptions {
    pub(crate) goal: Option<String>,
    pub(crate) task_id: Option<String>,
    pub(crate) check: Option<String>,
    pub(crate) from_green: bool,
    pub(crate) agent: Vec<String>,
    pub(crate) state_file: Option<PathBuf>,
    pub(crate) round_timeout: Option<SignedDuration>,
    pub(crate) configuration: Option<Source>,
    /// The id prefix of the run to resume. An empty string selects the project's latest run.
    pub(crate) resume: Option<String>,
}

impl RunOptions {
    /// Returns the run's session key, its workspace and the run itself.
    pub(super) fn resolve(&self, admin: &Admin) -> anyhow::Result<(SessionKey, PathBuf, Run)> {
        let cwd = env::current_dir()?;
        let root = config::project_root(&cwd);
        let state_file = self.state_file.as_deref().map(resolve_path).transpose()?;
        let Some(name) = &self.resume else {
            let key = Run::key(&new_id());
            let state_file =
                state_file.unwrap_or_else(|| admin.journal.session_dir(&key).join("state.json"));
            return Ok((key, root, self.new_run(admin, cwd, state_file)?));
        };

        let session: SessionRecord = match name.as_str() {
            "" => {
                let mut sessions =
                    admin.journal.sessions_under(&root.to_string_lossy())?.into_iter();
                sessions.find(|session: &SessionRecord| session.state.run.is_some()).with_context(
                    || {
                        format!(
                            "there is no run to resume in {}; start one with `fusebox run --goal`",
                            root.display()
                        )
                    },
                )?
            }
            name => admin.journal.require_session(name)?,
        };
        let mut run = session.state.run.with_context(|| {
            format!("the {} is not a supervised run, so `--resume` cannot continue it", session.key)
        })?;
        // The file is read again, so that the user can extend a spent budget by raising its limit.
        let source = match self.configuration.clone() {
            Some(source) => source,
            None if run.configuration_path.is_absolute() => Source::read(&run.configuration_path)?,
            None => find_configuration(&run.directory)?
                .unwrap_or_else(|| Source::new(&run.configuration_path, &run.configuration.text)),
        };
        run.has_user_layer &= self.configuration.is_none();
        let source = with_user_layer(source, run.has_user_layer, admin)?;
        run.configuration_path.clone_from(&source.path);
        (run.configuration, _) =
            trust::copy_config(&admin.home, Source { default_preset: Preset::Strict, ..source })?;
        if !self.agent.is_empty() {
            (run.agent, run.client) = (self.agent.clone(), detect_client(&self.agent));
        }
        run.check = self.check.clone().unwrap_or(run.check);
        run.from_green |= self.from_green;
        run.task_id = self.task_id.clone().or(run.task_id);
        run.state_file = state_file.unwrap_or(run.state_file);
        run.round_timeout = self.round_timeout.unwrap_or(run.round_timeout);
        Ok((session.key, session.workspace.into(), run))
    }

    fn new_run(
        &self,
        admin: &Admin,
        directory: PathBuf,
        state_file: PathBuf,
    ) -> anyhow::Result<Run> {
        let goal = self
            .goal
            .clone()
            .filter(|goal| !goal.trim().is_empty())
            .context("the goal is empty; describe the task with `--goal`")?;
        let source = match self.configuration.clone() {
            Some(source) => source,
            None => find_configuration(&directory)?
                .unwrap_or_else(|| Source::from_preset(Preset::Strict)),
        };
        let has_user_layer = self.configuration.is_none();
        let source = Source {
            default_preset: Preset::Strict,
            ..with_user_layer(source, has_user_layer, admin)?
        };
        let (configuration, settings) = trust::copy_config(&admin.home, source)?;
        let check = self.check.clone().or(settings.check).filter(|check| !check.trim().is_empty());
        ensure!(
            !state_file.exists() || is_state_file(&state_file),
            "{} already exists and is not a state file; choose another path for `--state`",
            state_file.display()
        );
        Ok(Run {
            goal,
            task_id: self.task_id.clone(),
            check: check.context(
                "there is no check; pass `--check COMMAND`, or set `check` in fusebox.toml",
            )?,
            agent: self.agent.clone(),
            directory,
            state_file,
            round_timeout: self.round_timeout.unwrap_or(DEFAULT_ROUND_TIMEOUT),
            from_green: self.from_green,
            client: detect_client(&self.agent),
            configuration_path: settings.source.path,
            configuration,
            has_user_layer,
            progress: Progress::default(),
        })
    }
}

fn detect_client(command: &[String]) -> Option<Agent> {
    Agent::from_command_line(command).map(|(agent, _)| agent)
}

fn with_user_layer(source: Source, has_user_layer: bool, admin: &Admin) -> anyhow::Result<Source> {
    Ok(if has_user_layer { config::over_user_config(source, &admin.home)? } else { source })
}

fn find_configuration(directory: &Path) -> anyhow::Result<Option<Source>> {
    Ok(config::find(directory).as_deref().map(Source::read).transpose()?)
}

/// Resolves the links in a file's directory, so that its path matches the one that scans report.
fn resolve_path(file: &Path) -> anyhow::Result<PathBuf> {
    let file = absolute(file)?;
    let resolved = file
        .parent()
        .zip(file.file_name())
        .and_then(|(directory, name)| Some(directory.canonicalize().ok()?.join(name)));
    Ok(resolved.unwrap_or(file))
}

fn new_id() -> String {
    let now = Timestamp::now();
    let salt = Fingerprint::of(format!("{now} {}", std::process::id())).to_string();
    format!("{}-{salt:.8}", now.strftime("%Y%m%d-%H%M%S"))
}
