//! The threads that evaluate policies and talk to the database, each over a connection of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::failure::Failure;
use crate::admin::Admin;

const MAX_WAITING: usize = 1024;
const DEADLINE: Duration = Duration::from_secs(20);
const STACK_BYTES: usize = 8 << 20;

type Task = Box<dyn FnOnce(&mut Worker) + Send>;

pub(super) struct Workers(SyncSender<Task>);

struct Worker {
    database: Option<String>,
    admin: Option<Admin>,
}

impl Workers {
    pub(super) fn start(count: u32, database: Option<&str>) -> anyhow::Result<Self> {
        let (sender, receiver) = sync_channel(MAX_WAITING);
        let receiver = Arc::new(Mutex::new(receiver));
        for _ in 0..count {
            let worker = Worker {
                database: database.map(str::to_owned),
                admin: Some(Admin::connect(database)?),
            };
            let receiver = Arc::clone(&receiver);
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn(move || worker.work_through(&receiver))?;
        }
        Ok(Self(sender))
    }

    /// `work` may be run twice, so it has to be idempotent.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl Fn(&Admin) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (sender, receiver) = oneshot::channel();
        let task = move |worker: &mut Worker| {
            // Nobody is waiting any longer for what has been in the queue too long.
            if !sender.is_closed() {
                sender.send(worker.attempt(&work)).ok();
            }
        };
        self.0.try_send(Box::new(task)).map_err(|_| {
            Failure::new(StatusCode::TOO_MANY_REQUESTS, "too many requests are waiting; try again")
        })?;
        match timeout(DEADLINE, receiver).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => Err(Failure::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the server failed on this request",
            )),
            Err(_) => Err(Failure::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "there was no decision in time; post the event again, with the same id",
            )),
        }
    }
}

impl Worker {
    fn work_through(mut self, tasks: &Mutex<Receiver<Task>>) {
        let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).recv();
        while let Ok(task) = next() {
            if catch_unwind(AssertUnwindSafe(|| task(&mut self))).is_err() {
                self.admin = None;
            }
        }
    }

    /// After a restart of the database, each connection fails once.
    fn attempt<T>(&mut self, work: &impl Fn(&Admin) -> anyhow::Result<T>) -> Result<T, Failure> {
        let was_connected = self.admin.is_some();
        let admin =
            self.admin.take().map_or_else(|| Admin::connect(self.database.as_deref()), Ok)?;
        match work(&admin).map_err(Failure::from) {
            Err(failure) if failure.is_ours() => {
                drop(admin);
                if was_connected { self.attempt(work) } else { Err(failure) }
            }
            outcome => {
                self.admin = Some(admin);
                outcome
            }
        }
    }
}
