//! Compiles other people's components in a child process.
//!
//! Fuel limits a policy that runs. Nothing limits the compiler, which a component can be made to
//! keep busy, or to fill the memory with.

use std::io::{self, Read};
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use fusebox_core::engine::{Limits, LoadProblem, precompile};
use fusebox_core::text::one_line;
use rustix::process::{Resource, Rlimit, setrlimit};

use super::process_group::Job;

/// The hidden command that runs [`compile_input`].
pub(crate) const COMMAND: &str = "compile-component";

/// The child's exit code for a component that is invalid, as opposed to too large to compile.
const EXIT_INVALID: i32 = 65;

/// Returns the compiled code.
pub(crate) fn compile_in_child(component: &[u8], limits: &Limits) -> Result<Vec<u8>, LoadProblem> {
    let run = || -> io::Result<_> {
        let output = tempfile::NamedTempFile::new()?;
        let mut command = Command::new(env::current_exe()?);
        command.arg(COMMAND).arg(output.path()).arg(limits.compile_memory_bytes.to_string());
        let mut job = Job::start(command, component, None)?;
        let status = job.wait(Duration::from_secs(limits.compile_seconds))?;
        Ok((status, job.end()?, fs::read(output.path())?))
    };
    let over = |limit: &str| {
        LoadProblem::Compiler(format!("compiling it takes more than `limits.{limit}` allows"))
    };
    match run()
        .map_err(|error| LoadProblem::Compiler(format!("the compiler could not be run: {error}")))?
    {
        (Some(status), _, code) if status.success() => Ok(code),
        (Some(status), said, _) if status.code() == Some(EXIT_INVALID) => {
            Err(LoadProblem::Invalid(one_line(&said, 500)))
        }
        // A failed allocation can end the child with an error, a panic or an abort.
        (Some(status), said, _) => Err(LoadProblem::Compiler(format!(
            "the compiler ended with {status}, which usually means that it needs more memory than `limits.compile_memory_bytes` allows: {}",
            one_line(&said, 500)
        ))),
        (None, ..) => Err(over("compile_seconds")),
    }
}

/// The child's side: compiles standard input to a file.
pub(crate) fn compile_input(output: &Path, memory_bytes: u64) -> anyhow::Result<()> {
    let limit = |bytes| Rlimit { current: Some(bytes), maximum: Some(bytes) };
    // These fail only where a lower limit is in force already.
    setrlimit(Resource::Data, limit(memory_bytes)).ok();
    setrlimit(Resource::Core, limit(0)).ok();
    let mut component = Vec::new();
    io::stdin().read_to_end(&mut component)?;
    match precompile(&component) {
        Err(LoadProblem::Invalid(cause)) => {
            eprintln!("{cause}");
            std::process::exit(EXIT_INVALID)
        }
        code => Ok(fs::write(output, code?)?),
    }
}
