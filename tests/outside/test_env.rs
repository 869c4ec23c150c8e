//! A temporary home directory and project in which to run the binary.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Once;

use serde_json::Value;
use tempfile::TempDir;

use crate::services::find_program;

/// If this file exists, it is the machine's configuration. The path is relative to the project.
pub(crate) const MACHINE_FILE: &str = "../etc/fusebox.toml";
pub(crate) const OBJECT_TO_WEAKENING: &str = "policy.protect-tests.action_on_disk = 'ask'\n";

pub(crate) fn repo_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

pub(crate) fn read_fixture(path: &str) -> String {
    fs::read_to_string(repo_path("tests/fixtures").join(path)).unwrap()
}

/// Returns the text of all the code blocks in one language on a page of the manual.
pub(crate) fn code_blocks(page: &str, language: &str) -> String {
    let text = fs::read_to_string(repo_path("docs").join(page)).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect()
}

pub(crate) fn to_jsonl(rows: &[Value]) -> String {
    rows.iter().map(|row| row.to_string() + "\n").collect()
}

/// Encodes text as UTF-16 with a byte order mark, as PowerShell's `>` does.
pub(crate) fn encode_utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub(crate) struct TestEnv {
    _temp_dir: TempDir,
    pub(crate) home: PathBuf,
    pub(crate) project: PathBuf,
}

impl TestEnv {
    /// Creates an environment that uses a shared cache, so that each policy is compiled only once.
    pub(crate) fn new() -> Self {
        static COMPILED: Once = Once::new();
        let env = Self::with_empty_cache();
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        fs::create_dir_all(&cache).unwrap();
        symlink(cache, env.home.join(".cache")).unwrap();
        // In a debug build, a hook that had to fill the cache could miss its deadline.
        COMPILED.call_once(|| drop(env.run_ok(&["policy", "compile", "--preset", "standard"])));
        env
    }

    pub(crate) fn with_empty_cache() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let home = dir.path().canonicalize().unwrap().join("home");
        let project = home.join("project");
        // The `PATH` has only these tools, so that no agent installed on the machine can be found.
        let tools = home.with_file_name("tools");
        [&project, &tools].into_iter().try_for_each(fs::create_dir_all).unwrap();
        for tool in ["sh", "cat", "git", "sleep"] {
            symlink(find_program(tool), tools.join(tool)).unwrap();
        }
        Self { _temp_dir: dir, home, project }
    }

    /// Writes a file. The path is relative to the project.
    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Copies a directory under `tests/fixtures` to `target`, which is relative to the project.
    pub(crate) fn copy_fixtures(&self, directory: &str, target: &str) {
        let source = repo_path("tests/fixtures").join(directory);
        let entries = walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap);
        for file in entries.filter(|entry| entry.file_type().is_file()) {
            let path = Path::new(target).join(file.path().strip_prefix(&source).unwrap());
            self.write(path, fs::read(file.path()).unwrap());
        }
    }

    pub(crate) fn read(&self, path: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.project.join(path)).unwrap()
    }

    pub(crate) fn append(&self, path: impl AsRef<Path>, more: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap()
            .write_all(more.as_ref())
            .unwrap();
    }

    /// Runs git in the project. The arguments are split at spaces.
    #[track_caller]
    pub(crate) fn git(&self, arguments: &str) {
        let mut git = self.program("git");
        git.args(["-c", "user.name=dev", "-c", "user.email=dev@example.com"])
            .args(arguments.split(' '));
        let output = CommandOutput::capture(&mut git, "");
        assert_eq!(output.code, 0, "{output:#?}");
    }

    pub(crate) fn commit_all(&self) {
        for arguments in ["init -q", "add -A", "commit -qm start"] {
            self.git(arguments);
        }
    }

    /// Makes `standard` object to every weakening of a test, in a call or on disk.
    pub(crate) fn objecting_to_weakening(self) -> Self {
        self.write("../.config/fusebox/fusebox.toml", OBJECT_TO_WEAKENING);
        self
    }

    pub(crate) fn journal(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.home.join(".local/state/fusebox/journal.db")).unwrap()
    }

    pub(crate) fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", self.home.with_file_name("tools"))
            .current_dir(&self.project);
        let machine_file = Some(self.project.join(MACHINE_FILE)).filter(|path| path.exists());
        command.envs(machine_file.map(|path| ("FUSEBOX_MACHINE_CONFIG", path)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_fusebox"));
        command.args(arguments);
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> CommandOutput {
        self.run_with_stdin(arguments, "")
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub(crate) fn run_ok(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(output.code, 0, "{arguments:?}: {output:#?}");
        output.stdout
    }

    pub(crate) fn run_with_stdin(
        &self,
        arguments: &[&str],
        input: impl AsRef<[u8]>,
    ) -> CommandOutput {
        CommandOutput::capture(&mut self.command(arguments), input)
    }

    /// Returns the only session that `replay --json` finds in a transcript.
    pub(crate) fn replay(&self, transcript: &str) -> Value {
        self.run_with_stdin(&["replay", "--json", "-"], transcript).json()
    }
}

/// Starts a command, writes `input` to its standard input, and closes it.
pub(crate) fn spawn(command: &mut Command, input: impl AsRef<[u8]>) -> Child {
    let mut child = command.spawn().unwrap();
    // A program may refuse its input before it has read it all.
    child.stdin.take().unwrap().write_all(input.as_ref()).ok();
    child
}

/// The exit code and output of a finished process.
#[derive(Debug)]
pub(crate) struct CommandOutput {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl CommandOutput {
    /// Runs a command to completion with `input` on its standard input.
    pub(crate) fn capture(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        Self::from_child(spawn(command, input))
    }

    /// Waits for a process to exit.
    pub(crate) fn from_child(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Parses each line of standard output as JSON.
    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Parses the output of a command that must succeed and print exactly one line of JSON.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        assert_eq!((self.code, self.json_lines().len()), (0, 1), "{self:#?}");
        self.json_lines().remove(0)
    }

    #[track_caller]
    pub(crate) fn assert_error(&self, cause: &str) {
        assert!(
            self.code == 1 && self.stderr.contains(cause),
            "expected an error with {cause:?}: {self:#?}"
        );
    }
}

/// Formats each finding as `call policy/rule action`.
pub(crate) fn summarize_findings(findings: &Value) -> Vec<String> {
    let summarize = |finding: &Value| {
        format!(
            "{} {}/{} {}",
            finding["call"], finding["policy"], finding["rule"], finding["action"]
        )
    };
    findings.as_array().unwrap().iter().map(|finding| summarize(finding).replace('"', "")).collect()
}
