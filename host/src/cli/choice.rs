//! Which configuration a command uses.

use std::path::{self, PathBuf};

use clap::Args;

use super::one_of;
use crate::config::{Config, Home, Preset, Source};
use crate::journal::Journal;
use crate::session::trust::{self, Untrusted};

#[derive(Args, Default)]
#[group(multiple = false)]
pub(super) struct ConfigChoice {
    /// Use a preset as it comes
    #[arg(long, value_parser = one_of::<Preset, _>(["standard", "strict"]))]
    preset: Option<Preset>,
    /// Use this file instead of the project's fusebox.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigChoice {
    /// The text of the one that was named, with a path that holds from any folder.
    pub(super) fn source(&self) -> anyhow::Result<Option<Source>> {
        let file = self
            .config
            .as_ref()
            .map(|path| anyhow::Ok(Source::read(&path::absolute(path)?)?))
            .transpose()?;
        Ok(file.or(self.preset.map(Source::naming)))
    }

    /// The configuration that was named, if any was.
    pub(super) fn named(&self) -> anyhow::Result<Option<Config>> {
        Ok(self
            .preset
            .map(Config::preset)
            .or_else(|| self.config.as_ref().map(Config::load))
            .transpose()?)
    }

    /// The one named, else the project's, else the user's own.
    pub(super) fn load(&self, home: &Home) -> anyhow::Result<Config> {
        if let Some(config) = self.named()? {
            return Ok(config);
        }
        Ok(Config::find(&std::env::current_dir()?)
            .map_or_else(|| Config::user_default(home), Config::load)?)
    }

    /// The one named, else the one that a hook here would use.
    pub(super) fn in_force(&self, home: &Home) -> anyhow::Result<(Config, Option<Untrusted>)> {
        if let Some(config) = self.named()? {
            return Ok((config, None));
        }
        let root = Config::project_root(&std::env::current_dir()?);
        trust::in_force(home, &root, &Journal::open(&home.state)?.projects_above(&root)?)
    }
}
