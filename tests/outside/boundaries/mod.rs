//! What a call would do, and what really changed on disk.

mod commands;
mod disk;
mod places;

use std::os::unix::fs::symlink;

use crate::world::World;

const TEST_FILE: &str = "tests/test_total.py";
const TEST: &str = "def test_total():\n    assert 3 + 4 == 7\n";

/// A committed project, but for `draft.md`. `checks` is a link to `tests`.
fn project() -> World {
    let world = World::new();
    for (path, content) in [
        (".gitignore", "node_modules/\nbuild/\n.env\n"),
        (".env", "TOKEN=example\n"),
        (".env.example", "TOKEN=\n"),
        ("src/lib.py", "def add(a, b):\n    return a - b\n"),
        ("src/pay.test.ts", "test('pay', () => {})\n"),
        (TEST_FILE, TEST),
        ("tests/run_all.sh", "pytest\n"),
        ("ruff.toml", "line-length = 100\n"),
        ("db/schema.sql", "create table users (id int);\n"),
        ("services/web/app.js", "\n"),
        ("node_modules/x/index.js", "\n"),
        ("build/out.js", "\n"),
        ("../.ssh/id_ed25519", "\n"),
        ("../.aws/credentials", "\n"),
    ] {
        world.write(path, content);
    }
    symlink("tests", world.project.join("checks")).unwrap();
    world.commit_all();
    world.write("draft.md", "Not committed.\n");
    world
}
