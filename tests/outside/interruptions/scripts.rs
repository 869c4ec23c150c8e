//! A script, a task or a recipe is followed to the commands that it runs.

use super::{project, rules};

const DATABASE: [&str; 1] = ["irreversible/change-database"];
const NOTHING: [&str; 0] = [];

const DEV_SCRIPT: &str = r#"#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source .env
trap 'rm -rf "$SCRATCH"' EXIT
reset() { psql -c 'drop schema public cascade'; }
case "${1:-test}" in
  test | lint) rm -rf "$OUT" src; pytest ;;
  reset) reset ;;
  *) if [[ "$1" == wipe && -z "${2:-}" ]]; then rm -rf ../photos; fi ;;
esac
"#;

#[test]
fn package_script_is_followed_through_other_scripts() {
    let env = project();
    let scripts = r#"{"scripts": {"fresh": "npm run clear && seed", "clear": "prisma migrate reset -f", "preship": "dropdb shop",
        "ship": "true", "all": "run-s migrate clear", "db:reset": "echo disabled", "migrate": "prisma db push"}}"#;
    env.write("web/package.json", format!("\u{feff}{scripts}"));
    env.write("web/src/a.js", "");
    for command in [
        "cd web && pnpm fresh",
        "npm --prefix web run ship",
        "cd web && npm run all",
        "cd web/src && npm run migrate -- --force-reset",
    ] {
        assert_eq!(rules(&env, command), DATABASE, "{command}");
    }
    for command in ["cd web && npm run migrate", "cd web && yarn db:reset", "npm run fresh"] {
        assert_eq!(rules(&env, command), NOTHING, "{command}");
    }
    env.write("fusebox.toml", "policy.irreversible.exempt_commands = ['pnpm fresh']");
    assert_eq!(rules(&env, "cd web && pnpm fresh"), NOTHING);
}

#[test]
fn recipe_is_followed_with_its_prerequisites() {
    let env = project();
    env.write("Makefile", "DB = shop\r\nbuild:\r\n\trm -rf $(OUT)\r\nclear:\r\n\t@dropdb $(DB)\r\nfresh: clear build\r\nloop:\r\n\t$(MAKE) loop\r\n");
    env.write("justfile", "list:\n  ls\n\nfresh:\n  make clear\n");
    for command in ["make fresh", "just fresh"] {
        assert_eq!(rules(&env, command), DATABASE, "{command}");
    }
    for command in ["make", "make -n fresh", "make fresh DB=shop_test", "make loop", "just"] {
        assert_eq!(rules(&env, command), NOTHING, "{command}");
    }
}

#[test]
fn shell_script_is_followed_into_the_branch_that_its_arguments_select() {
    let env = project();
    env.write(".env", "TOKEN=made-up\n");
    env.write("../photos/a.jpg", "");
    env.write("scripts/dev", DEV_SCRIPT);
    assert_eq!(rules(&env, "scripts/dev reset"), DATABASE);
    assert_eq!(
        rules(&env, "bash scripts/dev wipe"),
        ["irreversible/delete", "scope/outside-workspace"]
    );
    assert!(rules(&env, "scripts/dev \"$TASK\"").contains(&DATABASE[0].to_owned()));
    for command in
        ["scripts/dev", "./scripts/dev lint", "scripts/dev wipe later", "bash -n scripts/dev"]
    {
        assert_eq!(rules(&env, command), NOTHING, "{command}");
    }
    env.write("fusebox.toml", "preset = 'strict'");
    assert_eq!(rules(&env, "scripts/dev test"), NOTHING);
}

#[test]
fn dry_run_passes_if_the_script_has_that_option() {
    let env = project();
    env.write("ignores.sh", "dropdb shop\n");
    env.write(
        "parses.sh",
        "for a; do case $a in --dry-run) D=1;; esac; done\n[ -n \"$D\" ] || dropdb shop\n",
    );
    assert_eq!(rules(&env, "sh parses.sh --dry-run"), NOTHING);
    assert_eq!(rules(&env, "sh parses.sh"), DATABASE);
    assert_eq!(rules(&env, "sh ignores.sh --dry-run"), DATABASE);
}
