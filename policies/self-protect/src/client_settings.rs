//! Tells a change to a client's settings that can disable Fusebox from one that is about something else.

use fusebox_sdk::{Access, Change, Edit, Event, FileEffect};

/// A line with one of these, in lower case, runs Fusebox or can stop it from running.
const RELATED: &[&str] = &[
    "fusebox",
    "disableallhooks",
    "allowmanagedhooksonly",
    "strictpluginonlycustomization",
    "claude_code_simple",
    "claude_code_safe_mode",
    "hooksconfig",
    "failclosed",
    "trustedfolders",
    "\"extensions\"",
    "hooks=",
    "[hooks.state",
    "trusted_hash",
];

/// Returns whether a call changes a client's settings without touching what runs Fusebox.
pub(crate) fn is_unrelated_edit(file: &FileEffect, event: &Event) -> bool {
    let name = file.path.resolved.rsplit('/').next().unwrap_or_default();
    let is_settings =
        ["settings.json", "settings.local.json", "hooks.json", "config.json", "config.toml"]
            .contains(&name);
    if !is_settings || file.access != Access::Write || file.path.resolved.starts_with("/etc/") {
        return false;
    }
    let keeps_guard = |edit: &Edit| {
        let before = edit.before.as_deref().unwrap_or_default();
        // Removing a line near a hook can remove its event or its matcher.
        let only_adds =
            || before.lines().all(|line| edit.after.contains(line.trim_end_matches(',')));
        related(before) == related(&edit.after) && (related(before).is_empty() || only_adds())
    };
    match event.edits(&file.path) {
        Some(edits) => edits.iter().all(keeps_guard),
        None => event.commands().iter().all(|command| {
            let line = command.line();
            related(&line).is_empty() && !line.contains(".hooks") && !line.contains("\"hooks\"")
        }),
    }
}

fn related(text: &str) -> Vec<String> {
    let lines = text.lines().map(|line| line.to_ascii_lowercase().replace([' ', ','], ""));
    lines.filter(|line| RELATED.iter().any(|word| line.contains(word))).collect()
}

/// Describes a change to a guard file. A client also writes its settings when the user grants a
/// permanent permission, so only a change to its hooks counts.
pub(crate) fn tampering(event: &Event, change: &Change) -> Option<String> {
    let name = change.path.short();
    let about_hooks = |text: &str| {
        text.lines()
            .filter(|line| line.contains("ooks") || line.contains("fusebox hook"))
            .map(|line| line.trim().trim_end_matches(',').to_owned())
            .collect::<Vec<_>>()
    };
    let changes_hooks = || {
        event.edits(&change.path).is_none_or(|edits| {
            edits.iter().any(|edit| {
                about_hooks(edit.before.as_deref().unwrap_or_default()) != about_hooks(&edit.after)
            })
        })
    };
    (name.contains("fusebox") || changes_hooks())
        .then(|| format!("{name} is part of the guard, and it changed on disk"))
}
