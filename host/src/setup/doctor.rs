//! Proves that a deny would arrive, or names what is in the way.

use std::process::Command;

use anyhow::{Context, ensure};
use fusebox_core::pipeline::{Halt, HaltCause};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::SetupPaths;
use crate::admin::Admin;
use crate::agents::hook::{Hook, HookPhase};
use crate::agents::{Agent, Place, SettingsFile};
use crate::job::{input_file, on_path};
use crate::journal::SessionKey;
use crate::loader::Workload;
use crate::{loader, trust};

/// What was examined, and what is well with it or wrong.
pub(crate) struct Diagnosis {
    pub(crate) subject: &'static str,
    pub(crate) outcome: Result<String, String>,
}

pub(crate) fn examine(site: &SetupPaths) -> Vec<Diagnosis> {
    let of = |subject, outcome: anyhow::Result<String>| Diagnosis {
        subject,
        outcome: outcome.map_err(|error| format!("{error:#}")),
    };
    let admin = match Admin::open() {
        Ok(admin) => admin,
        Err(error) => return vec![of("Journal", Err(error))],
    };
    let mut diagnoses = vec![of("Configuration", configuration(site, &admin))];
    for agent in Agent::ALL.into_iter().filter(|&agent| site.has(agent)) {
        diagnoses.push(of(agent.client().title(), hooks(site, agent, &admin)));
    }
    if diagnoses.len() == 1 {
        diagnoses.push(of(
            "Agents",
            Err(anyhow::anyhow!("found none of Claude Code, Codex and Gemini CLI")),
        ));
    }
    diagnoses
}

fn configuration(site: &SetupPaths, admin: &Admin) -> anyhow::Result<String> {
    let projects = admin.projects_above(&site.root)?;
    let (config, untrusted) = trust::active_settings(&admin.home, &site.root, &projects)?;
    let check = config
        .check
        .as_ref()
        .map_or_else(|| "no check".to_owned(), |check| format!("the check `{check}`"));
    let summary = format!(
        "{} policies load, over the preset {}, with {check}",
        config.policies.len(),
        config.preset
    );
    let summary = crate::config::server_notice(&config).unwrap_or(summary);
    loader::local(config, &admin.home, Workload::Light)?.compile()?;
    if let Some(untrusted) = untrusted {
        anyhow::bail!("untrusted: {}", untrusted.notice);
    }
    ensure!(
        projects.iter().all(|(_, project)| project.off_until < Some(Timestamp::now())),
        "the guard is off here: run `fusebox on`"
    );
    Ok(summary)
}

fn hooks(site: &SetupPaths, agent: Agent, admin: &Admin) -> anyhow::Result<String> {
    let client = agent.client();
    let places = [Place::User { home: &site.home }, Place::Project { root: &site.root }];
    let files = places
        .iter()
        .map(|&place| SettingsFile::read(&client.settings_file(place)))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let commands_for = |hook: &Hook| {
        files.iter().filter_map(|file| file.our_command(hook.name)).collect::<Vec<_>>()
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
        .context("it has no hook before a tool")?;
    let commands = commands_for(hook);
    ensure!(
        commands.len() == 1 || site.home == site.root,
        "both your settings and the project's have hooks, so everything counts twice: run `fusebox init --undo {agent}`"
    );

    let mut problems = client.obstacles(&site.home, &site.root);
    let key = SessionKey {
        agent: agent.to_string(),
        name: format!("doctor-{}", Timestamp::now().as_nanosecond()),
    };
    let command = commands.first().map_or("", String::as_str);
    let halt = Halt::new(HaltCause::Stopped, probe_message(&key));
    let probed =
        admin.with_halted_session(&key, &site.root, halt, || probe(site, hook, command, &key))?;
    problems.extend(probed.err().map(|error| format!("{error:#}")));
    ensure!(problems.is_empty(), "{}", problems.join("; "));
    let absent = on_path(agent.as_str())
        .map_or(format!(", but `{agent}` is not on PATH"), |_| String::new());
    Ok(format!("a deny would arrive{absent}"))
}

/// Runs the installed command as the client would, for a session that is halted.
fn probe(
    site: &SetupPaths,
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
        std::path::Path::new(&program).is_file()
    } else {
        on_path(&program).is_some()
    };
    ensure!(
        exists || program.contains(['$', '~', '=']),
        "the binary {program} is not found: run `fusebox init`"
    );

    let payload = json!({
        "hook_event_name": hook.name, "session_id": session.name, "cwd": site.root.to_string_lossy(),
        "tool_name": "Bash", "tool_input": {"command": "true"}, "tool_use_id": "probe",
    });
    let input = input_file(payload.to_string().as_bytes())?;
    let output = Command::new("/bin/sh")
        .args(["-c", command])
        .current_dir(&site.root)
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
        "the hook let a call of a halted session through; is the guard off, or FUSEBOX_HOME set differently for it?"
    );
    let reply: Value = serde_json::from_str(&stdout).ok().with_context(|| {
        format!("the hook printed more than its reply, which cancels a deny: {stdout}")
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
