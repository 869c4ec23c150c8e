//! One decision service for many agents. A replica holds nothing of any session.

use crate::loader;
mod access;
mod decide;
mod failure;
mod listener;
mod metrics;
mod routes;
mod workers;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};

use access::Tokens;
use anyhow::{Context, bail, ensure};
use fusebox_core::pipeline::Pipeline;
use fusebox_core::settings::Settings;
use fusebox_core::text::Escaped;
use metrics::Metrics;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use workers::Workers;

use crate::config::Home;
use crate::loader::Workload;

const MAX_BYTES_OF_BODIES: usize = 128 << 20;

type Loader = Box<dyn Fn(&Home) -> anyhow::Result<Settings> + Send + Sync>;

pub(crate) struct Options {
    pub(crate) listen: SocketAddr,
    pub(crate) tokens: Option<PathBuf>,
    pub(crate) workers: u32,
    pub(crate) database: Option<String>,
    /// Called again at each reload.
    pub(crate) configuration: Loader,
    pub(crate) home: Home,
}

struct Service {
    options: Options,
    in_force: RwLock<Arc<ActiveConfig>>,
    workers: Workers,
    metrics: Metrics,
    /// One permit for each byte of the bodies that are in memory.
    body_bytes: Semaphore,
}

/// What a reload replaces. A request keeps the one that it started with.
struct ActiveConfig {
    pipeline: Pipeline,
    tokens: Option<Tokens>,
}

pub(crate) fn serve(options: Options) -> anyhow::Result<()> {
    ensure!(
        options.tokens.is_some() || options.listen.ip().is_loopback(),
        "without --tokens, only a loopback address is served"
    );
    listener::allow_enough_files();
    let in_force = RwLock::new(Arc::new(ActiveConfig::load(&options)?));
    let workers = Workers::start(options.workers, options.database.as_deref())?;
    let service = Arc::new(Service {
        options,
        in_force,
        workers,
        metrics: Metrics::new(),
        body_bytes: Semaphore::new(MAX_BYTES_OF_BODIES),
    });

    // The workers do all that is slow, so one thread is enough for the sockets.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let address = service.options.listen;
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        let (mut hangup, mut terminate, mut interrupt) = (
            signal(SignalKind::hangup())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let reloader = Arc::clone(&service);
        tokio::spawn(async move {
            while hangup.recv().await.is_some() {
                Arc::clone(&reloader).reload().await.ok();
            }
        });

        writeln!(io::stdout(), "Listening on http://{}", listener.local_addr()?)?;
        let shutdown = async {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        };
        listener::run(listener, routes::router(service), shutdown).await;
        Ok(())
    })
}

impl Service {
    fn in_force(&self) -> Arc<ActiveConfig> {
        Arc::clone(&self.in_force.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// What can't be loaded leaves the old in force.
    async fn reload(self: Arc<Self>) -> anyhow::Result<()> {
        let outcome = tokio::task::spawn_blocking(move || {
            let fresh = Arc::new(
                ActiveConfig::load(&self.options)
                    .inspect_err(|_| self.metrics.note_failed_reload())?,
            );
            *self.in_force.write().unwrap_or_else(PoisonError::into_inner) = fresh;
            Ok(())
        })
        .await?;
        match &outcome {
            Ok(()) => log("Reloaded."),
            Err(error) => log(&format!("The old configuration stays in force: {error:#}")),
        }
        outcome
    }
}

impl ActiveConfig {
    fn load(options: &Options) -> anyhow::Result<Self> {
        let config = (options.configuration)(&options.home)?;
        let pipeline =
            loader::local(config, &options.home, Workload::Heavy { threads: options.workers })?;
        if let Some(policy) = pipeline
            .loaded_policies()
            .iter()
            .find(|policy| policy.description().reads().next().is_some())
        {
            bail!(
                "the policy `{}` reads workspace files, and a server has no workspace",
                policy.spec().name
            );
        }
        pipeline.compile()?;
        Ok(Self { pipeline, tokens: options.tokens.as_deref().map(Tokens::read).transpose()? })
    }
}

fn log(text: &str) {
    for line in text.lines() {
        writeln!(io::stderr(), "{}", Escaped(line)).ok();
    }
}
