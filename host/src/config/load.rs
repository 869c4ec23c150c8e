//! Loads a configuration, and layers it over the machine's configuration files.

use std::env;
use std::path::{Path, PathBuf};

use fusebox_core::settings::{
    ComponentResolver, ConfigError, MachineSettings, Preset, Settings, Source,
};

use super::home::Home;
use super::resolver::resolve_local;

const MACHINE_FILE: &str = "/etc/fusebox/fusebox.toml";
/// Names a second machine file. It is layered over the first, so it cannot be used to bypass it.
const MACHINE_VARIABLE: &str = "FUSEBOX_MACHINE_CONFIG";

/// Loads a configuration file.
pub(crate) fn load(path: &Path) -> Result<Settings, ConfigError> {
    resolve(Source::read(path)?)
}

/// Loads a configuration whose components and bundles are already on this machine.
pub(crate) fn resolve(source: Source) -> Result<Settings, ConfigError> {
    assemble(source, &mut resolve_local)
}

/// Loads a configuration, using `resolver` for its sources and for those of the machine's files.
pub(crate) fn assemble(
    source: Source,
    resolver: ComponentResolver,
) -> Result<Settings, ConfigError> {
    let standard = Some(PathBuf::from(MACHINE_FILE)).filter(|path| path.symlink_metadata().is_ok());
    let extra = env::var_os(MACHINE_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    let mut machine = MachineSettings::default();
    for path in standard.into_iter().chain(extra) {
        machine.add(&Source::read(&path)?, resolver)?;
    }
    Settings::assemble(source, machine, resolver)
}

/// Loads the user's own configuration, or the default preset if there is none.
pub(crate) fn user_default(home: &Home) -> Result<Settings, ConfigError> {
    let path = home.user_config();
    if path.is_file() { load(&path) } else { resolve(Source::from_preset(Preset::default())) }
}

/// Layers a project's configuration over the user's own, if there is one.
pub(crate) fn over_user_config(mut project: Source, home: &Home) -> Result<Source, ConfigError> {
    let path = home.user_config();
    if path.is_file() && path != project.path {
        project.base = Some(Box::new(Source::read(&path)?));
    }
    Ok(project)
}

/// Returns a warning for a command that shows local policies although a server decides.
pub(crate) fn server_notice(settings: &Settings) -> Option<String> {
    let url = &settings.server.as_ref()?.url;
    Some(format!(
        "hooks and runs use the policies of the server {url}; \
         the policies here apply only to replays"
    ))
}
