//! Generates a project's first `fusebox.toml`, and detects its check command.

use std::fs;
use std::path::Path;

use fusebox_core::settings::Preset;

/// Each entry is a file, some text that it must contain, and a check. The first match is used.
const CHECKS: &[(&str, &str, &str)] = &[
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pytest.ini", "", "pytest -q"),
    ("conftest.py", "", "pytest -q"),
    ("pyproject.toml", "pytest", "pytest -q"),
    ("setup.cfg", "pytest", "pytest -q"),
    ("tox.ini", "pytest", "pytest -q"),
    ("requirements.txt", "pytest", "pytest -q"),
    ("manage.py", "django", "python manage.py test"),
    ("gradlew", "", "./gradlew test"),
    ("mvnw", "", "./mvnw -q test"),
    ("pom.xml", "", "mvn -q test"),
    ("build.gradle", "", "gradle test"),
    ("build.gradle.kts", "", "gradle test"),
    ("mix.exs", "", "mix test"),
    (".rspec", "", "bundle exec rspec"),
    ("Makefile", "\ntest:", "make test"),
];
const NODE_RUNNERS: &[(&str, &str)] =
    &[("pnpm-lock.yaml", "pnpm test"), ("yarn.lock", "yarn test"), ("bun.lock", "bun run test")];

pub(super) fn render(preset: Preset, check: Option<&str>) -> String {
    let check = check.map_or_else(
        || "# check = \"make test\"".to_owned(),
        |check| format!("check = \"{check}\""),
    );
    let comment = if preset == Preset::default() { "# " } else { "" };
    format!(
        r#"# Fusebox guards coding agents in this project. After you edit this file, run `fusebox trust`.

# "standard" almost never stops good work. "strict" stops early. If no preset is set,
# hooks use "standard" and `fusebox run` uses "strict".
{comment}preset = "{preset}"

# The command that decides whether the work is done.
{check}

# Whether to show a desktop notification when a session halts or waits for you.
# desktop_notifications = true

# [policy.budget]
# max_usd = 10
"#
    )
}

pub(super) fn detect_check(root: &Path) -> Option<String> {
    let read = |name: &str| fs::read_to_string(root.join(name)).ok();
    let package =
        read("package.json").and_then(|json| serde_json::from_str::<serde_json::Value>(&json).ok());
    // `npm init` writes a script that only fails.
    let script = package.as_ref().and_then(|package| package.pointer("/scripts/test")?.as_str());
    if script.is_some_and(|script| !script.contains("no test specified")) {
        let runner = NODE_RUNNERS.iter().find(|(lock, _)| root.join(lock).exists());
        return Some(runner.map_or("npm test", |(_, command)| command).to_owned());
    }
    let &(.., check) = CHECKS.iter().find(|(name, needle, _)| {
        read(name).is_some_and(|text| format!("\n{text}").contains(needle))
    })?;
    let launchers = [
        ("uv.lock", "uv run "),
        ("poetry.lock", "poetry run "),
        (".venv/bin/pytest", ".venv/bin/"),
    ];
    let launcher =
        launchers.iter().find(|(file, _)| check.starts_with("pytest") && root.join(file).exists());
    Some(format!("{}{check}", launcher.map_or("", |(_, prefix)| prefix)))
}
