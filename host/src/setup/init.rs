//! Hooks the installed agents, and gives a project its configuration.

use std::{env, fs};

use anyhow::{Context, ensure};
use fusebox_core::settings::{FILE_NAME, Preset};

use super::{SetupPaths, starter};
use crate::admin::Admin;
use crate::agents::{Agent, Place, SettingsFile};
use crate::job::on_path;
use crate::trust;

pub(crate) struct Init {
    pub(crate) site: SetupPaths,
    /// If there are none, those that are installed.
    pub(crate) agents: Vec<Agent>,
    pub(crate) preset: Preset,
    /// Use the settings that the project commits, and not the user's.
    pub(crate) shared: bool,
    pub(crate) dry_run: bool,
}

/// One thing that was done, or would be, or could not be.
pub(crate) enum Step {
    Changed(String),
    Unchanged(String),
    Trouble(String),
}

impl Init {
    pub(crate) fn install(&self) -> anyhow::Result<Vec<Step>> {
        let admin = (!self.dry_run).then(Admin::open_privileged).transpose()?;
        let program = self.program()?;
        // Every file is read before any is written, so that one that is broken changes nothing.
        let files = self.settings_files(|agent| self.site.has(agent))?;
        for (agent, file) in &files {
            agent.handlers(&program, "").iter().try_for_each(|handler| file.install(handler))?;
        }
        let mut steps = vec![self.write_configuration()?];
        if let Some(admin) = &admin {
            trust::grant(&admin.journal, &admin.home, &self.site.root)?;
        }
        for (agent, file) in &files {
            steps.push(self.save(*agent, file, "add hooks to", "has its hooks in")?);
            steps.extend(self.doubled(*agent));
            match (!self.dry_run)
                .then(|| agent.client().trust_hooks(&self.site.home, &self.site.root))
            {
                Some(Ok(true)) => steps.push(Step::Changed(format!(
                    "{}: list those hooks as trusted",
                    agent.client().title()
                ))),
                Some(Err(error)) => {
                    let title = agent.client().title();
                    steps.push(Step::Trouble(format!("{title} skips hooks until they are trusted, which failed ({error:#}): use /hooks in {title}")));
                }
                _ => {}
            }
        }
        Ok(steps)
    }

    pub(crate) fn has_agents(&self) -> bool {
        !self.agents.is_empty() || Agent::ALL.into_iter().any(|agent| self.site.has(agent))
    }

    /// Takes the hooks out. The configuration and the journal stay.
    pub(crate) fn undo(&self) -> anyhow::Result<Vec<Step>> {
        // A journal that can't be opened refuses every call, and this has to be a way out of that.
        let has_journal = !self.dry_run && Admin::open().is_ok();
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

    /// With hooks in both of a client's settings, everything would count twice.
    fn doubled(&self, agent: Agent) -> Option<Step> {
        let SetupPaths { home, root } = &self.site;
        let other = agent.client().settings_file(if self.shared {
            Place::User { home }
        } else {
            Place::Project { root }
        });
        let file = SettingsFile::read(&other).ok().filter(|_| home != root)?;
        agent.client().hooks().iter().find_map(|hook| file.our_command(hook.name))?;
        let other = other.display();
        Some(Step::Trouble(format!(
            "{other} has our hooks too, so everything counts twice: run `fusebox init --undo {agent}`"
        )))
    }

    fn place(&self) -> Place<'_> {
        if self.shared {
            Place::Project { root: &self.site.root }
        } else {
            Place::User { home: &self.site.home }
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

    /// How a hook names this binary. A link on the path outlives the upgrade of what it points to.
    fn program(&self) -> anyhow::Result<String> {
        if self.shared {
            return Ok("fusebox".to_owned());
        }
        let running = env::current_exe()?;
        let linked = on_path("fusebox").filter(|path| {
            path.is_absolute() && path.canonicalize().is_ok_and(|target| target == running)
        });
        let path = linked.unwrap_or(running);
        ensure!(
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"fusebox")),
            "the binary's name has to start with `fusebox`"
        );
        Ok(shlex::try_quote(path.to_str().context("the binary's path is not UTF-8")?)?.into_owned())
    }

    fn save(
        &self,
        agent: Agent,
        file: &SettingsFile,
        change: &str,
        no_change: &str,
    ) -> anyhow::Result<Step> {
        let (title, path) = (agent.client().title(), agent.client().settings_file(self.place()));
        if !file.is_changed() {
            return Ok(Step::Unchanged(format!("{title} {no_change} {}", path.display())));
        }
        if !self.dry_run {
            file.save()?;
        }
        Ok(Step::Changed(format!("{title}: {change} {}", path.display())))
    }

    fn write_configuration(&self) -> anyhow::Result<Step> {
        let path = self.site.root.join(FILE_NAME);
        if path.exists() {
            return Ok(Step::Changed(format!("trust {} as it is", path.display())));
        }
        let check = starter::detect_check(&self.site.root);
        if !self.dry_run {
            fs::write(&path, starter::text(self.preset, check.as_deref()))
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
