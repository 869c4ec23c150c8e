//! A throwaway home and project in which to run the binary.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Once;

use serde_json::Value;
use tempfile::TempDir;

use crate::daemon::installed;

pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

pub(crate) fn fixture(path: &str) -> String {
    fs::read_to_string(repository("tests/fixtures").join(path)).unwrap()
}

pub(crate) fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| row.to_string() + "\n").collect()
}

/// As PowerShell's `>` saves it.
pub(crate) fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

pub(crate) struct World {
    _folder: TempDir,
    pub(crate) home: PathBuf,
    pub(crate) project: PathBuf,
}

impl World {
    /// All such worlds share one cache of compiled code, or each would compile every policy.
    pub(crate) fn new() -> Self {
        static COMPILED: Once = Once::new();
        let world = Self::with_empty_cache();
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        fs::create_dir_all(&cache).unwrap();
        symlink(cache, world.home.join(".cache")).unwrap();
        // In a debug build, a hook that had to fill the cache could miss its deadline.
        COMPILED.call_once(|| drop(world.succeed(&["policy", "compile", "--preset", "standard"])));
        world
    }

    pub(crate) fn with_empty_cache() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        let project = home.join("project");
        // Only these, so that no agent that is installed on the machine can be found.
        let tools = home.with_file_name("tools");
        [&project, &tools].into_iter().try_for_each(fs::create_dir_all).unwrap();
        for tool in ["sh", "cat", "git", "sleep"] {
            symlink(installed(tool), tools.join(tool)).unwrap();
        }
        Self { _folder: folder, home, project }
    }

    /// Writes a file, by its path from the project.
    pub(crate) fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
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

    /// Runs git in the project, with arguments that hold no spaces.
    #[track_caller]
    pub(crate) fn git(&self, arguments: &str) {
        let mut git = self.program("git");
        git.args(["-c", "user.name=dev", "-c", "user.email=dev@example.com"])
            .args(arguments.split(' '));
        let ran = Ran::of(start(&mut git, ""));
        assert_eq!(ran.code, 0, "{ran:#?}");
    }

    pub(crate) fn commit_all(&self) {
        for arguments in ["init -q", "add -A", "commit -qm start"] {
            self.git(arguments);
        }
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
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_fusebox"));
        command.args(arguments);
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        self.run_with(arguments, "")
    }

    /// Returns its output.
    #[track_caller]
    pub(crate) fn succeed(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.code, 0, "{arguments:?}: {ran:#?}");
        ran.stdout
    }

    pub(crate) fn run_with(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
        Ran::of(start(&mut self.command(arguments), input))
    }

    /// The one session that `replay --json` finds in a transcript.
    pub(crate) fn replay(&self, transcript: &str) -> Value {
        self.run_with(&["replay", "--json", "-"], transcript).session()
    }
}

pub(crate) fn start(command: &mut Command, input: impl AsRef<[u8]>) -> Child {
    let mut child = command.spawn().unwrap();
    // A program may refuse its input before it has read it all.
    child.stdin.take().unwrap().write_all(input.as_ref()).ok();
    child
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub(crate) fn sessions(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub(crate) fn session(&self) -> Value {
        assert_eq!((self.code, self.sessions().len()), (0, 1), "{self:#?}");
        self.sessions().remove(0)
    }

    #[track_caller]
    pub(crate) fn assert_error(&self, cause: &str) {
        assert!(
            self.code == 1 && self.stderr.contains(cause),
            "expected an error with {cause:?}: {self:#?}"
        );
    }
}

/// Each finding as `call policy/rule action`.
pub(crate) fn verdicts(findings: &Value) -> Vec<String> {
    let brief = |finding: &Value| {
        format!(
            "{} {}/{} {}",
            finding["call"], finding["policy"], finding["rule"], finding["action"]
        )
    };
    findings.as_array().unwrap().iter().map(|finding| brief(finding).replace('"', "")).collect()
}
