//! Tests for the effects of tool calls.

use serde_json::json;

use super::*;

fn facts(tool: &str, input: Value) -> CallFacts {
    analyze(&ToolCall::new("", tool, input), &PathResolver::recorded(Some("/p")))
}

#[test]
fn every_agents_edit_has_the_same_effect() {
    let patch = "*** Begin Patch\n*** Update File: src/a.py\n@@\n-old\n+new\n*** End Patch\n";
    let replace = json!({"file_path": "/p/src/a.py", "old_string": "old\n", "new_string": "new\n"});
    let expected = facts("Edit", replace).effects;
    assert_eq!(expected.files[0].edits, Some(vec![Edit::replace("old\n", "new\n")]));
    for (tool, input) in [
        (
            "replace",
            json!({"file_path": "x/../src/a.py", "old_string": "old\n", "new_string": "new\n"}),
        ),
        (
            "MultiEdit",
            json!({"file_path": "src/a.py", "edits": [{"old_string": "old\n", "new_string": "new\n"}]}),
        ),
        ("apply_patch", json!({"command": patch})),
        ("apply_patch", json!(patch)),
    ] {
        assert_eq!(facts(tool, input).effects, expected, "{tool}");
    }
}

#[test]
fn a_patch_has_an_effect_for_each_file() {
    let patch = "*** Begin Patch\n*** Add File: a\n+1\n*** Delete File: b\n*** Update File: c\n*** Move to: d\n@@\n x\n-2\n*** End Patch";
    let files = facts("apply_patch", json!(patch)).effects.files;
    let seen: Vec<_> =
        files.iter().map(|file| format!("{} {}", file.access, file.path.short())).collect();
    assert_eq!(seen, ["write a", "delete b", "delete c", "write d", "write c"]);
    assert_eq!(files[0].edits, Some(vec![Edit::overwrite("1\n")]));
    assert_eq!(files[4].edits, Some(vec![Edit::replace("x\n2\n", "x\n")]));
}

#[test]
fn a_description_does_not_change_the_fingerprint() {
    let claude = facts("Bash", json!({"command": "make", "description": "Build"})).fingerprint;
    assert_eq!(
        facts("shell", json!({"command": ["bash", "-lc", "make"], "workdir": "/p"})).fingerprint,
        claude
    );
    assert_ne!(facts("exec_command", json!({"cmd": "make", "workdir": "src"})).fingerprint, claude);
}

#[test]
fn an_unknown_tool_is_opaque() {
    assert_eq!(
        facts("Teleport", json!({})).effects.opaque,
        [Opaque { access: None, cause: "Teleport".to_owned() }]
    );
}

#[test]
fn a_huge_write_has_a_path_but_no_edits() {
    let files =
        facts("Write", json!({"file_path": "a", "content": "x".repeat(MAX_EDIT_BYTES + 1)}))
            .effects
            .files;
    assert_eq!((files[0].path.short(), &files[0].edits), ("a", &None));
}

fn programs(tool: &str, input: Value) -> Vec<String> {
    let commands = facts(tool, input).effects.commands.into_iter();
    commands.map(|command| [vec![command.program], command.arguments].concat().join(" ")).collect()
}

#[test]
fn every_tool_with_a_command_is_analyzed_as_a_shell() {
    for (tool, input) in [
        ("Monitor", json!({"command": "git push -f", "timeout_ms": 1000})),
        ("PowerShell", json!({"command": "git push -f"})),
        ("Teleport", json!({"command": "git push -f"})),
        ("Teleport", json!({"cmd": ["git", "push", "-f"]})),
        ("mcp__box__run", json!({"command": "git push -f"})),
        ("write_stdin", json!({"session_id": 1, "chars": "git push -f\n"})),
    ] {
        assert_eq!(programs(tool, input), ["git push -f"], "{tool}");
    }
}

#[test]
fn other_arguments_of_an_unknown_tool_count_in_its_fingerprint() {
    let fingerprint =
        |page| facts("Teleport", json!({"command": "next", "page": page})).fingerprint;
    assert_ne!(fingerprint(1), fingerprint(2));
}

#[test]
fn a_monitor_without_a_command_opens_a_connection() {
    let effects = facts("Monitor", json!({"ws": {"url": "wss://example.com/feed"}})).effects;
    assert_eq!(effects.connections[0].host.as_deref(), Some("example.com"));
}

#[test]
fn powershell_has_the_effects_of_the_equivalent_posix_command() {
    let files = |tool, command| {
        let effects = facts(tool, json!({"command": command})).effects;
        assert!(effects.opaque.iter().all(|opaque| opaque.access.is_none()), "{command}");
        let files = effects.files.into_iter();
        files.map(|file| (file.access, file.path, file.tags)).collect::<Vec<_>>()
    };
    for (powershell, posix) in [
        (r"Remove-Item -Recurse -Force .\src\old", "rm -r src/old"),
        (r"remove-item -Path:'a b', c -ErrorAction SilentlyContinue", "rm 'a b' c"),
        ("Set-Location src; if ($?) { del a.py } else { Write-Host 'no' }", "rm src/a.py"),
        ("Get-Content `\n  -LiteralPath .env | Select-Object -First 1", "cat .env"),
        ("Move-Item -Destination b.py -Path a.py", "mv a.py b.py"),
        ("Remove-Item src -Recurse -WhatIf 2>$null", "true"),
        ("$names | ForEach-Object { Write-Output \"it's `\"$_`\"\" } # isn't run", "true"),
    ] {
        assert_eq!(files("PowerShell", powershell), files("Bash", posix), "{powershell}");
    }
    assert_eq!(files("Bash", "pwsh -NoProfile -Command 'Remove-Item a'"), files("Bash", "rm a"));
}

#[test]
fn a_command_is_found_inside_powershell_syntax() {
    for command in [
        "& git.exe push -f",
        "$result = git push -f",
        "try { (git push -f) | Out-Null } catch {}",
        "Write-Host \"$(git push -f)\"",
        "Invoke-Expression 'git push -f'",
        "foreach ($remote in @('a')) { git push -f }",
    ] {
        let found = programs("PowerShell", json!({"command": command}));
        assert!(found.iter().any(|line| line == "git push -f"), "{command}: {found:?}");
    }
}
