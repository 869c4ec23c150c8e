//! Determines which configuration a hook may use.
//!
//! A project's `fusebox.toml` comes with its checkout, and an agent can write to it. A hook
//! therefore uses the copy of that file and its components that was made when the user trusted it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use fusebox_core::engine::sha256;
use fusebox_core::event::Fingerprint;
use fusebox_core::facts::{disk, redact};
use fusebox_core::settings::{Contents, FILE_NAME, Preset, Settings, Source, SourceRequest};

use crate::artifact::{Store, parse_bundle};
use crate::config::{self, Home};
use crate::journal::Journal;
use crate::loader::{self, Workload};
use crate::store::run::Run;
use crate::store::{Pin, Project, Record, Trusted};

/// A warning that the project's configuration on disk is not the one in use.
pub(crate) struct TrustWarning {
    pub(crate) notice: String,
    /// The fingerprint of the file's current text.
    pub(crate) fingerprint: Fingerprint,
}

/// Returns the last trusted configuration of the nearest project, or the user's default if no
/// project is trusted. Also returns a warning if the file on disk differs from it.
///
/// `projects` are the projects that contain `workspace`.
pub(crate) fn active_settings(
    journal: &Journal,
    home: &Home,
    workspace: &Path,
    projects: &[(PathBuf, Project)],
) -> anyhow::Result<(Settings, Option<TrustWarning>)> {
    let path_on_disk = config::find(workspace);
    let text_on_disk = path_on_disk.as_deref().and_then(read_text);
    let warning = |path: &Path, problem: &str, fallback: &str| TrustWarning {
        notice: format!(
            "{} {problem}, so {fallback} is in force. Review it, then run `fusebox trust`.",
            path.display()
        ),
        fingerprint: Fingerprint::of(text_on_disk.as_deref().unwrap_or_default()),
    };
    let own = projects.iter().find_map(|(root, project)| Some((root, project.trusted.as_ref()?)));
    let shared = match path_on_disk.as_deref().and_then(Path::parent) {
        Some(directory) if own.is_none() => {
            trusted_in_other_worktree(journal, directory, text_on_disk.as_deref())?
        }
        _ => None,
    };
    let Some((root, trusted)) = own.or(shared.as_ref().map(|(root, trusted)| (root, trusted)))
    else {
        let untrusted =
            path_on_disk.map(|path| warning(&path, "is not trusted", "your default configuration"));
        return Ok((config::user_default(home)?, untrusted));
    };

    let path = root.join(FILE_NAME);
    let settings = load_trusted(
        home,
        config::over_user_config(Source::new(&path, &trusted.text), home)?,
        trusted,
    )?;
    let is_current =
        text_on_disk.as_ref() == Some(&trusted.text) && are_sources_unchanged(&path, trusted);
    let untrusted = (!is_current).then(|| {
        let problem = "or a file that it uses differs from what was trusted";
        warning(path_on_disk.as_ref().unwrap_or(&path), problem, "the last trusted version")
    });
    Ok((settings, untrusted))
}

/// Returns a configuration that was trusted for the same directory in another worktree, and its
/// root. One with the same text is preferred.
fn trusted_in_other_worktree(
    journal: &Journal,
    directory: &Path,
    text: Option<&str>,
) -> anyhow::Result<Option<(PathBuf, Trusted)>> {
    let mut candidates = Vec::new();
    for root in disk::in_other_worktrees(directory) {
        let mut projects = journal.projects_above::<Project>(&root)?.into_iter();
        let project = projects.find(|(other, _)| *other == root);
        candidates.extend(project.and_then(|(root, project)| Some((root, project.trusted?))));
    }
    Ok(candidates.into_iter().min_by_key(|(_, trusted)| Some(trusted.text.as_str()) != text))
}

/// Returns the configuration of a supervised run, from the copy that was made when it started.
pub(crate) fn run_settings(home: &Home, run: &Run) -> anyhow::Result<Settings> {
    let mut source = Source::new(&run.configuration_path, &run.configuration.text);
    source.default_preset = Preset::Strict;
    if run.has_user_layer {
        source = config::over_user_config(source, home)?;
    }
    let mut settings = load_trusted(home, source, &run.configuration)?;
    settings.check = Some(run.check.clone());
    Ok(settings)
}

/// Trusts the current version of a project's configuration, and returns its settings.
///
/// This fails if the policies do not load. If the file does not exist, the project's earlier
/// configuration is no longer trusted, and the result is `None`.
pub(crate) fn grant(
    journal: &Journal,
    home: &Home,
    root: &Path,
) -> anyhow::Result<Option<Settings>> {
    let path = root.join(FILE_NAME);
    let copy = path
        .exists()
        .then(|| copy_config(home, config::over_user_config(Source::read(&path)?, home)?))
        .transpose()?;
    let (mut trusted, settings) = copy.unzip();
    journal.write(|txn| {
        txn.update_project(root, |project: &mut Project| project.trusted.clone_from(&trusted))?;
        // Hooks need the original text, but the record can be exported.
        if let Some(trusted) = &mut trusted {
            redact(&mut trusted.text);
        }
        txn.append(&Record::Trust { project: root.to_owned(), trusted })
    })?;
    Ok(settings)
}

/// Copies a configuration and its components, so that later changes on disk do not affect them.
///
/// This also compiles the policies, so that no hook needs to.
pub(crate) fn copy_config(home: &Home, source: Source) -> anyhow::Result<(Trusted, Settings)> {
    let (trusted, settings) = resolve_sources(source, Some(&Store::new(&home.state)))?;
    loader::local(settings.clone(), home, Workload::Light)?.compile()?;
    Ok((trusted, settings))
}

/// Loads a configuration with the components that it had when it was trusted.
fn load_trusted(home: &Home, source: Source, trusted: &Trusted) -> anyhow::Result<Settings> {
    let store = Store::new(&home.state);
    let settings = config::assemble(source, &mut |request| {
        if request.context.is_machine {
            return config::resolve_local(request);
        }
        check_revocations(request, trusted)?;
        if let Some(digest) = trusted.components.get(request.source) {
            Ok(Contents::Component(store.component(digest)))
        } else if let Some(digest) = trusted.texts.get(request.source) {
            Ok(Contents::Text(String::from_utf8(store.get(digest)?)?))
        } else if let Some(digest) = trusted.bundles.get(request.source) {
            parse_bundle(&store.get(digest)?, |digest| Ok(store.component(digest)))
                .map(Contents::Bundle)
        } else {
            bail!("this source was not part of the trusted configuration; run `fusebox trust`")
        }
    })?;
    Ok(settings)
}

/// Fails if a trusted artifact, or every key that signed it, has been revoked since.
fn check_revocations(request: &SourceRequest, trusted: &Trusted) -> anyhow::Result<()> {
    let revoked = config::revocations(request.context.trust, request.context.file)?;
    if revoked.keys.is_empty() && revoked.digests.is_empty() {
        return Ok(());
    }
    let Some(Pin { digest, signers }) = trusted.pins.get(request.source) else {
        // Version 0.1.0 did not record the pins, so the artifact is verified again.
        return config::read_artifact(request).map(drop);
    };
    ensure!(
        signers.is_empty() || !signers.is_subset(&revoked.keys),
        "the key that signed it has been revoked; run `fusebox pull` and `fusebox trust` when its publisher has signed it again"
    );
    revoked.check_digest(digest)
}

/// Returns `true` if the configuration at `path` still resolves to the trusted components.
fn are_sources_unchanged(path: &Path, trusted: &Trusted) -> bool {
    // Comparing metadata first saves each hook from reading and hashing the components.
    if trusted.stamps.iter().all(|(file, stamp)| file_stamp(file.as_ref()).as_ref() == Some(stamp))
    {
        return true;
    }
    match resolve_sources(Source::new(path, &trusted.text), None) {
        Ok((current, _)) => {
            current.components == trusted.components
                && current.bundles == trusted.bundles
                && current.texts == trusted.texts
        }
        Err(error) => {
            tracing::debug!("cannot resolve the sources of the trusted configuration: {error:#}");
            false
        }
    }
}

/// Records the current digest of each component, bundle and text that a configuration refers to.
///
/// If there is a store, they are also copied to it.
fn resolve_sources(source: Source, store: Option<&Store>) -> anyhow::Result<(Trusted, Settings)> {
    let mut trusted = Trusted { text: source.text.clone(), ..Trusted::default() };
    let save = |bytes: &[u8]| store.map_or_else(|| Ok(sha256(bytes)), |store| store.put(bytes));
    let settings = config::assemble(source, &mut |request| {
        let (file, name) = (config::defining_file(request), request.source.to_owned());
        // The stamp is taken first, so that a change during the read is detected later.
        let stamp = file_stamp(&file);
        let contents = match config::read_artifact(request)? {
            Some((artifact, keyring)) if !request.context.is_machine => {
                let pin = Pin { digest: artifact.digest(), signers: keyring.signers(&artifact) };
                trusted.pins.insert(name.clone(), pin);
                artifact.contents()?
            }
            _ => config::resolve_local(request)?,
        };
        match &contents {
            _ if request.context.is_machine => return Ok(contents),
            Contents::Component(wasm) => trusted.components.insert(name, save(&wasm.bytes()?)?),
            Contents::Text(text) => trusted.texts.insert(name, save(text.as_bytes())?),
            Contents::Bundle(bundle) => {
                bundle.components.values().try_for_each(|wasm| save(&wasm.bytes()?).map(drop))?;
                trusted.bundles.insert(name, save(&serde_json::to_vec(bundle)?)?)
            }
        };
        trusted.stamps.extend(stamp.map(|stamp| (file.to_string_lossy().into_owned(), stamp)));
        Ok(contents)
    })?;
    Ok((trusted, settings))
}

/// Returns `None` if the file cannot be read. It then counts as different from the trusted copy.
fn read_text(path: &Path) -> Option<String> {
    let source = Source::read(path)
        .inspect_err(|error| tracing::warn!("cannot check the project's configuration: {error}"));
    source.ok().map(|source| source.text)
}

/// Returns a file's size and status change time, which change whenever its content does.
fn file_stamp(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    Some(format!("{} {}.{}", metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
}
