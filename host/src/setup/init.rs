//! Installs and removes the agents' hooks, and creates a project's configuration.

use std::{env, fs};

use anyhow::{Context, ensure};
use fusebox_core::settings::{FILE_NAME, Preset};

use super::paths::SetupPaths;
use super::starter;
use crate::admin::Admin;
use crate::agents::{Agent, SettingsFile, SettingsScope};
use crate::job::find_on_path;
use crate::trust;

pub(crate) struct Installer {
    pub(crate) paths: SetupPaths,
    /// The agents to set up. If this is empty, the installed agents are set up.
    pub(crate) agents: Vec<Agent>,
    pub(crate) preset: Preset,
    /// Whether to use the project's committed settings instead of the user's.
    pub(crate) shared: bool,
    pub(crate) dry_run: bool,
}

/// The result of one step, as a message for the user. In a dry run, a change is only planned.
pub(crate) enum Step {
    Changed(String),
    Unchanged(String),
    NeedsAction(String),
}

impl Installer {
    pub(crate) fn install(&self) -> anyhow::Result<Vec<Step>> {
        let admin = (!self.dry_run).then(Admin::open_privileged).transpose()?;
        let program = self.program()?;
        // Every file is read before any is written, so that nothing changes if one of them is invalid.
        let files = self.settings_files(|agent| self.paths.is_installed(agent))?;
        for (agent, file) in &files {
            agent.handlers(&program, "").iter().try_for_each(|handler| file.install(handler))?;
        }
        let mut steps = vec![self.write_configuration()?];
        if let Some(admin) = &admin {
            trust::grant(&admin.journal, &admin.home, &self.paths.root)?;
        }
        for (agent, file) in &files {
            steps.push(self.save(*agent, file, "add hooks to", "already has hooks in")?);
            steps.extend(self.check_duplicate_hooks(*agent));
            steps.extend(self.trust_hooks(*agent));
        }
        Ok(steps)
    }

    pub(crate) fn has_agents(&self) -> bool {
        !self.agents.is_empty()
            || Agent::ALL.into_iter().any(|agent| self.paths.is_installed(agent))
    }

    /// Removes the hooks, but keeps the configuration and the journal.
    pub(crate) fn uninstall(&self) -> anyhow::Result<Vec<Step>> {
        // Hooks refuse every call if the journal cannot be opened, so this must work without it.
        let has_journal = !self.dry_run
            && Admin::open()
                .inspect_err(|error| tracing::warn!("cannot open the journal: {error:#}"))
                .is_ok();
        let admin = has_journal.then(Admin::open_privileged).transpose()?;
        let mut steps = Vec::new();
        for (agent, file) in self.settings_files(|_| true)? {
            agent.client().hooks().iter().for_each(|hook| file.uninstall(hook.name));
            if let Some(admin) = admin.as_ref().filter(|_| file.is_changed()) {
                admin.record_unhook(agent.client().settings_file(self.place()))?;
            }
            steps.push(self.save(agent, &file, "remove hooks from", "has no hooks in")?);
        }
        Ok(steps)
    }

    /// Marks the hooks as trusted, if the client requires that.
    fn trust_hooks(&self, agent: Agent) -> Option<Step> {
        if self.dry_run {
            return None;
        }
        let title = agent.client().display_name();
        match agent.client().trust_hooks(&self.paths.home, &self.paths.root) {
            Ok(false) => None,
            Ok(true) => Some(Step::Changed(format!("{title}: mark those hooks as trusted"))),
            Err(error) => Some(Step::NeedsAction(format!(
                "{title} skips hooks until they are trusted, and Fusebox could not mark them as trusted ({error:#}): use /hooks in {title}"
            ))),
        }
    }

    /// Warns if the client's other settings file also has hooks, which would count events twice.
    fn check_duplicate_hooks(&self, agent: Agent) -> Option<Step> {
        let SetupPaths { home, root } = &self.paths;
        let other = agent.client().settings_file(if self.shared {
            SettingsScope::User { home }
        } else {
            SettingsScope::Project { root }
        });
        let file = SettingsFile::read(&other)
            .inspect_err(|error| {
                tracing::debug!("cannot check {} for hooks: {}", other.display(), error)
            })
            .ok()
            .filter(|_| home != root)?;
        agent.client().hooks().iter().find_map(|hook| file.fusebox_command(hook.name))?;
        let other = other.display();
        Some(Step::NeedsAction(format!(
            "{other} also has Fusebox's hooks, so every event is counted twice: run `fusebox init --undo {agent}`"
        )))
    }

    fn place(&self) -> SettingsScope<'_> {
        if self.shared {
            SettingsScope::Project { root: &self.paths.root }
        } else {
            SettingsScope::User { home: &self.paths.home }
        }
    }

    fn settings_files(
        &self,
        by_default: impl Fn(Agent) -> bool,
    ) -> anyhow::Result<Vec<(Agent, SettingsFile)>> {
        let is_wanted = |agent: &Agent| {
            if self.agents.is_empty() { by_default(*agent) } else { self.agents.contains(agent) }
        };
        let read = |agent: Agent| {
            Ok((agent, SettingsFile::read(&agent.client().settings_file(self.place()))?))
        };
        Agent::ALL.into_iter().filter(is_wanted).map(read).collect()
    }

    /// Returns the command with which hooks start this binary.
    ///
    /// A link on `PATH` is preferred, because it still works after its target is upgraded.
    fn program(&self) -> anyhow::Result<String> {
        if self.shared {
            return Ok("fusebox".to_owned());
        }
        let running = env::current_exe()?;
        let linked = find_on_path("fusebox").filter(|path| {
            path.is_absolute() && path.canonicalize().is_ok_and(|target| target == running)
        });
        let path = linked.unwrap_or(running);
        ensure!(
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"fusebox")),
            "the binary's name must start with `fusebox` so that its hooks can be recognized; rename it"
        );
        Ok(shlex::try_quote(
            path.to_str()
                .context("the binary's path is not valid UTF-8; move it to another directory")?,
        )?
        .into_owned())
    }

    fn save(
        &self,
        agent: Agent,
        file: &SettingsFile,
        change: &str,
        no_change: &str,
    ) -> anyhow::Result<Step> {
        let (title, path) =
            (agent.client().display_name(), agent.client().settings_file(self.place()));
        if !file.is_changed() {
            return Ok(Step::Unchanged(format!("{title} {no_change} {}", path.display())));
        }
        if !self.dry_run {
            file.save()?;
        }
        Ok(Step::Changed(format!("{title}: {change} {}", path.display())))
    }

    fn write_configuration(&self) -> anyhow::Result<Step> {
        let path = self.paths.root.join(FILE_NAME);
        if path.exists() {
            return Ok(Step::Changed(format!("trust the existing {}", path.display())));
        }
        let check = starter::detect_check(&self.paths.root);
        if !self.dry_run {
            fs::write(&path, starter::render(self.preset, check.as_deref()))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let check =
            check.map_or_else(|| "no check found".to_owned(), |check| format!("check `{check}`"));
        Ok(Step::Changed(format!(
            "write and trust {} (preset {}, {check})",
            path.display(),
            self.preset
        )))
    }
}
