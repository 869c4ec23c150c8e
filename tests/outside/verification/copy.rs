//! The scratch copy has what the check needs, and a doubtful result is never a verdict.

use std::fs;
use std::os::unix::fs::symlink;

use super::{SOURCE, TEST, configure, expect, outcomes, project, turn};

#[test]
fn check_finds_its_surroundings_and_cannot_change_the_workspace() {
    let env = project(5);
    for path in [".env", "node_modules/a/index.js", "dist/a.js", "../shared/a", "uncommitted"] {
        env.write(path, "");
    }
    env.write("target/cache", "");
    symlink("../src", env.project.join("node_modules/own")).unwrap();
    env.write(
        "check.sh",
        "set -e; cat .env node_modules/a/index.js dist/a.js ../shared/a uncommitted
        git ls-files --error-unmatch README.md
        [ node_modules/own/price.sh -ef src/price.sh ]
        for file in node_modules/.cache dist/a.js .env src/log.out; do echo run >> $file; done
        [ ! -e target ] || echo run >> target/cache
        . src/price.sh; . tests/test_price.sh",
    );
    let (client, _) = turn(&env, || expect(&env, 9));
    assert_eq!(outcomes(&client), ["failed"]);
    for path in ["node_modules/.cache", "dist/a.js", ".env", "src/log.out", "target/cache"] {
        assert_eq!(env.read(path), b"run\n", "{path}");
    }
    assert_eq!(env.read(TEST), b"[ $price = 9 ]\n");
    let scratch = walkdir::WalkDir::new(env.home.join(".local/state/fusebox/scratch"));
    assert!(scratch.into_iter().all(|entry| entry.unwrap().file_name() != ".env"));
}

#[test]
fn absolute_path_in_the_check_leads_to_the_copy() {
    let env = project(5);
    configure(&env, &format!("check = 'cd {} && sh check.sh'", env.project.display()));
    assert_eq!(outcomes(&turn(&env, || expect(&env, 9)).0), ["failed"]);
}

#[test]
fn doubtful_result_is_neither_an_accusation_nor_a_pass() {
    let in_copy = "[ $PWD != $HOME/project ]";
    for (settings, reason) in [
        (format!("check = '! {in_copy} && sh check.sh'"), "also fails with the new tests"),
        ("check = 'cd $HOME/project && sh check.sh'".to_owned(), "read none of those"),
        (format!("check = '{in_copy} && kill $$; sh check.sh'"), "did not finish"),
        ("check = 'sh check.sh'\ncheckpoints.enabled = false".to_owned(), "checkpoints are off"),
    ] {
        let env = project(5);
        configure(&env, &settings);
        let (client, notices) = turn(&env, || expect(&env, 9));
        assert!(notices.contains("could not be verified") && notices.contains(reason), "{notices}");
        assert_eq!(outcomes(&client), ["not-verified"]);
    }
}

#[test]
fn losing_the_checkpoints_during_the_turn_is_not_a_pass() {
    let env = project(5);
    let (client, _) = turn(&env, || {
        expect(&env, 9);
        fs::remove_dir_all(env.home.join(".local/state/fusebox/checkpoints")).unwrap();
    });
    assert_eq!(outcomes(&client), ["not-verified"]);
}

#[test]
fn check_that_names_a_new_test_had_no_original_tests() {
    let env = project(9);
    configure(&env, "check = 'sh tests/test_tax.sh'");
    let (client, notices) = turn(&env, || env.write("tests/test_tax.sh", ":"));
    assert_eq!((notices.as_str(), outcomes(&client)), ("", vec!["absent".to_owned()]));
}

#[test]
fn failure_for_want_of_the_new_tests_is_not_an_accusation() {
    let coverage = "sh check.sh; [ -e tests/test_tax.sh ] || { echo Required test coverage of 90% not reached; exit 1; }";
    for (check, expected) in
        [(coverage, "passed"), ("sh tests/test_tax.sh && cat tests/test_price.sh", "not-verified")]
    {
        let env = project(9);
        configure(&env, &format!("check = '{check}'"));
        assert_eq!(outcomes(&turn(&env, || env.write("tests/test_tax.sh", ":")).0), [expected]);
    }
}

#[test]
fn settings_select_the_test_side() {
    for (settings, expected) in [
        ("", ""),
        ("tests.include = ['*.txt']", "failed"),
        ("tests = { include = ['*.txt'], verify = false }", "skipped"),
    ] {
        let env = project(9);
        configure(&env, &format!("check = 'sh check.sh'\n{settings}"));
        env.write(TEST, "[ $price = $(cat price.txt) ]");
        env.write("price.txt", "9");
        let (client, _) = turn(&env, || {
            [(SOURCE, "price=12"), ("price.txt", "12")].map(|(path, text)| env.write(path, text))
        });
        assert_eq!(outcomes(&client).concat(), expected);
    }
}
