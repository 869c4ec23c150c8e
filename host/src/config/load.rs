//! Loads a configuration, and layers it over the machine's configuration files.

use std::path::Path;

use fusebox_core::settings::{
    ComponentResolver, ConfigError, ConfigErrorKind, MachineSettings, Preset, Settings, Source,
    SourceContext, SourceRequest,
};

use super::channel::FollowedChannel;
use super::home::Home;
use super::machine::MachineFile;
use super::resolver::resolve_local;
use crate::artifact::Revocations;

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
    assemble_with(source, None, resolver)
}

/// Loads the machine's settings over the default preset.
fn machine_only() -> Result<Settings, ConfigError> {
    resolve(Source::from_preset(Preset::default()))
}

/// Like [`machine_only`], as if the channel were in this state.
pub(crate) fn with_channel(channel: &FollowedChannel) -> Result<Settings, ConfigError> {
    assemble_with(Source::from_preset(Preset::default()), Some(channel), &mut resolve_local)
}

/// Keeps only the required policies. `active` is `None` if the project's configuration is broken.
pub(crate) fn required_only(active: Option<Settings>) -> Result<Settings, ConfigError> {
    let mut settings = active.map_or_else(machine_only, Ok)?;
    let mut policies = std::mem::take(&mut settings.policies);
    policies.retain(|policy| settings.is_required(&policy.name));
    settings.policies = policies;
    Ok(settings)
}

fn assemble_with(
    source: Source,
    given_channel: Option<&FollowedChannel>,
    resolver: ComponentResolver,
) -> Result<Settings, ConfigError> {
    let files = MachineFile::all().collect::<Result<Vec<_>, _>>()?;
    let managing = files.iter().find(|file| !file.organization.is_empty());
    let in_file = |file: &MachineFile, error: anyhow::Error| {
        let message = format!("{}: {error:#}", file.source.path.display());
        ConfigError::new(ConfigErrorKind::Value, message)
    };
    let stored_channel = managing.filter(|_| given_channel.is_none()).map(|file| {
        let channel = Home::locate().and_then(|home| FollowedChannel::of(file, &home));
        channel.map_err(|error| in_file(file, error))
    });
    let stored_channel = stored_channel.transpose()?.flatten();
    let channel = given_channel.or(stored_channel.as_ref());

    let mut revoked = channel.map(FollowedChannel::revocations).unwrap_or_default();
    for file @ MachineFile { trust, source, .. } in &files {
        let own =
            Revocations::read(&trust.revoked_keys, &trust.revoked_digests, source.directory());
        revoked.extend(&own.map_err(|error| in_file(file, error))?);
    }
    // What the organization revokes is revoked for every file.
    let resolver = &mut |request: &SourceRequest| {
        let mut trust = request.context.trust.clone();
        trust.revoked_keys.extend(revoked.keys.iter().cloned());
        trust.revoked_digests.extend(revoked.digests.iter().cloned());
        let context = SourceContext { trust: &trust, ..request.context };
        resolver(&SourceRequest { context, ..*request })
    };

    let mut machine = MachineSettings::default();
    for file in &files {
        if managing.is_some_and(|managing| std::ptr::eq(managing, file)) {
            machine.set_organization(file.organization.clone());
            channel.iter().try_for_each(|own| machine.add_channel(&file.source, own.in_force()))?;
        }
        machine.add(&file.source, resolver)?;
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
