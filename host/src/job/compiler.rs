//! Compiles third-party components in a child process.
//!
//! Fuel limits a running policy, but not the compiler. A crafted component could make the compiler
//! use unlimited time or memory, so it runs in a process that has limits on both.

use std::io::{self, Read};
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, process};

use fusebox_core::engine::{Limits, LoadProblem, precompile};
use fusebox_core::text::one_line;
use rustix::process::{Resource, Rlimit, setrlimit};

use super::process_group::Job;

/// The hidden command that runs [`compile_input`].
pub(crate) const COMMAND: &str = "compile-component";

/// The child's exit code for a component that is invalid, as opposed to too large to compile.
const EXIT_INVALID: i32 = 65;
const MAX_MESSAGE_CHARS: usize = 500;

/// Compiles a component within `limits`, and returns the compiled code.
pub(crate) fn compile_in_child(component: &[u8], limits: &Limits) -> Result<Vec<u8>, LoadProblem> {
    let run = || -> io::Result<_> {
        let code_file = tempfile::NamedTempFile::new()?;
        let mut command = Command::new(env::current_exe()?);
        command.arg(COMMAND).arg(code_file.path()).arg(limits.compile_memory_bytes.to_string());
        let mut job = Job::start(command, component, None)?;
        let status = job.wait(Duration::from_secs(limits.compile_seconds))?;
        Ok((status, job.terminate()?, fs::read(code_file.path())?))
    };
    let (status, output, code) = run()
        .map_err(|error| LoadProblem::Compiler(format!("cannot run the compiler: {error}")))?;
    let message = one_line(&output, MAX_MESSAGE_CHARS);
    match status {
        Some(status) if status.success() => Ok(code),
        Some(status) if status.code() == Some(EXIT_INVALID) => Err(LoadProblem::Invalid(message)),
        // A failed allocation can end the child with an error, a panic or an abort.
        Some(status) => Err(LoadProblem::Compiler(format!(
            "the compiler ended with {status}, which usually means that it needs more memory than \
             `limits.compile_memory_bytes` allows: {message}"
        ))),
        None => Err(LoadProblem::Compiler(
            "compiling it takes longer than `limits.compile_seconds` allows; \
             raise that limit, or use a smaller component"
                .to_owned(),
        )),
    }
}

/// Runs in the child process. Compiles standard input, and writes the code to `output`.
pub(crate) fn compile_input(output: &Path, memory_bytes: u64) -> anyhow::Result<()> {
    let limit = |bytes| Rlimit { current: Some(bytes), maximum: Some(bytes) };
    // These calls fail only if the process already has a lower limit.
    setrlimit(Resource::Data, limit(memory_bytes)).ok();
    setrlimit(Resource::Core, limit(0)).ok();
    let mut component = Vec::new();
    io::stdin().read_to_end(&mut component)?;
    match precompile(&component) {
        Err(LoadProblem::Invalid(cause)) => {
            eprintln!("{cause}");
            process::exit(EXIT_INVALID)
        }
        code => Ok(fs::write(output, code?)?),
    }
}
