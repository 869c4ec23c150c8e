//! Writes the files with which an administrator guards every user of a machine.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};
use fusebox_core::files::{replace_program, replace_shared_file};
use fusebox_core::settings::{MachineSettings, Organization, Source};
use rustix::fs::Mode;

use super::binary;
use super::init::Step;
use crate::admin::Admin;
use crate::agents::{Agent, under_root};
use crate::artifact::{PublicKey, Reference};
use crate::config::{self, FollowedChannel, Home, MACHINE_FILE, MachineFile};
use crate::journal::Journal;

/// Only root can replace a binary here.
const PROGRAM: &str = "/usr/local/bin/fusebox";
const STARTER: &str = include_str!("machine.toml");

/// A path on the machine, and the content to put there.
type NewFile = (PathBuf, Vec<u8>);

pub(crate) struct ManagedInstaller {
    /// The directory that stands for the machine's `/`.
    pub(crate) root: PathBuf,
    /// The file to install as the machine's configuration.
    pub(crate) configuration: Option<PathBuf>,
    /// If this is empty, every agent is set up, because a user can install one later.
    pub(crate) agents: Vec<Agent>,
    pub(crate) dry_run: bool,
}

impl ManagedInstaller {
    pub(crate) fn run(&self, is_undo: bool) -> anyhow::Result<Vec<Step>> {
        let home = Home::locate()?;
        if !self.dry_run && Journal::exists(&home.state) {
            Admin::open_privileged()?;
        }
        // Every user must be able to read the result, whatever the administrator's own mask is.
        rustix::process::umask(Mode::WGRP | Mode::WOTH);
        // Everything is read before anything is written, so that an invalid file changes nothing.
        let (files, advice) = if is_undo { Default::default() } else { self.machine_files(&home)? };
        let (mut hook_files, mut steps) = (Vec::new(), Vec::new());
        for &agent in if self.agents.is_empty() { &Agent::ALL[..] } else { &self.agents } {
            let client = agent.client();
            let Some(managed) = client.managed_file() else {
                let title = client.display_name();
                let text = format!(
                    "{title} has no settings for administrators, so each user must run `fusebox init {agent}`"
                );
                steps.extend((!is_undo).then_some(Step::NeedsAction(text)));
                continue;
            };
            let path = under_root(&self.root, &managed.path);
            let mut file = managed.format.read(&path)?;
            if is_undo {
                file.uninstall(&client.hooks().iter().map(|hook| hook.name).collect::<Vec<_>>());
            } else {
                file.install(&agent.handlers(PROGRAM, " --managed"))?;
            }
            hook_files.push((client, path, file, managed.limitation));
        }

        let written = files.iter().map(|(path, content)| self.write(path, content));
        let mut done = written.collect::<anyhow::Result<Vec<_>>>()?;
        for (client, path, file, limitation) in hook_files {
            if !self.dry_run {
                if file.is_changed() {
                    file.save()?;
                    path.exists()
                        .then(|| fs::set_permissions(&path, Permissions::from_mode(0o644)))
                        .transpose()?;
                }
                client.enable_managed_hooks(&self.root, !is_undo)?;
            }
            let (title, path) = (client.display_name(), path.display());
            let limitation = limitation.map(|own| format!(" (users can bypass them with {own})"));
            done.push(match (file.is_changed(), is_undo) {
                (true, false) => Step::Changed(format!(
                    "{title}: add hooks to {path}{}",
                    limitation.unwrap_or_default()
                )),
                (true, true) => Step::Changed(format!("{title}: remove hooks from {path}")),
                (false, false) => Step::Unchanged(format!("{title} already has hooks in {path}")),
                (false, true) => Step::Unchanged(format!("{title} has no hooks in {path}")),
            });
        }
        Ok(done.into_iter().chain(steps).chain(advice).collect())
    }

    /// Returns the binary, the configuration and the files that it names.
    fn machine_files(&self, home: &Home) -> anyhow::Result<(Vec<NewFile>, Option<Step>)> {
        let installed = under_root(&self.root, MACHINE_FILE.as_ref());
        let source = match self.configuration.as_ref().or(installed.exists().then_some(&installed))
        {
            Some(path) => Source::read(path)?,
            None => Source::new(installed, STARTER),
        };
        let file = MachineFile::parse(source)?;
        FollowedChannel::of(&file, home)?;
        check_values(&file.organization)?;
        let (from, to) = (file.source.directory(), Path::new(MACHINE_FILE).with_file_name(""));
        let mut files = vec![
            (PROGRAM.into(), binary::read_running()?),
            (MACHINE_FILE.into(), file.source.text.clone().into_bytes()),
        ];
        for path in named_files(&file)?.into_iter().filter(|path| path.is_relative()) {
            ensure!(
                !path.components().any(|part| part == Component::ParentDir),
                "{} is outside the configuration's directory; move it there, or use its absolute path on the machines",
                path.display()
            );
            let content = fs::read(from.join(&path))
                .with_context(|| format!("cannot read {}", from.join(&path).display()))?;
            files.push((to.join(path), content));
        }
        let token = file.organization.collection.and_then(|own| own.token_file);
        let token =
            token.map(|path| to.join(path.strip_prefix(file.source.directory()).unwrap_or(&path)));
        let advice = token.filter(|path| !under_root(&self.root, path).exists()).map(|path| {
            let path = path.display();
            format!("give each machine its own token from `fusebox fleet enroll`, in {path}, readable by its users")
        });
        Ok((files, advice.map(Step::NeedsAction)))
    }

    fn write(&self, path: &Path, content: &[u8]) -> anyhow::Result<Step> {
        let target = under_root(&self.root, path);
        if fs::read(&target).is_ok_and(|stored| stored == content) {
            return Ok(Step::Unchanged(format!("{} is up to date", target.display())));
        }
        if !self.dry_run {
            let replace = if path == PROGRAM { replace_program } else { replace_shared_file };
            replace(&target, content)?;
        }
        Ok(Step::Changed(format!("write {}", target.display())))
    }
}

/// Finds the mistakes that would show only on the machines.
fn check_values(Organization { channel, collection, .. }: &Organization) -> anyhow::Result<()> {
    ensure!(
        channel.iter().all(|own| own.max_age.is_none_or(|limit| limit.0 > own.interval.0)),
        "`channel.max_age` must be longer than `channel.interval`, or calls would be refused between refreshes"
    );
    ensure!(
        collection
            .iter()
            .all(|own| ["http://", "https://"].iter().any(|scheme| own.url.starts_with(scheme))),
        "`collection.url` must start with https:// or http://"
    );
    Ok(())
}

/// Checks the configuration, and returns the keys, bundles and policies that it names, as written.
fn named_files(file: &MachineFile) -> anyhow::Result<Vec<PathBuf>> {
    let trust = &file.trust;
    let keys = trust.keys.iter().chain(trust.limited_keys.iter().map(|entry| &entry.key));
    let keys = keys.chain(&trust.revoked_keys).filter(|entry| PublicKey::is_path(entry));
    let mut paths: Vec<PathBuf> = keys.map(Into::into).collect();
    MachineSettings::default().add(&file.source, &mut |request| {
        ensure!(
            request.is_text || !Reference::is_reference(request.source),
            "each user would have to run `fusebox pull` for this; use a `channel`, or a .tar file"
        );
        paths.push(request.source.into());
        config::resolve_local(request)
    })?;
    Ok(paths)
}
