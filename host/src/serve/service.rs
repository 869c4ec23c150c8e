//! The state that all requests share, including the configuration that can be reloaded.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, PoisonError, RwLock};
use std::thread;

use anyhow::{Context, ensure};
use fusebox_core::pipeline::Pipeline;
use fusebox_core::settings::Settings;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use super::log::log;
use super::metrics::Metrics;
use super::otlp::Collector;
use super::outgoing::Outgoing;
use super::tokens::{ApprovalRules, Tokens};
use super::workers::WorkerPool;
use crate::config::Home;
use crate::journal::Connector;
use crate::loader::{self, Workload};

/// The combined size of the request bodies that may be in memory at one time.
const MAX_TOTAL_BODY_BYTES: usize = 128 << 20;
/// With fewer, one locked session would hold up all others.
const MIN_DECIDERS: u32 = 2;

type SettingsLoader = Box<dyn Fn(&Home) -> anyhow::Result<Settings> + Send + Sync>;

/// The options of `fusebox serve`.
pub(crate) struct Options {
    pub(crate) listen: SocketAddr,
    /// The path of the token file.
    pub(crate) tokens: Option<PathBuf>,
    pub(crate) workers: u32,
    /// The URL of a PostgreSQL database, or `None` for SQLite.
    pub(crate) database: Option<String>,
    /// The URL of an OpenTelemetry collector.
    pub(crate) otlp: Option<String>,
    /// Loads the settings, at startup and at each reload.
    pub(crate) configuration: SettingsLoader,
    pub(crate) home: Home,
}

pub(super) struct Service {
    pub(super) options: Options,
    pub(super) collector: Option<Collector>,
    config: RwLock<Arc<ActiveConfig>>,
    pub(super) workers: WorkerPool,
    /// The workers that decide on events.
    pub(super) deciders: WorkerPool,
    pub(super) metrics: Metrics,
    /// A request holds one permit for each byte of its body.
    pub(super) body_budget: Semaphore,
}

/// Everything that a reload replaces. An evaluation in progress keeps the version it started with.
pub(super) struct ActiveConfig {
    pub(super) pipeline: Pipeline,
    pub(super) tokens: Option<Arc<Tokens>>,
}

impl Service {
    /// Loads the configuration and starts the workers.
    pub(super) fn start(options: Options) -> anyhow::Result<Self> {
        let collector = options.otlp.as_deref().map(Collector::new).transpose()?;
        let config = RwLock::new(Arc::new(ActiveConfig::load(&options)?));
        let connector = Arc::new(Connector::new(options.database.as_deref(), &options.home.state));
        let start = |count| WorkerPool::start(count, &connector, &options.home);
        let workers = start(options.workers)?;
        // With SQLite a decision hardly waits, so more threads than cores only compete for caches.
        let cores = u32::try_from(thread::available_parallelism()?.get())?.max(MIN_DECIDERS);
        let has_spare_workers = options.database.is_none() && options.workers > cores;
        Ok(Self {
            collector,
            config,
            deciders: if has_spare_workers { start(cores)? } else { workers.clone() },
            workers,
            metrics: Metrics::new(),
            body_budget: Semaphore::new(MAX_TOTAL_BODY_BYTES),
            options,
        })
    }

    pub(super) fn config(&self) -> Arc<ActiveConfig> {
        Arc::clone(&self.config.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub(super) fn outgoing(&self) -> Outgoing {
        let has_webhook = self.config().tokens.as_ref().is_some_and(|own| own.webhook.is_some());
        Outgoing { has_webhook, has_collector: self.collector.is_some() }
    }

    pub(super) fn approval_rules(&self) -> ApprovalRules {
        self.config().tokens.as_ref().map(|tokens| tokens.approvals.clone()).unwrap_or_default()
    }

    /// Loads the configuration and the tokens again, and logs the result.
    ///
    /// If either cannot be loaded, the server continues to use the previous version of both.
    pub(super) async fn reload(self: Arc<Self>) -> anyhow::Result<()> {
        let reload = move || -> anyhow::Result<()> {
            let config = ActiveConfig::load(&self.options)
                .inspect_err(|_| self.metrics.record_failed_reload())?;
            *self.config.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(config);
            Ok(())
        };
        let result = spawn_blocking(reload).await.unwrap_or_else(|error| Err(error.into()));
        match &result {
            Ok(()) => log("Reloaded."),
            Err(error) => {
                log(&format!("Cannot reload, so the old configuration stays in force: {error:#}"))
            }
        }
        result.context("cannot reload, so the old configuration stays in force")
    }
}

impl ActiveConfig {
    fn load(options: &Options) -> anyhow::Result<Self> {
        let mut settings = (options.configuration)(&options.home)?;
        // A session has the labels of its agent's machine.
        settings.labels.clear();
        let workload = Workload::Heavy { threads: options.workers };
        let pipeline = loader::local(settings, &options.home, workload)?;
        for policy in pipeline.loaded_policies() {
            ensure!(
                policy.description().workspace_globs().next().is_none(),
                "the policy `{}` reads workspace files, but a server has no workspace; \
                 remove it from the server's configuration",
                policy.spec().name
            );
        }
        pipeline.compile()?;
        let tokens = options.tokens.as_deref().map(Tokens::read).transpose()?;
        Ok(Self { pipeline, tokens: tokens.map(Arc::new) })
    }
}
