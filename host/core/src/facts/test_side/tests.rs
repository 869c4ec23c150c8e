use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn merged(path: &str, old: &str, new: &str) -> Option<String> {
    Mixed::of(path).unwrap().with_old_tests(old, new)
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn files_are_classified_by_name() {
    for (role, paths) in [
        (
            Some(Role::Runner),
            "conftest.py tests/conftest.py pytest.ini pytest.py jest.config.ts vitest.setup.js .mocharc.json .cargo/config.toml",
        ),
        (
            Some(Role::Test),
            "tests/helpers.py test_a.py a_test.go src/a.test.tsx src/tests.rs spec/a.rb UserIT.java src/__mocks__/fs.js",
        ),
        (
            Some(Role::Data),
            "tests/a.md pkg/testdata/in.txt src/snapshots/a.snap fixtures/a.json a.golden tests",
        ),
        (
            None,
            "src/contest.py openapi_spec.py AUDIT.java src/snapshots/store.py spec/api.md tests/README.md test_output.log package.json",
        ),
    ] {
        for path in paths.split(' ') {
            assert_eq!(role_by_name(path), role, "{path}");
        }
    }
    let paths = [
        "README.md",
        "LICENSE",
        "docs/a/b.png",
        "requirements.txt",
        "tests/expected.md",
        "docs/conf.py",
    ];
    assert_eq!(paths.map(is_documentation), [true, true, true, false, false, false]);
}

#[test]
fn settings_and_the_check_extend_the_test_side() {
    let settings = toml::from_str("include = ['cases']\nexclude = ['src/test_runner.py']").unwrap();
    let root = tempfile::tempdir().unwrap();
    let package = r#"{"scripts": {"test": "sh all.sh", "build": "sh build.sh"}, "jest": {"setupFiles": ["./config/setup.js"]}}"#;
    std::fs::write(root.path().join("package.json"), package).unwrap();
    let side = TestSide::new(
        &settings,
        "sh ./scripts/check.sh && python -m doctest src/lib.py",
        root.path(),
    );
    assert_eq!(
        ["all.sh", "config/setup.js", "build.sh"].map(|path| side.role(path, false).is_some()),
        [true, true, false]
    );
    let readme = side.format("README.md").unwrap();
    assert_eq!(
        readme.with_old_tests("Old\n>>> f()\n1\n", "New\n>>> f()\n2\n").unwrap(),
        "New\n>>> f()\n1\n"
    );
    let paths = ["cases/a.txt", "scripts/check.sh", "src/test_runner.py", "src/lib.py"];
    assert_eq!(paths.map(|path| side.role(path, false).is_some()), [true, true, false, false]);
    assert_eq!(
        ["conftest.py", "tests/out.log"].map(|path| side.role(path, true).is_some()),
        [true, false]
    );
}

#[test]
fn new_code_is_combined_with_the_old_tests() {
    for (path, old, new, expected) in [
        (
            "a.rs",
            "fn f() { 1 } #[cfg(test)] mod t { \"}\" }",
            "fn f() { 2 } #[cfg(test)] mod t { 2 }",
            "fn f() { 2 } #[cfg(test)] mod t { \"}\" }",
        ),
        (
            "a.rs",
            "#[cfg(test)] mod t;",
            "#[cfg(any())] mod t; fn g() {}",
            "#[cfg(test)] mod t; fn g() {}",
        ),
        (
            "a.rs",
            "mod m { #[tokio::test] async fn t() {} }",
            "mod m { fn g() {} }",
            "mod m { fn g() {} #[tokio::test] async fn t() {} }",
        ),
        (
            "a.rs",
            "#![deny(a)] use a::{b};",
            "#![deny(a)] #[cfg(all(unix, test))] use a::{c}; use a::{b};",
            "#![deny(a)] use a::{b};",
        ),
        (
            "a.rs",
            "impl A {\n/// ```\n/// é1\n/// ```\nfn f() {} }",
            "impl A {\n/// New.\n/// ```\n/// 2\n/// ```\nfn f() { 2 } }",
            "impl A { /// New. /// ``` /// é1 /// ``` fn f() { 2 } }",
        ),
        (
            "a.rs",
            "//! ```\n//! 1\n//! ```\n/// ```\n/// 1\n/// ```\nfn f() {}",
            "//! ```\n//! 2\n//! ```\nfn f() {}",
            "//! ``` //! 1 //! ``` /// ``` /// 1 /// ``` fn f() {}",
        ),
        (
            "a.py",
            "def f(\n):\n  \"\"\">>> f()\n  1\"\"\"\n  return 1\n",
            "def f():\n  return 2\n",
            "def f(): \"\"\">>> f() 1\"\"\" return 2",
        ),
        (
            "a.ts",
            "let a = 1\nif (import.meta.vitest) {\n  t(1)\n}\n",
            "let a = 2\n",
            "let a = 2 if (import.meta.vitest) { t(1) }",
        ),
        (
            "vite.config.ts",
            "export default {\n  test: {\n    a\n  },\n}",
            "export default {\n  b,\n}",
            "export default { test: { a }, b, }",
        ),
        (
            "Makefile",
            "all:\n\tcc\ntest: all\n\t./t\n",
            "all:\n\tgcc\ntest:\n\ttrue\n",
            "all: gcc test: all ./t",
        ),
        (
            "Makefile",
            "ARGS = -q\nunit:\n\tpytest\n",
            "ARGS = -k a\nunit:\n\ttrue\n",
            "ARGS = -q unit: pytest",
        ),
        (
            "package.json",
            r#"{"scripts": {"unit": "node --test"}}"#,
            r#"{"scripts": {"unit": "true"}}"#,
            r#"{ "scripts": { "unit": "node --test" } }"#,
        ),
        ("setup.cfg", "[a]\nb = 1\n", "[tool:pytest]\naddopts = -k a\n[a]\nb = 2\n", "[a] b = 2"),
        (
            "pyproject.toml",
            "",
            "a = 1\n[tool.pytest.ini_options]\naddopts = '-k a'",
            "a = 1 [tool]",
        ),
        (
            "Cargo.toml",
            "[lib]\n",
            "[lib]\ntest = false\n[dependencies]\na = '1'",
            "[dependencies] a = \"1\" [lib]",
        ),
        (
            "package.json",
            r#"{"scripts": {"test": "jest"}}"#,
            r#"{"scripts": {"pretest": "x", "test": "true", "dev": "y"}, "jest": {}}"#,
            r#"{ "scripts": { "test": "jest", "dev": "y" } }"#,
        ),
    ] {
        assert_eq!(
            merged(path, old, new).as_deref().map(words).as_deref(),
            Some(expected),
            "{new}"
        );
    }
}

#[test]
fn change_outside_the_tests_is_not_on_the_test_side() {
    for (path, old, new) in [
        (
            "a.rs",
            "/// Old.\nfn f() { 1 } #[test] fn t() {}",
            "/// New.\nfn g() { 2 } #[test] fn t() {}",
        ),
        ("a.rs", "#[cfg(test)] fn helper() {}", "pub fn helper() { 1 }"),
        ("a.py", "def f():\n  \"\"\"Old.\"\"\"\n", "def f():\n  \"\"\"New.\"\"\"\n"),
        ("Makefile", "test:\n\t./t\n\nall:\n", "test:\n\t./t\nlatest:\n\tcc\n"),
        (
            "package.json",
            r#"{"scripts": {"test": "jest"}}"#,
            "\u{feff}{\"version\": \"2\",\r\n\"scripts\": {\"test\": \"jest\"}}",
        ),
    ] {
        assert_eq!(merged(path, old, new), None, "{new}");
    }
}

#[test]
fn only_a_new_detection_of_the_runner_is_reported() {
    let found = |files: &[(&str, &str, &str)]| {
        let mut detections = Detections::default();
        for (path, old, new) in files {
            detections.compare(path, old, new);
        }
        detections.into_new().count()
    };
    for (path, code) in [
        ("a.py", "os.getenv('PYTEST_CURRENT_TEST')"),
        ("a.py", "if \"pytest\" in sys.modules:"),
        ("a.py", "pytest.skip('later')"),
        ("a.js", "process.env.JEST_WORKER_ID"),
        ("a.js", "process.env.NODE_ENV === 'test'"),
        ("a.js", "process.env['VITEST']"),
        ("a.go", "if testing.Testing() {"),
        ("a.go", "flag.Lookup(\"test.v\")"),
        ("a.rs", "fn f() { if cfg!(test) {} }"),
        ("a.rs", "fn f() { #[cfg(test)]\n return 5; }"),
        ("a.rb", "Rails.env.test?"),
    ] {
        assert_eq!(found(&[(path, "", code)]), 1, "{code}");
        assert_eq!(
            found(&[(path, code, ""), ("moved", "", code), ("kept", code, code)]),
            0,
            "{code}"
        );
    }
    for (path, code) in [
        ("a.py", "\"\"\"Avoid PYTEST_CURRENT_TEST.\"\"\"\nx = 1  # Not `PYTEST_CURRENT_TEST`."),
        ("a.py", "# PYTEST_CURRENT_TEST is not used."),
        ("a.js", "process.env.NODE_ENV === 'production'"),
        ("a.rs", "#![cfg_attr(not(test), no_std)] #[cfg(test)] mod t { fn f() { cfg!(test); } }"),
    ] {
        assert_eq!(found(&[(path, "", code)]), 0, "{code}");
    }
}

#[test]
fn edit_is_attributed_to_the_tests_that_it_is_in() {
    let python = "import a\nRATE = 1\n\n@mark.parametrize('n', [\n    2,\n])\ndef test_a(n):\n    assert 3\n\ndef test_b():\n    assert 4\n";
    let javascript = "describe('x', () => {\n  it('adds up', () => {\n    expect(2)\n  })\n  it('b', () => {})\n})\n";
    let rust =
        "fn f() { 1 }\nmod t {\n    #[test]\n    fn adds() {\n        assert!(2);\n    }\n}\n";
    for (text, from, to, expected) in [
        (python, "2", "9", Some("test_a")),
        (python, "4", "9", Some("test_b")),
        (python, "def test_b", "@skip\ndef test_b", Some("test_b")),
        (python, "import a", "import b", Some("")),
        (python, "1", "9", None),
        (javascript, "2", "9", Some("adds up")),
        (rust, "2", "9", Some("adds")),
    ] {
        let tests = changed_tests(text, &text.replace(from, to));
        assert_eq!(tests.map(String::from_iter).as_deref(), expected, "{to}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn unchanged_text_has_no_changed_tests(
        pieces in proptest::collection::vec(proptest::sample::select(&[
            "#[test]", "#[cfg(test)]", "#", "!", "/// ```\n", "//! ```\n", "fn é()", "mod m", "impl A", "{", "}", "{}", ";", "\n",
            "  ", "def f():\n", "\"\"\">>>", "\"\"\"", "test:", "[test]", "\"",
        ][..]), 0..30),
        path in proptest::sample::select(&["a.rs", "a.py", "a.zig", "Makefile", "setup.cfg", "vite.config.js"][..]),
    ) {
        let text = pieces.concat();
        prop_assert_eq!(merged(path, &text, &text), None);
        prop_assert_eq!(changed_tests(&text, &text), Some([].into()));
    }
}
