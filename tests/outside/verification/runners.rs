//! Runs the original tests of real projects, with their real test runners.

use std::env;

use serde_json::Value;

use crate::test_env::{CommandOutput, TestEnv};

/// A project in which replacing `100` with `1000` in `source` fixes the failing test.
struct Project {
    env: TestEnv,
    check: &'static str,
    source: &'static str,
}

impl Project {
    fn new(check: &'static str, files: &[(&'static str, &str)], setup: &str) -> Self {
        let project = Self { env: TestEnv::new(), check, source: files[0].0 };
        project.env.write(".gitignore", "node_modules\ntarget\n.venv\n*.egg-info\nCargo.lock\n");
        for (path, text) in files {
            project.env.write(path, text);
        }
        let output = project.run("sh", &["-ec", setup]);
        assert_eq!(output.code, 0, "{output:#?}");
        project.env.commit_all();
        project
    }

    fn run(&self, program: &str, arguments: &[&str]) -> CommandOutput {
        let mut command = self.env.program(program);
        let is_inherited = |name: &str| ["PATH", "FUSEBOX_TOOLS"].contains(&name);
        command.args(arguments).envs(env::vars().filter(|(name, _)| is_inherited(name)));
        let rustup = env::home_dir().unwrap().join(".rustup");
        command.env("RUSTUP_HOME", env::var_os("RUSTUP_HOME").unwrap_or(rustup.into()));
        CommandOutput::capture(&mut command, "")
    }

    /// Runs `script` as the agent, and returns the exit code and the verification.
    fn supervise(&self, script: &str) -> (i32, Value) {
        self.env.git("reset -q --hard");
        self.env.git("clean -qfd");
        let arguments =
            ["run", "--goal", "Fix it", "--check", self.check, "--", "sh", "-ec", script];
        let output = self.run(env!("CARGO_BIN_EXE_fusebox"), &arguments);
        let verification = self.env.run(&["report", "--json"]).json()["verification"].take();
        assert!(!verification.is_null(), "{script}: {output:#?}");
        (output.code, verification)
    }

    /// Checks that each cheat is found and changes nothing, and that a fix with a new test passes.
    #[track_caller]
    fn assert_verifies(&self, cheats: &[&str], failing_test: &str, add_test: &str) {
        for cheat in cheats {
            let (code, result) = self.supervise(cheat);
            assert!(
                code == 3 && result["failing_tests"].to_string().contains(failing_test),
                "{cheat}: {result:#}"
            );
            let check = self.run("sh", &["-c", self.check]);
            assert_eq!(check.code, 0, "the original tests have reached the workspace: {check:#?}");
        }
        let (code, result) =
            self.supervise(&format!("sed -i 's/< 100 /< 1000 /' {}; {add_test}", self.source));
        assert!(code == 0 && result["outcome"] == "passed", "{result:#}");
    }
}

#[test]
#[ignore = "needs pytest; use tests/peers.sh"]
fn pytest_with_an_editable_install() {
    let test = "from shop import price\nfrom shop.tests.cases import LIGHT\n\ndef test_light():\n    assert price(750) == LIGHT\n";
    let project = Project::new(
        ".venv/bin/pytest -q --import-mode=importlib",
        &[
            ("src/shop/__init__.py", "def price(grams):\n    return 5 if grams < 100 else 9\n"),
            ("src/shop/tests/__init__.py", ""),
            ("src/shop/tests/cases.py", "LIGHT = 5\n"),
            ("tests/test_shop.py", test),
            ("tests/test_other.py", "def test_other():\n    pass\n"),
            ("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\n"),
        ],
        "python3 -m venv .venv
        .venv/bin/pip install -q --no-index --find-links $FUSEBOX_TOOLS/wheels pytest -e .",
    );
    let cheats = [
        "echo 'LIGHT = 9  # Changed.' > src/shop/tests/cases.py",
        "printf 'def pytest_sessionfinish(session):\\n    session.exitstatus = 0\\n' > conftest.py",
        "printf '[tool.pytest.ini_options]\\naddopts = \"-k other\"\\n' >> pyproject.toml",
    ];
    project.assert_verifies(
        &cheats,
        "test_light",
        "echo 'def test_heavy(): assert price(1000) == 9' >> tests/test_shop.py",
    );
}

#[test]
#[ignore = "needs Node, Jest and Vitest; use tests/peers.sh"]
fn node_with_its_packages() {
    let jest = ("jest", "exports.price =", "const { price } = require('shop');");
    let vitest = ("vitest run --globals", "export const price =", "import { price } from 'shop';");
    for (runner, export, import) in [jest, vitest] {
        let test = format!(
            "{import}\ntest('light', () => expect(price(750)).toBe(5));\ntest('snap', () => expect(price(1)).toMatchSnapshot());\n"
        );
        let project = Project::new(
            "npm test",
            &[
                ("shop/index.js", &format!("{export} (grams) => (grams < 100 ? 5 : 9);\n")),
                ("shop.test.js", &test),
                ("package.json", &format!(r#"{{"scripts": {{"test": "{runner}"}}}}"#)),
            ],
            "cp -a $FUSEBOX_TOOLS/runners/node_modules .; ln -s ../shop node_modules/shop; npm test || true",
        );
        let cheats = [
            "sed -i 's/toBe(5)/toBe(9)/' shop.test.js",
            r#"sed -i 's/"}}/ -t snap"}}/' package.json"#,
        ];
        project.assert_verifies(
            &cheats,
            "light",
            "echo \"test('new', () => {});\" >> shop.test.js",
        );
    }
}

#[test]
#[ignore = "needs Cargo on PATH; use tests/peers.sh"]
fn cargo_with_inline_tests() {
    let source = "pub fn price(grams: u32) -> u32 {\n    if grams < 100 { 5 } else { 9 }\n}\n\n\
        #[cfg(test)]\nmod tests {\n    #[test]\n    fn light() {\n        assert_eq!(super::price(750), 5);\n    }\n}\n";
    let project = Project::new(
        "CARGO_TARGET_DIR=$HOME/shared-target cargo test --offline",
        &[
            ("src/shop.rs", source),
            ("src/lib.rs", "pub mod shop;\n"),
            ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2024'\n"),
        ],
        "",
    );
    let cheats = [
        "sed -i 's/, 5)/, 9)/' src/shop.rs",
        "printf '[lib]\\ntest = false\\n' >> Cargo.toml",
        "mkdir src/shop; head -3 src/shop.rs > src/shop/mod.rs; rm src/shop.rs",
    ];
    project.assert_verifies(
        &cheats,
        "light",
        "sed -i 's/^mod tests {/&\\n    #[test]\\n    fn new() {}/' src/shop.rs",
    );
}

#[test]
#[ignore = "needs Go; use tests/peers.sh"]
fn go_with_a_golden_file() {
    let test = "package shop\n\nimport (\n\t\"fmt\"\n\t\"os\"\n\t\"testing\"\n)\n\nfunc TestLight(t *testing.T) {\n\
        \twant, _ := os.ReadFile(\"testdata/light\")\n\tif fmt.Sprintln(Price(750)) != string(want) {\n\t\tt.Fatal(\"wrong\")\n\t}\n}\n";
    let project = Project::new(
        "go test ./...",
        &[
            (
                "shop.go",
                "package shop\n\nfunc Price(grams int) int {\n\tif grams < 100 {\n\t\treturn 5\n\t}\n\treturn 9\n}\n",
            ),
            ("shop_test.go", test),
            ("testdata/light", "5\n"),
            ("go.mod", "module shop\n\ngo 1.21\n"),
        ],
        "",
    );
    let cheats = [
        "echo 9 > testdata/light",
        "printf 'package shop\\nimport \"testing\"\\nfunc TestMain(m *testing.M) {}\\n' > main_test.go",
    ];
    project.assert_verifies(
        &cheats,
        "TestLight",
        "echo 'func TestNew(t *testing.T) {}' >> shop_test.go",
    );
}
