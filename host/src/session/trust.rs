//! Which configuration a hook may use.
//!
//! A project's file comes with its checkout, and an agent can write to it. So a hook uses the copy
//! that was taken when a person trusted it, components included.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::stored::Trusted;
use super::{Guard, Project, Record};
use crate::artifact::Store;
use crate::config::{self, Config, FILE_NAME, Home, Source};
use crate::engine::sha256;
use crate::event::Fingerprint;
use crate::journal::Journal;

/// The project's file is not what is in force.
pub(crate) struct Untrusted {
    pub(crate) notice: String,
    /// Of what the file holds now.
    pub(super) subject: Fingerprint,
}

/// The last trusted version of the nearest project's file, else the user's own default.
pub(crate) fn in_force(
    home: &Home,
    workspace: &Path,
    projects: &[(PathBuf, Project)],
) -> anyhow::Result<(Config, Option<Untrusted>)> {
    let on_disk = Config::find(workspace);
    let text_on_disk =
        on_disk.as_deref().and_then(|path| Source::read(path).ok()).map(|source| source.text);
    let untrusted = |path: &Path, problem: &str, instead: &str| Untrusted {
        notice: format!(
            "{} {problem}, so {instead} is in force. Look it over, then run `fusebox trust`.",
            path.display()
        ),
        subject: Fingerprint::of(text_on_disk.as_deref().unwrap_or_default()),
    };
    let Some((root, trusted)) =
        projects.iter().find_map(|(root, project)| Some((root, project.trusted.as_ref()?)))
    else {
        return Ok((
            Config::user_default(home)?,
            on_disk.map(|path| untrusted(&path, "is not trusted", "your default configuration")),
        ));
    };

    let path = root.join(FILE_NAME);
    let config = restore(home, Source::new(&path, &trusted.text), trusted)?;
    let is_same = |(source, digest): (&String, &String)| {
        stamp(source, &path).as_ref() == trusted.stamps.get(source)
            || config::read_component(source, &path).is_ok_and(|bytes| sha256(bytes) == *digest)
    };
    let is_current =
        text_on_disk.as_ref() == Some(&trusted.text) && trusted.components.iter().all(is_same);
    let problem = "or a component that it names differs from what was trusted";
    Ok((
        config,
        (!is_current).then(|| {
            untrusted(on_disk.as_ref().unwrap_or(&path), problem, "the last trusted version")
        }),
    ))
}

/// A configuration with the components that it had when it was trusted.
pub(super) fn restore(home: &Home, source: Source, trusted: &Trusted) -> anyhow::Result<Config> {
    Ok(Config::assemble(source, &mut |name| {
        let digest = trusted
            .components
            .get(name)
            .ok_or("it was not there when the file was trusted; run `fusebox trust`")?;
        Ok(Store::under(&home.state).component(digest))
    })?)
}

/// Trusts a project's file as it is now, if its policies load. If it is gone, so is the trust.
/// Returns whether there was a file.
pub(crate) fn grant(journal: &Journal, home: &Home, root: &Path) -> anyhow::Result<bool> {
    let path = root.join(FILE_NAME);
    let trusted = path.exists().then(|| take_copy(home, Source::read(&path)?)).transpose()?;
    let exists = trusted.is_some();
    journal.write(|commit| {
        commit
            .update_project(root, |project: &mut Project| project.trusted.clone_from(&trusted))?;
        let mut trusted = trusted;
        trusted.iter_mut().for_each(|trusted| drop(crate::facts::redact(&mut trusted.text)));
        commit.append(None, Timestamp::now(), &Record::Trust { project: root.to_owned(), trusted })
    })?;
    Ok(exists)
}

/// Also compiles the policies, so that no hook has to.
pub(crate) fn take_copy(home: &Home, source: Source) -> anyhow::Result<Trusted> {
    let (path, store) = (source.path.clone(), Store::under(&home.state));
    let mut trusted =
        Trusted { text: source.text.clone(), components: BTreeMap::new(), stamps: BTreeMap::new() };
    let config = Config::assemble(source, &mut |name| {
        trusted.stamps.extend(stamp(name, &path).map(|stamp| (name.to_owned(), stamp)));
        let digest = store
            .put(&config::read_component(name, &path)?)
            .map_err(|error| format!("{error:#}"))?;
        trusted.components.insert(name.to_owned(), digest.clone());
        Ok(store.component(&digest))
    })?;
    Guard::at_home(config, home)?.compile()?;
    Ok(trusted)
}

fn stamp(source: &str, config_path: &Path) -> Option<String> {
    let file = config_path.parent()?.join(source).metadata().ok()?;
    Some(format!("{} {}.{}", file.len(), file.ctime(), file.ctime_nsec()))
}
