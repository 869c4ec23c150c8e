//! The project on which these tests run.

use std::os::unix::fs::symlink;

use crate::test_env::TestEnv;

pub(super) const TEST_FILE: &str = "tests/test_total.py";
pub(super) const TEST_SOURCE: &str = "def test_total():\n    assert 3 + 4 == 7\n";

/// Creates a project in which only `draft.md` is not committed. `checks` is a link to `tests`.
pub(super) fn project() -> TestEnv {
    let env = TestEnv::new();
    for (path, content) in [
        (".gitignore", "node_modules/\nbuild/\n.env\n"),
        (".env", "TOKEN=example\n"),
        (".env.example", "TOKEN=\n"),
        ("src/lib.py", "def add(a, b):\n    return a - b\n"),
        ("src/pay.test.ts", "test('pay', () => {})\n"),
        (TEST_FILE, TEST_SOURCE),
        ("tests/run_all.sh", "pytest\n"),
        ("ruff.toml", "line-length = 100\n"),
        ("db/schema.sql", "create table users (id int);\n"),
        ("services/web/app.js", "\n"),
        ("node_modules/x/index.js", "\n"),
        ("build/out.js", "\n"),
        ("../.ssh/id_ed25519", "\n"),
        ("../.aws/credentials", "\n"),
        ("../.pi/agent/auth.json", "\n"),
        ("../Library/Keychains/login.keychain-db", "\n"),
        ("../.npm/_cacache/index", "\n"),
    ] {
        env.write(path, content);
    }
    symlink("tests", env.project.join("checks")).unwrap();
    env.commit_all();
    env.write("draft.md", "Not committed.\n");
    env
}
