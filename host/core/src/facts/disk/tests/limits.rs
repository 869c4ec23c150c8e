//! No limit or unusual file hides a change.

use super::*;

#[test]
fn a_change_at_the_end_of_a_large_file_is_reported() {
    let project = Project::without_git();
    let with_end = |end: u8| [vec![b'x'; 3 << 20], vec![end]].concat();
    project.write("data.txt", with_end(b'a'));
    let mut project = project.started();
    project.write("data.txt", with_end(b'b'));
    assert_eq!(project.scan(), ["Agent Modified data.txt"]);
}

#[test]
fn a_change_to_a_byte_that_is_not_utf8_is_reported() {
    let project = Project::without_git();
    project.write("latin.txt", b"caf\xe9");
    let mut project = project.started();
    project.write("latin.txt", b"caf\xe8");
    assert_eq!(project.scan(), ["Agent Modified latin.txt"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_committed_file_with_an_unusual_name_has_a_baseline() {
    use std::os::unix::ffi::OsStrExt;

    for name in [&b"test_\xe9.py"[..], b"test_\n.py", b":test_*.py"] {
        let (project, name) = (Project::committed(), std::ffi::OsStr::from_bytes(name));
        project.write(name, TEST);
        project.git("add -A");
        project.git("commit -qm more");
        let mut project = project.started();
        project.write(name, "");
        let changes = project.try_scan(Author::Agent).unwrap();
        assert_eq!(changes[0].edits.as_ref().unwrap()[0].before.as_deref(), Some(TEST));
    }
}

#[test]
fn many_changed_files_all_have_their_committed_baselines() {
    let project = Project::committed();
    let write_all =
        |project: &Project, text| (0..200).for_each(|n| project.write(format!("a/{n}"), text));
    write_all(&project, "old\n");
    project.git("add -A");
    project.git("commit -qm more");
    let mut project = project.started();
    write_all(&project, "new\n");
    let changes = project.try_scan(Author::Agent).unwrap();
    assert_eq!(changes.iter().filter(|change| change.edits.is_some()).count(), 200);
}

#[test]
fn a_workspace_that_is_too_large_is_a_gap_once() {
    let mut project = Project::without_git();
    project.watch = serde_json::from_str(r#"{"is_too_large": true}"#).unwrap();
    for gaps in [vec![WatchGap::TooLarge], vec![]] {
        assert_eq!(project.scan(), NOTHING);
        assert_eq!(project.watch.take_gaps(), gaps);
    }
}

#[test]
fn unreadable_paths_past_the_limit_are_reported_as_one_gap() {
    let mut watch = Watch::default();
    (0..100).for_each(|n| watch.record_gap(WatchGap::Unreadable(n.to_string())));
    let gaps = watch.take_gaps();
    assert_eq!((gaps.len(), gaps.last()), (11, Some(&WatchGap::MoreUnreadable)));
}
