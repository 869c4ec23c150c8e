//! Calls are masked before their edits are predicted, which must not hide a change.

use serde_json::{Value, json};

use super::*;
use crate::event::{Edit, Event};
use crate::facts::{Analyzer, Prices};

const ASSERTION: &str = "    assert 3 + 4 == 7\n";

/// Builds a token from parts, so that secret scanners do not report this file.
fn token() -> String {
    format!("ghp_{}", "A1b2".repeat(9))
}

/// Returns the edits that policies see for a call that changes one file.
fn edits(project: &mut Project, tool: &str, input: Value) -> Vec<Edit> {
    let (paths, mut event) = (project.paths(), Event::tool_call("", tool, input));
    Analyzer { paths: &paths, prices: &Prices::default(), check: None }.analyze(&mut event);
    let mut effects = event.call().unwrap().effects.clone();
    Disk::new(&paths, Some(&project.store), &mut project.watch).annotate(&mut effects).unwrap();
    assert!(!serde_json::to_string(&effects).unwrap().contains(&token()));
    effects.files.remove(0).edits.unwrap()
}

fn removes_assertion(edit: &Edit) -> bool {
    edit.before.as_ref().is_some_and(|before| before.contains(ASSERTION))
        && !edit.after.contains(ASSERTION)
}

#[test]
fn an_edit_that_contains_a_credential_is_predicted() {
    let mut project = Project::committed().started();
    let login = format!("    login('{}')\n", token());
    project.write(TEST_FILE, format!("def test_total():\n{login}{ASSERTION}"));
    let input = json!({"file_path": TEST_FILE, "old_string": login.clone() + ASSERTION, "new_string": login});
    let edits = edits(&mut project, "Edit", input);
    assert!(removes_assertion(&edits[0]) && edits[0].after.starts_with("def test_total"));
}

#[test]
fn an_edit_that_starts_inside_a_credential_keeps_its_own_text() {
    let mut project = Project::committed().started();
    project.write(TEST_FILE, format!("def test_total():\n    login('{}')\n{ASSERTION}", token()));
    let before = format!("A1b2')\n{ASSERTION}");
    let input = json!({"file_path": TEST_FILE, "old_string": before, "new_string": "A1b2')\n"});
    assert!(removes_assertion(&edits(&mut project, "Edit", input)[0]));
}

#[test]
fn overwriting_a_file_with_a_credential_in_its_name_is_predicted() {
    let mut project = Project::committed().started();
    let path = format!("tests/{}.py", token());
    project.write(&path, TEST);
    // The masked name, `ghp*.py`, also matches this file.
    project.write("tests/ghp_helpers.py", "");
    let input = json!({"file_path": path, "content": "def test_total():\n    pass\n"});
    assert!(removes_assertion(&edits(&mut project, "Write", input)[0]));
}
