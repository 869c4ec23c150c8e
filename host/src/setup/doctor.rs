//! Checks that a refusal would reach each agent, and reports anything that would prevent it.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, anyhow, bail, ensure};
use fusebox_core::pipeline::{Halt, HaltCause};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::paths::SetupPaths;
use crate::admin::Admin;
use crate::agents::hook::{Hook, HookPhase};
use crate::agents::{Agent, SettingsFile, SettingsScope};
use crate::job::{find_on_path, input_file};
use crate::journal::SessionKey;
use crate::loader::Workload;
use crate::{config, loader, trust};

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
    for agent in Agent::ALL.into_iter().filter(|&agent| paths.is_installed(agent)) {
        diagnoses
            .push(to_diagnosis(agent.client().display_name(), check_hooks(paths, agent, &admin)));
    }
    if diagnoses.len() == 1 {
        diagnoses.push(to_diagnosis(
            "Agents",
            Err(anyhow!(
                "cannot find Claude Code, Codex or Gemini CLI; install one, or add it to PATH"
            )),
        ));
    }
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
        settings.policies.len(),
        settings.preset
    );
    let summary = config::server_notice(&settings).unwrap_or(summary);
    loader::local(settings, &admin.home, Workload::Light)?.compile()?;
    if let Some(untrusted) = untrusted {
        bail!("untrusted: {}", untrusted.notice);
    }
    ensure!(
        projects.iter().all(|(_, project)| project.off_until < Some(Timestamp::now())),
        "the guard is off here: run `fusebox on`"
    );
    Ok(summary)
}

fn check_hooks(paths: &SetupPaths, agent: Agent, admin: &Admin) -> anyhow::Result<String> {
    let client = agent.client();
    let places =
        [SettingsScope::User { home: &paths.home }, SettingsScope::Project { root: &paths.root }];
    let files = places
        .iter()
        .map(|&place| SettingsFile::read(&client.settings_file(place)))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let commands_for = |hook: &Hook| {
        files.iter().filter_map(|file| file.fusebox_command(hook.name)).collect::<Vec<_>>()
    };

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
        commands.len() == 1 || paths.home == paths.root,
        "both your settings and the project's have hooks, so every event is counted twice: run `fusebox init --undo {agent}`"
    );

    let mut problems = client.hook_problems(&paths.home, &paths.root);
    let key = SessionKey {
        agent: agent.to_string(),
        name: format!("doctor-{}", Timestamp::now().as_nanosecond()),
    };
    let command = commands.first().map_or("", String::as_str);
    let halt = Halt::new(HaltCause::Stopped, probe_message(&key));
    let probed =
        admin.with_halted_session(&key, &paths.root, halt, || probe(paths, hook, command, &key))?;
    problems.extend(probed.err().map(|error| format!("{error:#}")));
    ensure!(problems.is_empty(), "{}", problems.join("; "));
    let path_warning = find_on_path(agent.as_str())
        .map_or(format!(", but `{agent}` is not on PATH"), |_| String::new());
    Ok(format!("the hooks can block tool calls{path_warning}"))
}

/// Runs the installed command as the client would, for a session that is halted.
fn probe(
    paths: &SetupPaths,
    hook: &Hook,
    command: &str,
    session: &SessionKey,
) -> anyhow::Result<()> {
    let program = shlex::split(command)
        .into_iter()
        .flatten()
        .find(|word| word.contains("fusebox"))
        .unwrap_or_default();
    let exists = if program.contains('/') {
        Path::new(&program).is_file()
    } else {
        find_on_path(&program).is_some()
    };
    ensure!(
        exists || program.contains(['$', '~', '=']),
        "the binary {program} was not found: run `fusebox init`"
    );

    let payload = json!({
        "hook_event_name": hook.name, "session_id": session.name, "cwd": paths.root.to_string_lossy(),
        "tool_name": "Bash", "tool_input": {"command": "true"}, "tool_use_id": "probe",
    });
    let input = input_file(payload.to_string().as_bytes())?;
    let output = Command::new("/bin/sh")
        .args(["-c", command])
        .current_dir(&paths.root)
        .stdin(input)
        .output()?;
    ensure!(
        output.status.success(),
        "the hook failed ({}): {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );

    let stdout = String::from_utf8_lossy(&output.stdout);
    ensure!(
        !stdout.trim().is_empty(),
        "the hook allowed a call in a halted session; check that the guard is on, and that the hook has the same FUSEBOX_HOME as this shell"
    );
    let reply: Value = serde_json::from_str(&stdout).ok().with_context(|| {
        format!(
            "the hook printed more than its reply, so the client would ignore a refusal: {stdout}"
        )
    })?;
    let reason = ["/hookSpecificOutput/permissionDecisionReason", "/reason"]
        .iter()
        .find_map(|field| reply.pointer(field)?.as_str());
    let reason = reason.unwrap_or(&stdout);
    ensure!(reason.contains(&probe_message(session)), "every call would be refused: {reason}");
    Ok(())
}

/// Returns the reason for the probe's halt. It is unique, so no other refusal can contain it.
fn probe_message(session: &SessionKey) -> String {
    format!("`fusebox doctor` is testing the hook with the session {}", session.name)
}
