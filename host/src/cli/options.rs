//! The options that select a configuration and a journal, which several commands share.

use std::path::{self, PathBuf};

use clap::Args;
use fusebox_core::settings::{Preset, Settings, Source, parse_trust};

use super::output::print_warning;
use super::parsers::one_of;
use crate::admin::Admin;
use crate::artifact::{Keyring, PublicKey, Reference};
use crate::config::{self, Home};
use crate::journal::Journal;
use crate::trust::{self, TrustWarning};

#[derive(Args, Default)]
#[group(multiple = false)]
pub(super) struct ConfigArgs {
    /// Use this preset instead of the project's fusebox.toml
    #[arg(long, value_parser = one_of::<Preset, _>(["standard", "strict"]))]
    preset: Option<Preset>,
    /// Use this configuration file instead of the project's fusebox.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArgs {
    /// Returns the source that `--preset` or `--config` selects, if either was given.
    ///
    /// Its path is absolute, so it stays valid in any working directory.
    pub(super) fn explicit_source(&self) -> anyhow::Result<Option<Source>> {
        let file = self
            .config
            .as_ref()
            .map(|path| anyhow::Ok(Source::read(&path::absolute(path)?)?))
            .transpose()?;
        Ok(file.or(self.preset.map(Source::from_preset)))
    }

    /// Loads the settings that `--preset` or `--config` selects, if either was given.
    pub(super) fn load_explicit(&self) -> anyhow::Result<Option<Settings>> {
        Ok(self
            .preset
            .map(|preset| config::resolve(Source::from_preset(preset)))
            .or_else(|| self.config.as_deref().map(config::load))
            .transpose()?)
    }

    /// Returns options that name the configuration explicitly, so that the choice does not change
    /// if the file is later removed.
    ///
    /// The order of preference is the command line, the project's file, then the user's file.
    pub(super) fn pin(&self, home: &Home) -> anyhow::Result<Self> {
        let user_file = Some(home.user_config()).filter(|path| path.is_file());
        let config = self.config.clone().or(config::find(&std::env::current_dir()?)).or(user_file);
        Ok(Self { preset: self.preset.or(config.is_none().then(Preset::default)), config })
    }

    pub(super) fn source(&self, home: &Home) -> anyhow::Result<Source> {
        Ok(match self.pin(home)? {
            Self { preset: None, config: Some(path) } if self.config.is_none() => {
                config::over_user_config(Source::read(&path)?, home)?
            }
            Self { preset: None, config: Some(path) } => Source::read(&path)?,
            Self { preset, .. } => Source::from_preset(preset.unwrap_or_default()),
        })
    }

    pub(super) fn load(&self, home: &Home) -> anyhow::Result<Settings> {
        Ok(config::resolve(self.source(home)?)?)
    }

    /// Returns the keys in `files`, or the keys that the configuration trusts if `files` is empty.
    pub(super) fn keyring(
        &self,
        files: &[String],
        reference: Option<&Reference>,
        home: &Home,
    ) -> anyhow::Result<Keyring> {
        if files.is_empty() {
            let source = self.source(home)?;
            return config::keyring(&parse_trust(&source)?, &source, reference);
        }
        let keys = files
            .iter()
            .map(|file| PublicKey::read(file, "".as_ref()))
            .collect::<anyhow::Result<_>>()?;
        Ok(Keyring { keys, ..Keyring::default() })
    }

    /// Loads the settings that the options select, or by default those that a hook would use here.
    pub(super) fn load_active(
        &self,
        home: &Home,
    ) -> anyhow::Result<(Settings, Option<TrustWarning>)> {
        if let Some(settings) = self.load_explicit()? {
            return Ok((settings, None));
        }
        let root = config::project_root(&std::env::current_dir()?);
        let journal = Journal::open(&home.state)?;
        trust::active_settings(&journal, home, &root, &journal.projects_above(&root)?)
    }
}

#[derive(Args)]
pub(super) struct DatabaseArgs {
    /// Use the journal in this PostgreSQL database [default: `FUSEBOX_DATABASE` if set, or SQLite]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

impl DatabaseArgs {
    pub(super) fn url(&self) -> Option<String> {
        self.database
            .clone()
            .or(std::env::var("FUSEBOX_DATABASE").ok())
            .filter(|url| !url.is_empty())
    }

    /// Opens the journal for reading its log and its totals.
    pub(super) fn open_indexed(&self) -> anyhow::Result<Admin> {
        let admin = Admin::connect(self.url().as_deref())?;
        admin.complete_index()?.iter().for_each(|error| print_warning(format_args!("{error:#}")));
        Ok(admin)
    }
}
