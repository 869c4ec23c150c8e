//! Reads the machine's configuration files, without resolving the policies that they name.

use std::env;
use std::path::PathBuf;

use fusebox_core::settings::{ConfigError, Organization, Source, Trust, parse_organization};

pub(crate) const MACHINE_FILE: &str = "/etc/fusebox/fusebox.toml";
/// Names a second machine file. It is layered over the first, so it cannot be used to bypass it.
const MACHINE_VARIABLE: &str = "FUSEBOX_MACHINE_CONFIG";

pub(crate) struct MachineFile {
    pub(crate) source: Source,
    pub(crate) organization: Organization,
    pub(crate) trust: Trust,
}

impl MachineFile {
    pub(crate) fn parse(source: Source) -> Result<Self, ConfigError> {
        let (organization, trust) = parse_organization(&source)?;
        Ok(Self { source, organization, trust })
    }

    /// Returns the first file that has any of the organization's tables. A later file is not even
    /// read, so that an error in it cannot lift the controls.
    pub(crate) fn of_organization() -> Result<Option<Self>, ConfigError> {
        Self::all()
            .find(|file| !matches!(file, Ok(file) if file.organization.is_empty()))
            .transpose()
    }

    pub(crate) fn all() -> impl Iterator<Item = Result<Self, ConfigError>> {
        let standard =
            Some(PathBuf::from(MACHINE_FILE)).filter(|path| path.symlink_metadata().is_ok());
        let extra = env::var_os(MACHINE_VARIABLE).filter(|path| !path.is_empty());
        let paths = standard.into_iter().chain(extra.map(PathBuf::from));
        paths.map(|path| Self::parse(Source::read(&path)?))
    }
}

/// Returns what the organization has set up here.
///
/// An invalid file counts as empty, so that `fusebox off` is still the way out of that error. Loading
/// any configuration reports it.
pub(crate) fn organization() -> Organization {
    MachineFile::of_organization().ok().flatten().map(|file| file.organization).unwrap_or_default()
}
