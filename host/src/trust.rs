//! Which configuration a hook may use.
//!
//! A project's file comes with its checkout, and an agent can write to it. So a hook uses the copy
//! that was taken when a person trusted it, components included.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fusebox_core::engine::sha256;
use fusebox_core::event::Fingerprint;
use fusebox_core::settings::{Contents, FILE_NAME, Preset, Settings, Source};

use crate::artifact::{Store, parse_bundle};
use crate::config::Home;
use crate::journal::Journal;
use crate::loader::Workload;
use crate::store::run::Run;
use crate::store::{Project, Record, Trusted};
use crate::{config, loader};

/// The project's file is not what is in force.
pub(crate) struct Untrusted {
    pub(crate) notice: String,
    /// Of what the file holds now.
    pub(crate) fingerprint: Fingerprint,
}

/// The last trusted version of the nearest project's file, else the user's own default.
pub(crate) fn active_settings(
    home: &Home,
    workspace: &Path,
    projects: &[(PathBuf, Project)],
) -> anyhow::Result<(Settings, Option<Untrusted>)> {
    let on_disk = config::find(workspace);
    let text_on_disk =
        on_disk.as_deref().and_then(|path| Source::read(path).ok()).map(|source| source.text);
    let untrusted = |path: &Path, problem: &str, instead: &str| Untrusted {
        notice: format!(
            "{} {problem}, so {instead} is in force. Look it over, then run `fusebox trust`.",
            path.display()
        ),
        fingerprint: Fingerprint::of(text_on_disk.as_deref().unwrap_or_default()),
    };
    let Some((root, trusted)) =
        projects.iter().find_map(|(root, project)| Some((root, project.trusted.as_ref()?)))
    else {
        return Ok((
            config::user_default(home)?,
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

/// Returns the configuration of a supervised run, from the copy that was made when it started.
pub(crate) fn run_settings(home: &Home, run: &Run) -> anyhow::Result<Settings> {
    let mut source = Source::new(&run.configuration_path, &run.configuration.text);
    source.default_preset = Preset::Strict;
    let mut settings = restore(home, source, &run.configuration)?;
    settings.check = Some(run.check.clone());
    Ok(settings)
}

/// A configuration with the components that it had when it was trusted.
fn restore(home: &Home, source: Source, trusted: &Trusted) -> anyhow::Result<Settings> {
    let store = Store::new(&home.state);
    Ok(config::assemble(source, &mut |request| match (
        trusted.components.get(request.source),
        trusted.bundles.get(request.source),
    ) {
        _ if request.context.is_machine => config::resolve_local(request),
        (Some(digest), _) => Ok(Contents::Component(store.component(digest))),
        (_, Some(digest)) => {
            parse_bundle(&store.get(digest)?, |digest| Ok(store.component(digest)))
                .map(Contents::Bundle)
        }
        _ => anyhow::bail!("it was not there when the file was trusted; run `fusebox trust`"),
    })?)
}

/// Trusts a project's file as it is now, if its policies load. If it is gone, so is the trust.
/// Returns what is trusted now.
pub(crate) fn grant(
    journal: &Journal,
    home: &Home,
    root: &Path,
) -> anyhow::Result<Option<Settings>> {
    let path = root.join(FILE_NAME);
    let copy = path.exists().then(|| take_copy(home, Source::read(&path)?)).transpose()?;
    let (mut trusted, config) = copy.unzip();
    journal.write(|commit| {
        commit
            .update_project(root, |project: &mut Project| project.trusted.clone_from(&trusted))?;
        if let Some(trusted) = &mut trusted {
            fusebox_core::facts::redact(&mut trusted.text);
        }
        commit.append(&Record::Trust { project: root.to_owned(), trusted })
    })?;
    Ok(config)
}

/// Also compiles the policies, so that no hook has to.
pub(crate) fn take_copy(home: &Home, source: Source) -> anyhow::Result<(Trusted, Settings)> {
    let (trusted, config) = survey(source, Some(&Store::new(&home.state)))?;
    loader::local(config.clone(), home, Workload::Light)?.compile()?;
    Ok((trusted, config))
}

/// Notes what a configuration names as it is now, and keeps copies if there is a store.
fn survey(source: Source, store: Option<&Store>) -> anyhow::Result<(Trusted, Settings)> {
    let mut trusted = Trusted { text: source.text.clone(), ..Trusted::default() };
    let keep = |bytes: &[u8]| store.map_or_else(|| Ok(sha256(bytes)), |store| store.put(bytes));
    let config = config::assemble(source, &mut |request| {
        let (file, name) = (config::defining_file(request), request.source.to_owned());
        let (stamp, contents) = (stamp(&file), config::resolve_local(request)?);
        match &contents {
            _ if request.context.is_machine => return Ok(contents),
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
