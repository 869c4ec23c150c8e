//! What a checkpoint holds, and where it is stored.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::{
    NOTES, STORE, configure, noise, project, remove, script, start, stored_bytes, text, tree, undo,
};
use crate::distribution::write_key;
use crate::live::Client;
use crate::services::find_program;
use crate::test_env::TestEnv;

fn remove_all_but_the_repository(env: &TestEnv) {
    for entry in fs::read_dir(&env.project).unwrap().map(Result::unwrap) {
        if entry.file_name() != ".git" {
            fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).unwrap();
        }
    }
}

/// Empties the workspace in one turn, and checks that an undo brings all of it back.
#[track_caller]
fn assert_survives(env: &TestEnv) {
    let (before, client) = (tree(&env.project), start(env));
    script(&client, || remove_all_but_the_repository(env));
    client.finish();
    undo(env, &[]);
    assert_eq!(tree(&env.project), before);
}

#[test]
fn bytes_modes_and_symlinks_come_back_with_or_without_git() {
    for env in [project(), TestEnv::new()] {
        env.write("data/local.db", noise(1, 3000));
        env.write("windows.txt", "\u{feff}one\r\ntwo");
        env.write("empty", "");
        env.write("-odd name\n.txt", "odd");
        env.write(OsStr::from_bytes(b"latin-\xe9.txt"), b"caf\xe9");
        env.write("private/run.sh", "exit 0\n");
        fs::create_dir(env.project.join("no files")).unwrap();
        for (target, link) in [("private", "inside"), ("/nowhere", "dangling"), ("..", "outside")] {
            symlink(target, env.project.join(link)).unwrap();
        }
        for (path, mode) in [("private/run.sh", 0o750), ("empty", 0o400), ("private", 0o700)] {
            fs::set_permissions(env.project.join(path), Permissions::from_mode(mode)).unwrap();
        }
        assert_survives(&env);
    }
}

#[test]
fn file_that_git_stores_differently_comes_back_as_it_was_on_disk() {
    let env = TestEnv::new();
    env.write(".gitattributes", "*.txt text\n");
    env.write("windows.txt", "one\r\ntwo\r\n");
    env.write("local.ini", "shared\n");
    env.write("key", "committed\n");
    env.commit_all();
    env.git("update-index --assume-unchanged local.ini");
    env.write("local.ini", "my own\n");
    fs::set_permissions(env.project.join("key"), Permissions::from_mode(0o600)).unwrap();
    assert_survives(&env);
}

#[test]
#[ignore = "needs Git LFS; use tests/peers.sh"]
fn committed_file_in_lfs_comes_back_without_being_copied() {
    let env = TestEnv::new();
    symlink(find_program("git-lfs"), env.home.with_file_name("tools").join("git-lfs")).unwrap();
    for arguments in ["init -q", "lfs install --local --skip-repo", "lfs track *.bin"] {
        env.git(arguments);
    }
    env.write("model.bin", noise(1, 2000));
    env.commit_all();
    assert_survives(&env);
    assert!(stored_bytes(&env) < 100_000);
}

#[test]
fn files_of_a_nested_repository_are_saved() {
    let env = project();
    env.write("plugin/draft.md", NOTES);
    env.git("-C plugin init -q");
    script(&start(&env), || remove(&env, "plugin/draft.md"));
    undo(&env, &[]);
    assert_eq!(text(&env, "plugin/draft.md").unwrap(), NOTES);
}

#[test]
fn dependencies_and_build_output_are_left_out_unless_the_user_includes_them() {
    let files = ["node_modules/x/index.js", "build/out.js", "data/local.db", "src/build/plan.py"];
    for (settings, expected) in [
        ("", [false, false, true, true]),
        ("include = ['build']\nexclude = ['*.db']", [false, true, false, true]),
    ] {
        let env = project();
        configure(&env, settings);
        env.write(".gitignore", "data/\n/build/\nnode_modules/\n");
        for file in files {
            env.write(file, file);
        }
        script(&start(&env), || files.map(|file| remove(&env, file)));
        env.run(&["undo", "--yes"]);
        assert_eq!(files.map(|file| text(&env, file).is_some()), expected, "{settings}");
    }
}

#[test]
fn store_is_private_and_holds_each_content_once_in_compressed_form() {
    let env = project();
    for name in ["one", "two", "data/three"] {
        env.write(name, noise(1, 100));
    }
    env.write("long.txt", NOTES.repeat(100_000));
    start(&env);
    Client::new(&env, "codex").in_session("s2").prompt("Look.");
    assert!((100 << 10..110 << 10).contains(&stored_bytes(&env)), "{}", stored_bytes(&env));
    let store = tree(&env.project.join(STORE));
    assert!(
        store.values().all(|(mode, _)| [0o600, 0o700].contains(&(mode & 0o777))),
        "{:?}",
        store.keys()
    );
}

#[test]
fn repository_is_never_written_to() {
    let env = project();
    let repository = env.project.join(".git/.");
    let before = tree(&repository);
    assert!(!before.is_empty());
    assert_survives(&env);
    env.run_ok(&["diff"]);
    assert!(tree(&repository) == before);
}

#[test]
fn saved_content_is_not_in_the_journal_or_an_export() {
    let env = project();
    env.write("data/customers.csv", "Quillfeather\n");
    env.write("draft.md", "Quillfeather\n");
    assert_survives(&env);
    write_key(&env, "team", 1);
    env.run_ok(&["audit", "--export", "audit.tar", "--key", "team.key"]);
    let records = format!("{:?}", Client::new(&env, "claude").records());
    let export = String::from_utf8_lossy(&env.read("audit.tar")).into_owned();
    for stored in [records, export] {
        assert!(stored.contains("customers.csv") && !stored.contains("Quillfeather"));
    }
}

#[test]
fn invalid_setting_is_reported_with_its_line() {
    let env = project();
    for (settings, cause) in [
        ("max_file_mib = 0", "nonzero"),
        ("exclude = ['[a']", "unclosed character class"),
        ("keep = 3", "unknown field `keep`"),
    ] {
        configure(&env, settings);
        let output = env.run(&["explain", "ls"]);
        output.assert_error(cause);
        output.assert_error("fusebox.toml:2");
    }
}
