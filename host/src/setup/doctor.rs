//! Checks that a refusal would reach each agent, and reports anything that would prevent it.

use anyhow::{Context, anyhow, bail, ensure};
use fusebox_core::engine::Mode;
use jiff::{SignedDuration, Timestamp};

use super::organization::{describe_channel, describe_collection};
use super::paths::SetupPaths;
use super::probe;
use super::storage::describe_storage;
use crate::admin::Admin;
use crate::agents::hook::{Hook, HookPhase};
use crate::agents::{Agent, SettingsScope, plugin_use, transcript};
use crate::config::FollowedChannel;
use crate::job::find_on_path;
use crate::loader::Workload;
use crate::{config, loader, trust};

/// A file's time can be earlier than the clock at which it was written.
const FILE_TIME_PRECISION: SignedDuration = SignedDuration::from_millis(20);

/// The result of one check, with a message for the user in either case.
pub(crate) struct Diagnosis {
    pub(crate) subject: &'static str,
    pub(crate) outcome: Result<String, String>,
}

pub(crate) fn diagnose(paths: &SetupPaths) -> Vec<Diagnosis> {
    let to_diagnosis = |subject, outcome: anyhow::Result<String>| Diagnosis {
        subject,
        outcome: outcome.map_err(|error| format!("{error:#}")),
    };
    let admin = match Admin::open() {
        Ok(admin) => admin,
        Err(error) => return vec![to_diagnosis("Journal", Err(error))],
    };
    let mut diagnoses = vec![to_diagnosis("Configuration", check_configuration(paths, &admin))];
    if let Some(channel) = FollowedChannel::find(&admin.home).transpose() {
        diagnoses.push(to_diagnosis("Channel", channel.and_then(|own| describe_channel(&own))));
    }
    if let Some(collection) = &config::organization().collection {
        diagnoses.push(to_diagnosis("Collection", describe_collection(collection, &admin.journal)));
    }
    let count_without_agents = diagnoses.len();
    for agent in Agent::ALL.into_iter().filter(|&agent| paths.is_installed(agent)) {
        diagnoses
            .push(to_diagnosis(agent.client().display_name(), check_hooks(paths, agent, &admin)));
    }
    if diagnoses.len() == count_without_agents {
        diagnoses.push(to_diagnosis(
            "Agents",
            Err(anyhow!(
                "cannot find any of {}; install one, or add it to PATH",
                Agent::ALL.map(|agent| agent.client().display_name()).join(", ")
            )),
        ));
    }
    diagnoses.push(to_diagnosis("Storage", describe_storage(&admin)));
    diagnoses
}

fn check_configuration(paths: &SetupPaths, admin: &Admin) -> anyhow::Result<String> {
    let projects = admin.projects_above(&paths.root)?;
    let (settings, untrusted) =
        trust::active_settings(&admin.journal, &admin.home, &paths.root, &projects)?;
    let check = settings
        .check
        .as_ref()
        .map_or_else(|| "no check".to_owned(), |check| format!("the check `{check}`"));
    let summary = format!(
        "{} policies loaded, based on the preset {}, with {check}",
        settings.policies.iter().filter(|policy| policy.mode != Mode::Off).count(),
        settings.preset
    );
    let summary = config::server_notice(&settings).unwrap_or(summary);
    loader::local(settings, &admin.home, Workload::Light)?.compile()?;
    if let Some(untrusted) = untrusted {
        bail!("untrusted: {}", untrusted.notice);
    }
    let (controls, now) = (config::organization().controls(), Timestamp::now());
    ensure!(
        projects.iter().all(|(_, project)| project.suspended_until(&controls, now).is_none()),
        "the guard is off here: run `fusebox on`"
    );
    Ok(summary)
}

fn check_hooks(paths: &SetupPaths, agent: Agent, admin: &Admin) -> anyhow::Result<String> {
    let client = agent.client();
    let places =
        [SettingsScope::User { home: &paths.home }, SettingsScope::Project { root: &paths.root }];
    let managed = agent.managed_hooks();
    let is_managed = managed.is_some();
    let own_files = || places.iter().map(|&place| agent.read_hooks(place)).collect();
    let files: Vec<_> = managed.map_or_else(own_files, |file| anyhow::Ok(vec![file]))?;
    if let Some(damage) = files.iter().find_map(|file| file.damage()) {
        bail!(damage);
    }
    let commands_for =
        |hook: &Hook| files.iter().filter_map(|file| file.command(hook.name)).collect::<Vec<_>>();

    let missing: Vec<_> = client
        .hooks()
        .iter()
        .filter(|hook| commands_for(hook).is_empty())
        .map(|hook| hook.name)
        .collect();
    ensure!(missing.len() < client.hooks().len(), "no hooks are installed: run `fusebox init`");
    ensure!(missing.is_empty(), "hooks are missing for {}: run `fusebox init`", missing.join(", "));
    let hook = client
        .hooks()
        .iter()
        .find(|hook| hook.phase == HookPhase::BeforeTool)
        .context("this client has no hook that runs before a tool call")?;
    let commands = commands_for(hook);
    ensure!(
        commands.len() == 1 || client.hook_format().is_plugin() || paths.home == paths.root,
        "both your settings and the project's have hooks, so every event is counted twice: run `fusebox init --undo {agent}`"
    );

    let mut problems = if is_managed {
        client.managed_hook_problems(&paths.home, &paths.root)
    } else {
        client.hook_problems(&paths.home, &paths.root)
    };
    problems.extend(check_plugin_use(paths, agent, admin));
    let command = commands.first().map_or("", String::as_str);
    problems.extend(
        probe::run(paths, agent, hook, command, admin).err().map(|error| format!("{error:#}")),
    );
    ensure!(problems.is_empty(), "{}", problems.join("; "));
    let path_warning = find_on_path(agent.as_str())
        .map_or(format!(", but `{agent}` is not on PATH"), |_| String::new());
    let kind = if is_managed { "managed hooks" } else { "hooks" };
    Ok(format!("the {kind} can block tool calls{path_warning}"))
}

/// Compares the client's transcripts with the plugin's last run, because a client can skip a plugin
/// without saying so.
fn check_plugin_use(paths: &SetupPaths, agent: Agent, admin: &Admin) -> Option<String> {
    let client = Some(agent.client()).filter(|client| client.hook_format().is_plugin())?;
    let files = client.hook_settings_files(&paths.home, &paths.root);
    let known = plugin_use::last_run_or_install(&admin.home.state, agent, &files)?;
    let started = transcript::latest_session_start(agent, &paths.root)?;
    (started > known + FILE_TIME_PRECISION).then(|| {
        format!(
            "the client skipped the plugin in the session that started at {started:.0}, so that \
             session was not guarded; start the client without an option that turns plugins off"
        )
    })
}
