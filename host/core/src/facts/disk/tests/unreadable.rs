//! Files and directories that the user has no permission to read.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use super::*;

/// Runs `test` as an ordinary user. Root can read everything, so it starts the current test again
/// in a process without privileges.
fn as_ordinary_user(test: impl FnOnce()) {
    const NOBODY: u32 = 65534;
    if !rustix::process::geteuid().is_root() {
        return test();
    }
    // This path works even if that user cannot enter the build directory.
    let output = Command::new("/proc/self/exe")
        .args(["--exact", std::thread::current().name().unwrap()])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .current_dir("/")
        .uid(NOBODY)
        .gid(NOBODY)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}

fn set_mode(project: &Project, path: &str, mode: u32) {
    fs::set_permissions(project.root.join(path), Permissions::from_mode(mode)).unwrap();
}

#[test]
fn an_unreadable_directory_is_a_gap_and_its_changes_are_reported_later() {
    as_ordinary_user(|| {
        for mode in [0o000, 0o444] {
            let mut project = Project::committed().started();
            project.write(TEST_FILE, "");
            project.write("tests/conftest.py", "");
            set_mode(&project, "tests", mode);
            for gaps in [vec![WatchGap::Unreadable("tests".into())], vec![]] {
                assert_eq!(project.scan(), NOTHING);
                assert_eq!(project.watch.take_gaps(), gaps);
            }
            set_mode(&project, "tests", 0o755);
            assert_eq!(
                project.scan(),
                ["Agent Added tests/conftest.py", "Agent Modified tests/test_total.py"]
            );
        }
    });
}

#[test]
fn what_was_unreadable_at_the_start_is_a_gap_only_after_it_changes() {
    as_ordinary_user(|| {
        let project = Project::committed();
        project.write("server.log", "");
        for (path, mode) in [("tests", 0o000), ("lib.py", 0o200), ("server.log", 0o200)] {
            set_mode(&project, path, mode);
        }
        let mut project = project.started();
        project.write("new.py", "");
        assert_eq!(project.scan(), ["Agent Added new.py"]);
        assert_eq!(project.watch.take_gaps(), []);

        project.write("server.log", "more");
        assert_eq!(project.scan(), ["Agent Modified server.log"]);
        assert_eq!(project.watch.take_gaps(), [WatchGap::Unreadable("server.log".into())]);
        set_mode(&project, "tests", 0o755);
    });
}

#[test]
fn the_contents_of_an_unreadable_directory_are_not_missing_or_own() {
    as_ordinary_user(|| {
        let mut project = Project::committed().started();
        set_mode(&project, "tests", 0o000);
        assert!(!project.delete_has("tests", FileTag::Own));
        assert!(!project.delete_has(TEST_FILE, FileTag::Missing));
        let paths = project.paths();
        assert_eq!(paths.glob(&paths.working_dir(None), "tests/*"), None);
        assert_eq!(paths.glob(&paths.working_dir(None), "*").unwrap().len(), 2);
        set_mode(&project, "tests", 0o755);
    });
}

#[test]
fn an_unreadable_ignore_file_ignores_nothing() {
    as_ordinary_user(|| {
        let project = Project::committed();
        project.write(".gitignore", "conftest.py\n");
        project.write("tests/.gitignore", "!conftest.py\n");
        set_mode(&project, "tests/.gitignore", 0o000);
        let mut project = project.started();
        project.write("tests/conftest.py", "");
        assert_eq!(project.scan(), ["Agent Added tests/conftest.py"]);
    });
}

#[test]
fn an_unreadable_reflog_is_an_error() {
    as_ordinary_user(|| {
        let mut project = Project::committed().started();
        project.git("switch -qc other");
        set_mode(&project, ".git/logs/HEAD", 0o000);
        let error = project.try_scan(Author::Agent).unwrap_err().to_string();
        assert!(error.contains("logs/HEAD"), "{error}");
    });
}
