//! `init`, `doctor` and completions.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::Value;

use super::{Client, refusal};
use crate::world::World;

const CLAUDE: &str = "../.claude/settings.json";
const THEIRS: &str = "{\n\t\"model\": \"opus\",\n\t// Mine.\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{ \"hooks\": [{ \"type\": \"command\", \"command\": \"say done\" }] }\n\t\t]\n\t},\n\t\"cost\": 1.10\n}\n";

fn read(world: &World, path: &str) -> String {
    fs::read_to_string(world.project.join(path)).unwrap()
}

fn initialised() -> World {
    let world = World::new();
    world.write(CLAUDE, "{}");
    assert_eq!(world.run(&["init"]).code, 0);
    world
}

#[test]
fn with_no_agent_it_fails_and_still_writes_the_configuration() {
    let world = World::new();
    world.run(&["init"]).assert_error("found no agent to guard");
    assert!(read(&world, "fusebox.toml").contains("preset"));
}

#[test]
fn it_leaves_the_users_settings_as_they_were_and_can_be_undone() {
    for theirs in [THEIRS.to_owned(), format!("\u{feff}{}", THEIRS.replace('\n', "\r\n"))] {
        let world = World::new();
        world.write("../dotfiles/claude.json", &theirs);
        fs::set_permissions(
            world.home.join("dotfiles/claude.json"),
            fs::Permissions::from_mode(0o640),
        )
        .unwrap();
        fs::create_dir(world.home.join(".claude")).unwrap();
        symlink("../dotfiles/claude.json", world.project.join(CLAUDE)).unwrap();

        assert!(
            world.run(&["init", "--dry-run"]).stdout.contains("would  Claude Code: add hooks to")
        );
        assert!(read(&world, CLAUDE) == theirs && !world.project.join("fusebox.toml").exists());
        world.run(&["init"]);
        let hooked = read(&world, CLAUDE);
        assert!(
            hooked.contains("hook claude --event PreToolUse")
                && hooked.contains("say done")
                && hooked.contains("// Mine.")
        );
        assert!(world.run(&["init"]).stdout.contains("Claude Code has its hooks in"));
        assert_eq!(read(&world, CLAUDE), hooked);

        world.run(&["init", "--undo"]);
        assert_eq!(read(&world, "../dotfiles/claude.json"), theirs);
        assert!(world.project.join(CLAUDE).is_symlink());
        assert_eq!(
            fs::metadata(world.project.join(CLAUDE)).unwrap().permissions().mode() & 0o777,
            0o640
        );
    }
}

#[test]
fn each_client_fails_closed_in_its_own_way() {
    let world = World::new();
    world.run(&["init", "--shared", "claude", "codex", "gemini"]);
    let handler = |file, event: &str| {
        serde_json::from_str::<Value>(&read(&world, file)).unwrap()["hooks"][event][0]["hooks"][0]
            .to_string()
    };
    insta::assert_snapshot!(
        [
            handler(".claude/settings.json", "PreToolUse"),
            handler(".claude/settings.json", "Stop"),
            handler(".codex/hooks.json", "PreToolUse"),
            handler(".codex/hooks.json", "PreModelRequest"),
            handler(".gemini/settings.json", "BeforeTool"),
            handler(".gemini/settings.json", "BeforeAgent"),
        ]
        .join("\n")
    );
    world.run(&["init", "--shared", "--undo"]);
    assert!(!world.project.join(".codex/hooks.json").exists());
}

#[test]
fn broken_settings_are_named_and_nothing_is_changed() {
    for (settings, cause) in [
        ("{\"a\": 1,, }", "cannot read"),
        ("{\"hooks\": []}", "a shape that the client would not accept"),
    ] {
        let world = World::new();
        world.write(CLAUDE, settings);
        world.run(&["init", "gemini", "claude"]).assert_error(cause);
        assert!(read(&world, CLAUDE) == settings && !world.home.join(".gemini").exists());
    }
}

#[test]
fn the_starter_file_has_the_projects_check_and_is_trusted() {
    for (files, check) in [
        (&[("Cargo.toml", "")][..], "check = \"cargo test\""),
        (
            &[("package.json", r#"{"scripts": {"test": "vitest"}}"#), ("pnpm-lock.yaml", "")],
            "check = \"pnpm test\"",
        ),
        (&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")], "check = \"uv run pytest -q\""),
        (
            &[("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#)],
            "# check = \"make test\"",
        ),
    ] {
        let world = World::new();
        for (name, text) in files {
            world.write(name, text);
        }
        world.run(&["init", "claude", "--preset", "strict"]);
        assert!(read(&world, "fusebox.toml").lines().any(|line| line == check), "{check}");
        let client = Client::new(&world, "claude");
        assert!(refusal(&client.before(&client.weakening())).unwrap().contains("test-changed"));
    }
}

#[test]
fn doctor_proves_a_deny_and_leaves_no_session() {
    let world = initialised();
    world.run(&["init", "gemini"]);
    let ran = world.run(&["doctor"]);
    assert_eq!((ran.code, ran.stdout.matches("a deny would arrive").count()), (0, 2), "{ran:#?}");
    assert!(world.run(&["status"]).stdout.contains("No guarded session"));
}

#[test]
fn doctor_names_what_is_in_the_way() {
    fn rewrite(world: &World, with: &str) {
        world.write(CLAUDE, read(world, CLAUDE).replace(env!("CARGO_BIN_EXE_fusebox"), with));
    }
    type Harm = fn(&World);
    let cases: [(Harm, &str); 8] = [
        (
            |world| world.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#),
            "`disableAllHooks` is set in",
        ),
        (|world| rewrite(world, "/gone/fusebox"), "the binary /gone/fusebox is not found"),
        (
            |world| rewrite(world, concat!("echo hello; ", env!("CARGO_BIN_EXE_fusebox"))),
            "printed more than its reply",
        ),
        (|world| world.write("fusebox.toml", "# changed"), "untrusted: "),
        (|world| drop(world.run(&["off"])), "the guard is off here"),
        (|world| drop(world.run(&["init", "--undo"])), "no hooks are installed"),
        (|world| drop(world.run(&["init", "codex"])), "Codex: the hooks are untrusted"),
        (|world| drop(world.run(&["init", "--shared"])), "everything counts twice"),
    ];
    for (harm, cause) in cases {
        let world = initialised();
        harm(&world);
        let ran = world.run(&["doctor"]);
        assert!(ran.code == 1 && ran.stdout.contains(cause), "expected {cause:?}: {ran:#?}");
    }
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(World::new().run(&["completions", shell]).stdout.contains("approve"), "{shell}");
    }
}
