//! Builds a policy into a component with its language's own toolchain.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::metadata;
use super::project::{Language, Project};
use super::starter::{SDK_DIR, write_if_changed, write_sdk};
use crate::job::find_on_path;
use crate::progress::Progress;

const RUST_TARGET: &str = "wasm32-unknown-unknown";
/// Uses the linker that comes with Rust to produce a component. A small stack and a preallocated
/// heap reduce the memory that is mapped for each event.
const RUST_FLAGS: &str = "-Clinker=wasm-component-ld\x1f-Clink-arg=-zstack-size=131072\x1f-Clink-arg=--initial-heap=131072";
const PYTHON_TOOL: &str = "componentize-py==0.25.1";
const JS_TOOL: &str = "@bytecodealliance/componentize-js@0.23.0";

/// Writes the component beside the project's manifest, and returns its path.
pub(crate) fn build(project: &Project) -> anyhow::Result<PathBuf> {
    write_sdk(&project.directory, project.language)?;
    // Cargo shows its own progress.
    let is_silent = !matches!(project.language, Language::Rust);
    let _progress = is_silent.then(|| Progress::spinner("Building the policy"));
    let built = match project.language {
        Language::Rust => build_rust(project)?,
        Language::Python => build_python(project)?,
        Language::JavaScript => build_javascript(project)?,
    };
    let component = fs::read(&built).with_context(|| format!("cannot read {}", built.display()))?;
    let path = project.component();
    fs::write(&path, metadata::embed(&component, project)?)
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

fn build_rust(project: &Project) -> anyhow::Result<PathBuf> {
    let install_hint = format!(
        "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- --target {RUST_TARGET}"
    );
    let library = run(find_tool(project, "rustc", &install_hint)?.args([
        "--print",
        "target-libdir",
        "--target",
        RUST_TARGET,
    ]))?;
    ensure!(
        Path::new(library.trim()).is_dir(),
        "Rust's WebAssembly target is not installed; install it with:\n  rustup target add {RUST_TARGET}"
    );

    // Panic messages contain source paths, which would differ from one machine to the next.
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .unwrap_or_default();
    let flags = format!("{RUST_FLAGS}\x1f--remap-path-prefix={}=cargo", cargo_home.display());
    let mut cargo = find_tool(project, "cargo", &install_hint)?;
    cargo.args([
        "build",
        "--release",
        "--message-format=json-render-diagnostics",
        "--target",
        RUST_TARGET,
    ]);
    let messages = run(cargo.env("CARGO_ENCODED_RUSTFLAGS", flags))?;
    let artifact = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        let mut files = message
            .get("filenames")?
            .as_array()?
            .iter()
            .filter_map(Value::as_str)
            .map(PathBuf::from);
        files.find(|path| path.extension().is_some_and(|extension| extension == "wasm"))
    };
    messages.lines().rev().find_map(artifact).context(
        "cargo built no .wasm file; Cargo.toml needs `crate-type = [\"cdylib\"]` under [lib]",
    )
}

fn build_python(project: &Project) -> anyhow::Result<PathBuf> {
    let install_hint = format!("python3 -m venv .venv && .venv/bin/pip install {PYTHON_TOOL}");
    let (sdk, built) =
        (project.directory.join(SDK_DIR), project.directory.join(SDK_DIR).join("built.wasm"));
    let componentize = || {
        find_tool(project, "componentize-py", &install_hint).map(|mut command| {
            command.args(["--quiet", "--world", "policy", "--wit-path"]).arg(sdk.join("wit"));
            command
        })
    };
    // Only editors and type checkers use these bindings.
    if sdk.join("bindings").exists() {
        fs::remove_dir_all(sdk.join("bindings"))?;
    }
    run(componentize()?.arg("bindings").arg(sdk.join("bindings")))?;

    let entry = format!(
        "import policy\nfrom fusebox import exported\n\nDetector = exported(*{})\n",
        package_literal(project)
    );
    write_if_changed(&sdk.join("entry.py"), &entry)?;
    run(componentize()?
        .args(["componentize", "entry", "--python-path", ".", "--python-path", SDK_DIR, "--output"])
        .arg(&built))?;
    Ok(built)
}

fn build_javascript(project: &Project) -> anyhow::Result<PathBuf> {
    let (sdk, built) =
        (project.directory.join(SDK_DIR), project.directory.join(SDK_DIR).join("built.wasm"));
    let mut node = find_tool(
        project,
        "node",
        if cfg!(target_os = "macos") { "brew install node" } else { "sudo apt install nodejs npm" },
    )?;
    let componentize =
        find_tool(project, "componentize-js", &format!("npm install --save-dev {JS_TOOL}"))?;
    let entry = format!(
        "import policy from \"../policy.js\";\nimport {{ exported }} from \"./fusebox.js\";\n\nexport const detector = exported(policy, ...{});\n",
        package_literal(project)
    );
    write_if_changed(&sdk.join("entry.js"), &entry)?;
    node.arg(sdk.join("componentize.js")).arg(componentize.get_program());
    run(node.arg(sdk.join("entry.js")).arg(&built))?;
    Ok(built)
}

/// Returns the name, version and description as a list that is valid Python and JavaScript.
fn package_literal(project: &Project) -> Value {
    json!([project.package.name, project.package.version, project.package.description])
}

/// Returns a command for the project's own copy of a program, or for the one on `PATH`.
fn find_tool(project: &Project, name: &str, install_hint: &str) -> anyhow::Result<Command> {
    let mut local = project.directory.ancestors().flat_map(|directory| {
        [".venv/bin", "node_modules/.bin"].map(|tools| directory.join(tools).join(name))
    });
    let program = local.find(|path| path.is_file()).or_else(|| find_on_path(name));
    let mut command = Command::new(program.with_context(|| {
        format!("`{name}` is not installed; install it with:\n  {install_hint}")
    })?);
    command.current_dir(&project.directory);
    Ok(command)
}

/// Runs a command and returns its standard output. Its standard error goes directly to the user.
fn run(command: &mut Command) -> anyhow::Result<String> {
    let name =
        Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let output = command
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start `{name}`"))?;
    ensure!(output.status.success(), "`{name}` failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
