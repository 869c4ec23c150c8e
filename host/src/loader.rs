//! Loads a pipeline in the way that suits each command.

use std::path::Path;
use std::sync::Arc;

use fusebox_core::engine::{Compiler, Pooling, Sandbox};
use fusebox_core::pipeline::Pipeline;
use fusebox_core::settings::Settings;

use crate::config::Home;
use crate::job;
use crate::progress::Progress;
use crate::remote::ServerEvaluator;

/// How a process uses the sandbox. This affects speed and where code is compiled, never a verdict.
#[derive(Clone, Copy)]
pub(crate) enum Workload {
    /// A hook has a deadline, so it compiles only the standard policies.
    Hook,
    /// A command that evaluates few events, for which a pool of instances is not worth setting up.
    Light,
    /// A command that evaluates many events, on at most this many threads at a time.
    Heavy { threads: u32 },
}

impl Workload {
    pub(crate) fn sandbox(self, cache: &Path) -> anyhow::Result<Arc<Sandbox>> {
        let in_child = Compiler::External(|component, limits| {
            let _progress = Progress::spinner("Compiling a policy");
            job::compiler::compile_in_child(component, limits)
        });
        let (pooling, compiler) = match self {
            Self::Hook => (Pooling::Off, Compiler::Disabled),
            Self::Light => (Pooling::Off, in_child),
            Self::Heavy { threads } => (Pooling::Private { threads }, in_child),
        };
        Sandbox::new(Some(cache), pooling, compiler)
    }
}

/// Loads the policies on this machine, even if the settings name a server.
pub(crate) fn local(
    settings: Settings,
    home: &Home,
    workload: Workload,
) -> anyhow::Result<Pipeline> {
    // The standard policies are compiled here if the cache lacks them.
    let _progress = Progress::spinner("Loading the policies");
    Ok(Pipeline::load(settings, &workload.sandbox(&home.cache)?)?)
}

/// Loads the pipeline for a running session. If the settings name a server, no policy is loaded.
pub(crate) fn live(
    settings: Settings,
    session_name: &str,
    sandbox: impl FnOnce() -> anyhow::Result<Arc<Sandbox>>,
) -> anyhow::Result<Pipeline> {
    let Some(server) = &settings.server else { return Ok(Pipeline::load(settings, &sandbox()?)?) };
    let evaluator = ServerEvaluator::new(server, session_name)?;
    Ok(Pipeline::remote(settings, Box::new(evaluator)))
}
