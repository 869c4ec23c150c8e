//! Brings what a configuration names into the store, and pins it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::Network;
use super::diff::{Diff, title};
use crate::artifact::{Artifact, Contents, Lock, Reference, Store, archive};
use crate::config::supply::{self, Request};
use crate::config::{Config, Home, Source};
use crate::facts::text::Inert;
use crate::files::replace_shared_file;
use crate::report::style::{FAINT, GOOD};
use crate::session::Guard;

pub(crate) struct Pull<'a> {
    pub(crate) network: Network,
    /// If there are any, these archives stand in for the network.
    pub(crate) archives: &'a [PathBuf],
    /// The pins to move to what their tags name now. An empty list means all.
    pub(crate) updates: Option<&'a [String]>,
    /// A folder that gets each artifact as a file.
    pub(crate) save_to: Option<&'a Path>,
    pub(crate) home: &'a Home,
    pub(crate) out: &'a mut dyn Write,
}

impl Pull<'_> {
    /// No lock changes unless the whole configuration then loads. Returns the locks that did.
    pub(crate) fn run(mut self, source: Source) -> anyhow::Result<Vec<PathBuf>> {
        let mut locks = BTreeMap::from([(Lock::beside(&source.path), Lock::default())]);
        let mut named: Vec<Reference> = Vec::new();
        let config = Config::assemble(source, &mut |request| {
            if Reference::is_one(request.source) {
                named.push(request.source.parse()?);
                self.bring(request, locks.entry(request.file()).or_default())
            } else {
                supply::at_hand(request)
            }
        })?;
        if let Some(name) = self
            .updates
            .into_iter()
            .flatten()
            .find(|name| !named.iter().any(|reference| is_called(reference, name)))
        {
            bail!("the configuration names nothing called `{name}`");
        }
        Guard::at_home(config, self.home)?.compile()?;
        let mut changed = Vec::new();
        for (path, lock) in locks {
            if Lock::read(&path)? != lock {
                replace_shared_file(&path, lock.text()?)?;
                changed.push(path);
            }
        }
        Ok(changed)
    }

    fn bring(&mut self, request: &Request, new_lock: &mut Lock) -> anyhow::Result<Contents> {
        let (reference, lock): (Reference, _) =
            (request.source.parse()?, Lock::read(&request.file())?);
        let (store, keyring) = (Store::under(&self.home.state), request.keyring()?);
        let pinned = reference.digest.as_deref().or(lock.digest_of(request.source));
        let wanted = pinned.filter(|_| reference.digest.is_some() || !self.moves(&reference));

        let is_sound = |artifact: &Artifact| {
            keyring.admit(artifact, &reference).is_ok() && artifact.is_whole()
        };
        let artifact = match wanted.and_then(|digest| store.artifact(digest).ok()).filter(is_sound)
        {
            Some(stored) => stored,
            None => self.obtain(&reference, wanted)?,
        };
        keyring.admit(&artifact, &reference)?;
        let contents = artifact.contents()?;
        store.put_artifact(&artifact)?;
        new_lock.pin(request.source, &artifact.digest());
        writeln!(
            self.out,
            "{GOOD}ok{GOOD:#}  {}  {}  {FAINT}sha256:{}{FAINT:#}",
            Inert(request.source),
            Inert(title(&artifact)),
            artifact.digest()
        )?;

        // A new tag in the file moves a pin too.
        let before = pinned
            .or_else(|| lock.digest_of_another_version(&reference))
            .filter(|digest| *digest != artifact.digest());
        if let Some(digest) = before {
            match store.artifact(digest).or_else(|_| self.obtain(&reference, Some(digest))) {
                Ok(old) => Diff::between(&old, &artifact)?.write(self.out)?,
                Err(_) => writeln!(
                    self.out,
                    "It was sha256:{digest}, which is no longer to be had for a comparison."
                )?,
            }
        }
        if let Some(folder) = self.save_to {
            replace_shared_file(
                &folder.join(reference.file_name(&artifact.digest())),
                archive::to_bytes(&artifact)?,
            )?;
        }
        Ok(contents)
    }

    fn moves(&self, reference: &Reference) -> bool {
        self.updates.is_some_and(|names| {
            names.is_empty() || names.iter().any(|name| is_called(reference, name))
        })
    }

    fn obtain(&self, reference: &Reference, digest: Option<&str>) -> anyhow::Result<Artifact> {
        if self.archives.is_empty() {
            return self.network.fetch(reference, digest);
        }
        let fits = |artifact: &Artifact| match digest {
            Some(digest) => artifact.digest() == digest,
            None => artifact
                .identity()
                .is_some_and(|(name, version)| reference.admit(&name, &version).is_ok()),
        };
        let mut archives = self.archives.iter().map(|path| archive::read(path));
        archives
            .find(|artifact| artifact.as_ref().map_or(true, fits))
            .context("none of the files holds it")?
    }
}

fn is_called(reference: &Reference, name: &str) -> bool {
    name == reference.name() || name == reference.to_string()
}
