//! The session's own files can be old, missing or damaged.

use serde_json::Value;

use super::*;
use crate::facts::disk::checkpoints::{History, Location};

fn stored_files(project: &Project, prefix: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(&project.store).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(prefix)).collect()
}

fn remove_stored(project: &Project, prefix: &str) {
    stored_files(project, prefix).into_iter().try_for_each(fs::remove_file).unwrap();
}

/// Returns the state as a later hook would read it from the journal.
fn reloaded(watch: &Watch) -> Watch {
    serde_json::from_value(serde_json::to_value(watch).unwrap()).unwrap()
}

#[test]
fn a_session_from_the_first_release_continues() {
    let fixture =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/released/0.1.0-watch");
    let mut project = Project::committed();
    for entry in walkdir::WalkDir::new(&fixture).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let copy = project.store.join(entry.path().strip_prefix(&fixture).unwrap());
            project.write(copy, fs::read(entry.path()).unwrap());
        }
    }
    let mut watch: Value =
        serde_json::from_slice(&fs::read(fixture.join("watch.json")).unwrap()).unwrap();
    watch["commit"] = project.git("rev-parse HEAD").into();
    watch["reflog"]["path"] = project.root.join(".git/logs/HEAD").to_str().into();
    project.watch = serde_json::from_value(watch).unwrap();
    // In that session, `draft.md` was uncommitted, and the agent emptied the test and added
    // `own.py`.
    project.write("own.py", "y = 1\n");
    project.write("draft.md", "Changed.\n");

    let changes = project.try_scan(Author::Agent).unwrap();
    let summary = changes.iter().map(|change| format!("{:?} {}", change.kind, change.path.short()));
    assert_eq!(summary.collect::<Vec<_>>(), ["Modified draft.md", "Restored tests/test_total.py"]);
    assert_eq!(changes[0].edits.as_ref().unwrap()[0].before.as_deref(), Some("Not committed.\n"));
    assert!(project.delete_has("own.py", FileTag::Own));
    assert_eq!(project.watch.take_gaps(), []);
}

#[test]
fn a_lost_file_is_a_gap_and_git_still_shows_what_changed() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.fill(0),
        |bytes| *bytes.last_mut().unwrap() ^= 1,
        // This is the version.
        |bytes| bytes[8] += 1,
    ];
    for prefix in ["snapshot", "ledger", ""] {
        for damage in damages.map(Some).into_iter().chain([None]) {
            let project = Project::committed();
            project.write("draft.md", "Not committed.\n");
            let mut project = project.started();
            project.write(TEST_FILE, "");
            for file in stored_files(&project, prefix).iter().filter(|path| path.is_file()) {
                let mut bytes = fs::read(file).unwrap();
                fs::remove_file(file).unwrap();
                if let Some(damage) = damage {
                    damage(&mut bytes);
                    project.write(file, bytes);
                }
            }
            // Without baselines, a file that was written just before the first scan may also count.
            assert_eq!(project.scan().last().unwrap(), "Agent Modified tests/test_total.py");
            assert_eq!(project.watch.take_gaps(), [WatchGap::BaselineLost], "{prefix}");
            assert!(!project.delete_has("draft.md", FileTag::Own));
            project.write(TEST_FILE, TEST);
            assert_eq!(project.scan(), ["Agent Restored tests/test_total.py"]);
            assert_eq!(project.watch.take_gaps(), []);
        }
    }
}

#[test]
fn a_lost_snapshot_hides_no_change_to_uncommitted_files() {
    let mut project = Project::without_git().started();
    remove_stored(&project, "snapshot");
    fs::remove_file(project.root.join(TEST_FILE)).unwrap();
    project.write("new.py", "");
    assert_eq!(project.scan(), ["Agent Added new.py", "Agent Deleted tests/test_total.py"]);
}

#[test]
fn a_lost_baseline_does_not_turn_an_earlier_change_into_the_users() {
    let mut project = Project::committed().started();
    project.write(TEST_FILE, "");
    assert_eq!(project.scan(), ["Agent Modified tests/test_total.py"]);
    fs::remove_dir_all(&project.store).unwrap();
    assert_eq!(project.try_scan(Author::Person).unwrap(), []);
    project.write(TEST_FILE, TEST);
    assert_eq!(project.scan(), ["Agent Restored tests/test_total.py"]);
}

#[test]
fn lost_baselines_do_not_turn_the_users_uncommitted_work_into_the_agents() {
    let project = Project::committed();
    project.write(TEST_FILE, "");
    wait_for_clock_tick();
    let mut project = project.started();
    remove_stored(&project, "ledger");
    assert_eq!(project.scan(), NOTHING);
    assert_eq!(project.watch.take_gaps(), [WatchGap::BaselineLost]);
}

#[test]
fn a_damaged_copy_makes_the_edits_unknown() {
    let mut project = Project::without_git().started();
    for copy in fs::read_dir(project.store.join("content/objects")).unwrap() {
        project.write(copy.unwrap().path(), "");
    }
    project.write(TEST_FILE, "pass\n");
    assert_eq!(project.try_scan(Author::Agent).unwrap()[0].edits, None);
}

#[test]
fn scans_that_are_never_committed_lose_nothing() {
    let mut project = Project::committed().started();
    let committed = reloaded(&project.watch);
    project.watch = committed.clone();
    for text in ["a", "b", "c", "d"] {
        project.write(TEST_FILE, text);
        assert_eq!(project.scan(), ["Agent Modified tests/test_total.py"]);
    }
    project.watch = committed;
    assert_eq!(project.scan(), ["Agent Modified tests/test_total.py"]);
    assert_eq!(project.watch.take_gaps(), []);
}

#[test]
fn old_files_are_removed() {
    let mut project = Project::committed().started();
    for text in ["a", "b", "c", "d"] {
        project.watch = reloaded(&project.watch);
        project.write(TEST_FILE, text);
        project.scan();
    }
    assert_eq!(["snapshot", "ledger"].map(|name| stored_files(&project, name).len()), [2, 2]);
}

#[test]
fn without_a_store_calls_are_annotated_and_scans_fail() {
    let mut project = Project::committed();
    let paths = project.paths();
    let files = vec![FileEffect::new(Access::Delete, paths.resolve(Access::Delete, TEST_FILE))];
    let mut effects = Effects { files, ..Effects::default() };
    let mut disk = Disk::new(&paths, None, &mut project.watch);
    disk.annotate(&mut effects).unwrap();
    assert!(effects.files[0].has(FileTag::Committed));
    assert!(disk.scan(&Author::Agent).is_err());
}

#[test]
fn checkpoints_in_the_first_format_can_be_restored() {
    let fixture =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/released/checkpoints-1");
    let state = serde_json::from_slice(&fs::read(fixture.join("state.json")).unwrap()).unwrap();
    // In that session, the agent deleted every file, so the undo has nothing to add to the fixture.
    let root = tempfile::tempdir().unwrap();
    let history = History::read(root.path(), Location::new(fixture, "s1"), &state).unwrap();
    let plan = history.plan(history.latest_turn().unwrap(), &[], false).unwrap();
    assert!(history.restore(&plan).unwrap().is_empty());
    let read = |path| fs::read_to_string(root.path().join(path)).unwrap();
    assert_eq!(["link", "src/run.sh"].map(read), ["The only copy.\n", "exit 0\n"]);
}
