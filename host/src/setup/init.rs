//! Installs and removes the agents' hooks, and creates a project's configuration.

use std::fs;

use anyhow::Context;
use fusebox_core::settings::{FILE_NAME, Preset};

use super::paths::SetupPaths;
use super::{binary, starter};
use crate::admin::Admin;
use crate::agents::{Agent, HookFile, SettingsScope};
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
        let program = binary::command(&self.paths.home, self.shared)?;
        // Every file is read before any is written, so that nothing changes if one of them is invalid.
        let mut files = self.hook_files(|agent| self.paths.is_installed(agent))?;
        let is_managed =
            |(agent, _): &mut (Agent, _)| !self.shared && agent.managed_hooks().is_some();
        let managed: Vec<_> = files.extract_if(.., is_managed).collect();
        for (agent, file) in &mut files {
            file.install(&agent.handlers(&program, ""))?;
        }
        let mut steps = vec![self.write_configuration()?];
        if let Some(admin) = &admin {
            trust::grant(&admin.journal, &admin.home, &self.paths.root)?;
        }
        if !files.is_empty()
            && let Some(path) = binary::install_copy(&self.paths.home, self.dry_run)?
        {
            steps.push(Step::Changed(format!(
                "copy the binary for the hooks to {}",
                path.display()
            )));
        }
        steps.extend(managed.iter().map(|(agent, _)| {
            Step::Unchanged(format!(
                "{} has your administrator's hooks",
                agent.client().display_name()
            ))
        }));
        for (agent, file) in &files {
            steps.push(self.save(*agent, file.as_ref(), "add hooks to", "already has hooks in")?);
            steps.extend(self.check_duplicate_hooks(*agent));
            steps.extend(self.trust_hooks(*agent));
        }
        if self.shared && !files.is_empty() && !binary::can_shared_hooks_start() {
            let advice = "shared hooks run `fusebox` from PATH, where it is missing; add it";
            steps.push(Step::NeedsAction(advice.to_owned()));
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
        for (agent, mut file) in self.hook_files(|_| true)? {
            let events: Vec<_> = agent.client().hooks().iter().map(|hook| hook.name).collect();
            file.uninstall(&events);
            if !file.is_changed() && self.agents.is_empty() && !self.paths.is_installed(agent) {
                continue;
            }
            if let Some(admin) = admin.as_ref().filter(|_| file.is_changed()) {
                admin.record_unhook(agent.client().settings_file(self.place()))?;
            }
            steps.push(self.save(agent, file.as_ref(), "remove hooks from", "has no hooks in")?);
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
        // The copies of a plugin agree on which of them reports an event.
        let format = Some(agent.client().hook_format()).filter(|format| !format.is_plugin())?;
        let file = format
            .read(&other)
            .inspect_err(|error| {
                tracing::debug!("cannot check {} for hooks: {}", other.display(), error)
            })
            .ok()
            .filter(|_| home != root)?;
        agent.client().hooks().iter().find_map(|hook| file.command(hook.name))?;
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

    fn hook_files(
        &self,
        by_default: impl Fn(Agent) -> bool,
    ) -> anyhow::Result<Vec<(Agent, Box<dyn HookFile>)>> {
        let is_wanted = |agent: &Agent| {
            if self.agents.is_empty() { by_default(*agent) } else { self.agents.contains(agent) }
        };
        let read = |agent: Agent| Ok((agent, agent.read_hooks(self.place())?));
        Agent::ALL.into_iter().filter(is_wanted).map(read).collect()
    }

    fn save(
        &self,
        agent: Agent,
        file: &dyn HookFile,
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
