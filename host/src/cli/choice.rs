//! Which configuration and which journal a command uses.

use std::path::{self, PathBuf};

use clap::Args;
use fusebox_core::settings::{Preset, Settings, Source};

use super::one_of;
use crate::artifact::{Keyring, PublicKey};
use crate::config;
use crate::config::Home;
use crate::journal::Journal;
use crate::trust::{self, Untrusted};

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
    pub(super) fn named(&self) -> anyhow::Result<Option<Settings>> {
        Ok(self
            .preset
            .map(|preset| config::resolve(Source::naming(preset)))
            .or_else(|| self.config.as_deref().map(config::load))
            .transpose()?)
    }

    /// The one named, else the project's, else the user's own. It stays that one, even if it vanishes.
    pub(super) fn settled(&self, home: &Home) -> anyhow::Result<Self> {
        let own = Some(home.user_config()).filter(|path| path.is_file());
        let config = self.config.clone().or(config::find(&std::env::current_dir()?)).or(own);
        Ok(Self { preset: self.preset.or(config.is_none().then(Preset::default)), config })
    }

    pub(super) fn source_here(&self, home: &Home) -> anyhow::Result<Source> {
        Ok(match self.settled(home)? {
            Self { preset: None, config: Some(path) } => Source::read(&path)?,
            Self { preset, .. } => Source::naming(preset.unwrap_or_default()),
        })
    }

    pub(super) fn load(&self, home: &Home) -> anyhow::Result<Settings> {
        Ok(config::resolve(self.source_here(home)?)?)
    }

    /// The keys in these files if there are any, else those that the configuration trusts.
    pub(super) fn keyring(&self, files: &[String], home: &Home) -> anyhow::Result<Keyring> {
        if files.is_empty() {
            let source = self.source_here(home)?;
            return config::keyring(&fusebox_core::settings::trust_of(&source)?, &source);
        }
        let keys = files
            .iter()
            .map(|file| PublicKey::read(file, "".as_ref()))
            .collect::<anyhow::Result<_>>()?;
        Ok(Keyring { keys, allows_unsigned: false })
    }

    /// The one named, else the one that a hook here would use.
    pub(super) fn in_force(&self, home: &Home) -> anyhow::Result<(Settings, Option<Untrusted>)> {
        if let Some(config) = self.named()? {
            return Ok((config, None));
        }
        let root = config::project_root(&std::env::current_dir()?);
        trust::active_settings(home, &root, &Journal::open(&home.state)?.projects_above(&root)?)
    }
}

#[derive(Args)]
pub(super) struct DatabaseChoice {
    /// Use the journal in this PostgreSQL database [default: `FUSEBOX_DATABASE`, else SQLite]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

impl DatabaseChoice {
    pub(super) fn url(&self) -> Option<String> {
        self.database
            .clone()
            .or(std::env::var("FUSEBOX_DATABASE").ok())
            .filter(|url| !url.is_empty())
    }
}
