//! The threads that evaluate policies and query the database. Each has its own connection.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::error::ApiError;
use crate::admin::Admin;
use crate::config::Home;
use crate::journal::Connector;

const MAX_QUEUED_TASKS: usize = 1024;
const TASK_TIMEOUT: Duration = Duration::from_secs(20);
const STACK_BYTES: usize = 8 << 20;

type Task = Box<dyn FnOnce(&mut Worker) + Send>;

#[derive(Clone)]
pub(super) struct WorkerPool(SyncSender<Task>);

struct Worker {
    home: Home,
    connector: Arc<Connector>,
    /// `None` after an error, so that the next task opens a new connection.
    admin: Option<Admin>,
}

impl WorkerPool {
    pub(super) fn start(
        count: u32,
        connector: &Arc<Connector>,
        home: &Home,
    ) -> anyhow::Result<Self> {
        let (sender, receiver) = sync_channel(MAX_QUEUED_TASKS);
        let receiver = Arc::new(Mutex::new(receiver));
        for _ in 0..count {
            let mut worker =
                Worker { home: home.clone(), connector: Arc::clone(connector), admin: None };
            worker.admin = Some(worker.connect()?);
            let receiver = Arc::clone(&receiver);
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn(move || worker.process_tasks(&receiver))?;
        }
        Ok(Self(sender))
    }

    /// Runs `work` on a worker. It may run twice, so it must be idempotent.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl Fn(&Admin) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, ApiError> {
        let (sender, receiver) = oneshot::channel();
        let task = move |worker: &mut Worker| {
            // The request may have timed out or been cancelled while the task was queued.
            if !sender.is_closed() {
                sender.send(worker.run_with_retry(&work)).ok();
            }
        };
        self.0.try_send(Box::new(task)).map_err(|_| {
            ApiError::new(StatusCode::TOO_MANY_REQUESTS, "too many requests are waiting; try again")
        })?;
        match timeout(TASK_TIMEOUT, receiver).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(ApiError::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the server had an internal error on this request; see the server's log for the cause",
            )),
            Err(_) => Err(ApiError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the request timed out; send it again, with the same id if it is an event",
            )),
        }
    }
}

impl Worker {
    fn connect(&self) -> anyhow::Result<Admin> {
        Ok(Admin { home: self.home.clone(), journal: self.connector.connect()? })
    }

    fn process_tasks(mut self, tasks: &Mutex<Receiver<Task>>) {
        let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).recv();
        while let Ok(task) = next() {
            if catch_unwind(AssertUnwindSafe(|| task(&mut self))).is_err() {
                self.admin = None;
            }
        }
    }

    /// Runs `work`, and retries it once on a new connection after a server error.
    ///
    /// Each existing connection fails once after the database restarts.
    fn run_with_retry<T>(
        &mut self,
        work: &impl Fn(&Admin) -> anyhow::Result<T>,
    ) -> Result<T, ApiError> {
        let was_connected = self.admin.is_some();
        let admin = self.admin.take().map_or_else(|| self.connect(), Ok)?;
        match work(&admin).map_err(ApiError::from) {
            Err(error) if error.is_server_error() => {
                drop(admin);
                if !was_connected {
                    return Err(error);
                }
                tracing::warn!("retrying on a new database connection: {error}");
                self.run_with_retry(work)
            }
            result => {
                self.admin = Some(admin);
                result
            }
        }
    }
}
