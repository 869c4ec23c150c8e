//! What a person asked for, and the run that it amounts to.

use std::env;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, ensure};
use fusebox_core::event::Fingerprint;
use fusebox_core::settings::{Preset, Source};
use jiff::{SignedDuration, Timestamp};

use crate::admin::Admin;
use crate::agents::Agent;
use crate::journal::SessionKey;
use crate::store::SessionRecord;
use crate::store::run::{Progress, Run};
use crate::{config, trust};

const ROUND_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);

/// What is left out comes from the run that is resumed, if one is.
pub(crate) struct RunOptions {
    pub(crate) goal: Option<String>,
    pub(crate) task_id: Option<String>,
    pub(crate) check: Option<String>,
    pub(crate) agent: Vec<String>,
    pub(crate) state_file: Option<PathBuf>,
    pub(crate) round_timeout: Option<SignedDuration>,
    pub(crate) configuration: Option<Source>,
    /// The start of a run's id. Empty for the latest run here.
    pub(crate) resume: Option<String>,
}

impl RunOptions {
    /// The run's key, its workspace, and the run.
    pub(super) fn resolve(&self, admin: &Admin) -> anyhow::Result<(SessionKey, PathBuf, Run)> {
        let here = env::current_dir()?;
        let root = config::project_root(&here);
        let state_file = self.state_file.as_deref().map(resolve).transpose()?;
        let Some(name) = &self.resume else {
            let key = Run::key(&new_id());
            let state_file =
                state_file.unwrap_or_else(|| admin.journal.directory_of(&key).join("state.json"));
            return Ok((key, root, self.new_run(admin, here, state_file)?));
        };

        let session: SessionRecord = match name.as_str() {
            "" => {
                let mut sessions =
                    admin.journal.sessions_under(&root.to_string_lossy())?.into_iter();
                sessions
                    .find(|session: &SessionRecord| session.state.run.is_some())
                    .with_context(|| format!("there is no run to resume in {}", root.display()))?
            }
            name => admin.journal.session_named(name)?,
        };
        let mut run =
            session.state.run.with_context(|| format!("the {} is no run", session.key))?;
        // The file is read again, because raising a cap there is how a spent budget is extended.
        let source = match self.configuration.clone() {
            Some(source) => source,
            None if run.configuration_path.is_absolute() => Source::read(&run.configuration_path)?,
            None => find_configuration(&run.directory)?
                .unwrap_or_else(|| Source::new(&run.configuration_path, &run.configuration.text)),
        };
        run.configuration_path.clone_from(&source.path);
        (run.configuration, _) =
            trust::take_copy(&admin.home, Source { default_preset: Preset::Strict, ..source })?;
        if !self.agent.is_empty() {
            (run.agent, run.client) = (self.agent.clone(), client_of(&self.agent));
        }
        run.check = self.check.clone().unwrap_or(run.check);
        run.task_id = self.task_id.clone().or(run.task_id);
        run.state_file = state_file.unwrap_or(run.state_file);
        run.round_timeout = self.round_timeout.unwrap_or(run.round_timeout);
        Ok((session.key, session.workspace.into(), run))
    }

    fn new_run(&self, admin: &Admin, folder: PathBuf, state_file: PathBuf) -> anyhow::Result<Run> {
        let goal = self
            .goal
            .clone()
            .filter(|goal| !goal.trim().is_empty())
            .context("the goal is empty")?;
        let source = match self.configuration.clone() {
            Some(source) => source,
            None => find_configuration(&folder)?.unwrap_or_else(|| Source::naming(Preset::Strict)),
        };
        let source = Source { default_preset: Preset::Strict, ..source };
        let (configuration, config) = trust::take_copy(&admin.home, source)?;
        let check = self.check.clone().or(config.check).filter(|check| !check.trim().is_empty());
        ensure!(
            !state_file.exists() || super::state_file::is_one(&state_file),
            "{} exists, and is no state file of a run",
            state_file.display()
        );
        Ok(Run {
            goal,
            task_id: self.task_id.clone(),
            check: check.context(
                "there is no check: give `--check COMMAND`, or set `check` in fusebox.toml",
            )?,
            agent: self.agent.clone(),
            directory: folder,
            state_file,
            round_timeout: self.round_timeout.unwrap_or(ROUND_TIMEOUT),
            client: client_of(&self.agent),
            configuration_path: config.source.path,
            configuration,
            progress: Progress::default(),
        })
    }
}

fn client_of(command: &[String]) -> Option<Agent> {
    Agent::started_by(command).map(|(agent, _)| agent)
}

fn find_configuration(folder: &Path) -> anyhow::Result<Option<Source>> {
    Ok(config::find(folder).as_deref().map(Source::read).transpose()?)
}

/// As changes on disk name it.
fn resolve(file: &Path) -> anyhow::Result<PathBuf> {
    let file = absolute(file)?;
    let resolved = file
        .parent()
        .zip(file.file_name())
        .and_then(|(folder, name)| Some(folder.canonicalize().ok()?.join(name)));
    Ok(resolved.unwrap_or(file))
}

fn new_id() -> String {
    let now = Timestamp::now();
    let salt = Fingerprint::of(format!("{now} {}", std::process::id())).to_string();
    format!("{}-{salt:.8}", now.strftime("%Y%m%d-%H%M%S"))
}
