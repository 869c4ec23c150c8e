//! Downloads the artifacts that a configuration refers to, stores them, and pins their digests.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::bail;
use fusebox_core::files::replace_shared_file;
use fusebox_core::settings::{Contents, Source, SourceRequest};
use fusebox_core::text::Escaped;

use super::diff::{Diff, title};
use super::network::Network;
use crate::artifact::{Artifact, Lock, Reference, Store, archive};
use crate::config::{self, Home};
use crate::loader::{self, Workload};
use crate::term::{FAINT, GOOD};

/// One run of `fusebox pull` for a configuration.
pub(crate) struct Pull<'a> {
    pub(crate) network: Network,
    /// If this is not empty, artifacts are read from these archives instead of the network.
    pub(crate) archives: &'a [PathBuf],
    /// The names whose pins are updated to the current digest of their tag. An empty list means all.
    pub(crate) updates: Option<&'a [String]>,
    /// A directory in which each artifact is also saved as an archive.
    pub(crate) save_to: Option<&'a Path>,
    pub(crate) home: &'a Home,
    pub(crate) out: &'a mut dyn Write,
}

impl Pull<'_> {
    /// Pulls every artifact, and returns the paths of the lock files that changed.
    ///
    /// No lock file changes unless the whole configuration loads with the new pins.
    pub(crate) fn run(mut self, source: Source) -> anyhow::Result<Vec<PathBuf>> {
        let mut locks = BTreeMap::from([(Lock::path_for(&source.path), Lock::default())]);
        let mut references: Vec<Reference> = Vec::new();
        let settings = config::assemble(source, &mut |request| {
            if Reference::is_reference(request.source) && !request.is_text {
                references.push(request.source.parse()?);
                self.pull_one(request, locks.entry(config::defining_file(request)).or_default())
            } else {
                config::resolve_local(request)
            }
        })?;
        if let Some(name) = self
            .updates
            .into_iter()
            .flatten()
            .find(|name| !references.iter().any(|reference| has_name(reference, name)))
        {
            bail!(
                "cannot update `{name}`, because the configuration has no reference with \
                 that name; use the last segment of a repository, or a whole reference"
            );
        }
        loader::local(settings, self.home, Workload::Light)?.compile()?;
        let mut changed = Vec::new();
        for (path, lock) in locks {
            if Lock::read(&path)? != lock {
                replace_shared_file(&path, lock.to_toml()?)?;
                changed.push(path);
            }
        }
        Ok(changed)
    }

    fn pull_one(
        &mut self,
        request: &SourceRequest,
        new_lock: &mut Lock,
    ) -> anyhow::Result<Contents> {
        let (reference, lock): (Reference, _) =
            (request.source.parse()?, Lock::read(&config::defining_file(request))?);
        let (store, keyring) = (
            Store::new(&self.home.state),
            config::keyring(request.context.trust, request.context.file, Some(&reference))?,
        );
        let pinned = reference.digest.as_deref().or(lock.digest_of(request.source));
        let wanted =
            pinned.filter(|_| reference.digest.is_some() || !self.should_update(&reference));

        let is_usable = |artifact: &Artifact| {
            keyring.verify(artifact, &reference).is_ok() && artifact.is_complete()
        };
        // A stored copy that is missing, damaged or not trusted is replaced by a new download.
        let read_stored = |digest| {
            store
                .artifact(digest)
                .inspect_err(|error| {
                    tracing::debug!("cannot read sha256:{digest} from the store: {error:#}")
                })
                .ok()
        };
        let artifact = match wanted.and_then(read_stored).filter(is_usable) {
            Some(stored) => stored,
            None => self.fetch(&reference, wanted)?,
        };
        keyring.verify(&artifact, &reference)?;
        let contents = artifact.contents()?;
        store.put_artifact(&artifact)?;
        new_lock.pin(request.source, &artifact.digest());
        writeln!(
            self.out,
            "{GOOD}ok{GOOD:#}  {}  {}  {FAINT}sha256:{}{FAINT:#}",
            Escaped(request.source),
            Escaped(title(&artifact)?),
            artifact.digest()
        )?;

        // Changing the tag in the configuration also replaces a pin, so that shows a diff too.
        let previous = pinned
            .or_else(|| lock.digest_of_other_version(&reference))
            .filter(|digest| *digest != artifact.digest());
        if let Some(digest) = previous {
            match store.artifact(digest).or_else(|_| self.fetch(&reference, Some(digest))) {
                Ok(old) => Diff::between(&old, &artifact)?.write(self.out)?,
                Err(error) => writeln!(
                    self.out,
                    "Cannot show the changes, because the previous version (sha256:{digest}) is \
                     not available: {}",
                    Escaped(format!("{error:#}"))
                )?,
            }
        }
        if let Some(directory) = self.save_to {
            replace_shared_file(
                &directory.join(reference.file_name(&artifact.digest())),
                archive::to_bytes(&artifact)?,
            )?;
        }
        Ok(contents)
    }

    fn should_update(&self, reference: &Reference) -> bool {
        self.updates.is_some_and(|names| {
            names.is_empty() || names.iter().any(|name| has_name(reference, name))
        })
    }

    fn fetch(&self, reference: &Reference, digest: Option<&str>) -> anyhow::Result<Artifact> {
        if self.archives.is_empty() {
            return self.network.fetch(reference, digest);
        }
        for path in self.archives {
            let artifact = archive::read(path)?;
            let is_match = match digest {
                Some(digest) => artifact.digest() == digest,
                None => artifact
                    .identity()?
                    .is_some_and(|identity| reference.check_identity(&identity).is_ok()),
            };
            if is_match {
                return Ok(artifact);
            }
        }
        bail!(
            "none of the `--from` files contains this artifact; \
             run `fusebox pull --save DIR` on a machine with network access to get it"
        )
    }
}

fn has_name(reference: &Reference, name: &str) -> bool {
    name == reference.name() || name == reference.to_string()
}
