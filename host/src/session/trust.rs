//! Which configuration a hook may use.
//!
//! A project's file comes with its checkout, and an agent can write to it. So a hook uses the copy
//! that was taken when a person trusted it, components included.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::stored::Trusted;
use super::{Guard, Project, Record};
use crate::artifact::{Bundle, Contents, Store};
use crate::config::{Config, FILE_NAME, Home, Source, supply};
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
    let is_untouched =
        trusted.stamps.iter().all(|(file, then)| stamp(file.as_ref()).as_ref() == Some(then));
    let is_same =
        |now: Trusted| (&now.components, &now.bundles) == (&trusted.components, &trusted.bundles);
    let is_current = text_on_disk.as_ref() == Some(&trusted.text)
        && (is_untouched
            || survey(Source::new(&path, &trusted.text), None).is_ok_and(|(now, _)| is_same(now)));
    let problem = "or a component, key or lock that it uses differs from what was trusted";
    Ok((
        config,
        (!is_current).then(|| {
            untrusted(on_disk.as_ref().unwrap_or(&path), problem, "the last trusted version")
        }),
    ))
}

/// A configuration with the components that it had when it was trusted.
pub(super) fn restore(home: &Home, source: Source, trusted: &Trusted) -> anyhow::Result<Config> {
    let store = Store::under(&home.state);
    Ok(Config::assemble(source, &mut |request| match (
        trusted.components.get(request.source),
        trusted.bundles.get(request.source),
    ) {
        _ if request.asker.is_machine => supply::at_hand(request),
        (Some(digest), _) => Ok(Contents::Component(store.component(digest))),
        (_, Some(digest)) => {
            Bundle::parse(&store.get(digest)?, |digest| Ok(store.component(digest)))
                .map(Contents::Bundle)
        }
        _ => anyhow::bail!("it was not there when the file was trusted; run `fusebox trust`"),
    })?)
}

/// Trusts a project's file as it is now, if its policies load. If it is gone, so is the trust.
/// Returns what is trusted now.
pub(crate) fn grant(journal: &Journal, home: &Home, root: &Path) -> anyhow::Result<Option<Config>> {
    let path = root.join(FILE_NAME);
    let copy = path.exists().then(|| take_copy(home, Source::read(&path)?)).transpose()?;
    let (mut trusted, config) = copy.unzip();
    journal.write(|commit| {
        commit
            .update_project(root, |project: &mut Project| project.trusted.clone_from(&trusted))?;
        if let Some(trusted) = &mut trusted {
            crate::facts::redact(&mut trusted.text);
        }
        commit.append(&Record::Trust { project: root.to_owned(), trusted })
    })?;
    Ok(config)
}

/// Also compiles the policies, so that no hook has to.
pub(crate) fn take_copy(home: &Home, source: Source) -> anyhow::Result<(Trusted, Config)> {
    let (trusted, config) = survey(source, Some(&Store::under(&home.state)))?;
    let guard = Guard::at_home(config, home)?;
    guard.compile().map(|()| (trusted, guard.config))
}

/// Notes what a configuration names as it is now, and keeps copies if there is a store.
fn survey(source: Source, store: Option<&Store>) -> anyhow::Result<(Trusted, Config)> {
    let mut trusted = Trusted { text: source.text.clone(), ..Trusted::default() };
    let keep = |bytes: &[u8]| store.map_or_else(|| Ok(sha256(bytes)), |store| store.put(bytes));
    let config = Config::assemble(source, &mut |request| {
        let (file, name) = (request.file(), request.source.to_owned());
        let (stamp, contents) = (stamp(&file), supply::at_hand(request)?);
        match &contents {
            _ if request.asker.is_machine => return Ok(contents),
            Contents::Component(wasm) => trusted.components.insert(name, keep(&wasm.bytes()?)?),
            Contents::Bundle(bundle) => {
                bundle.components.values().try_for_each(|wasm| keep(&wasm.bytes()?).map(drop))?;
                trusted.bundles.insert(name, keep(&serde_json::to_vec(bundle)?)?)
            }
        };
        trusted.stamps.extend(stamp.map(|stamp| (file.to_string_lossy().into_owned(), stamp)));
        Ok(contents)
    })?;
    Ok((trusted, config))
}

fn stamp(file: &Path) -> Option<String> {
    let file = file.metadata().ok()?;
    Some(format!("{} {}.{}", file.len(), file.ctime(), file.ctime_nsec()))
}
