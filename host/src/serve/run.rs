//! Starts the server, and handles its signals.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, ensure};
use tokio::net::TcpListener;
use tokio::runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::dashboard::{self, Host};
use super::log::log;
use super::service::{Options, Service};
use super::{deliver, listener, routes};
use crate::admin::Admin;

/// Serves requests until the process receives SIGTERM or SIGINT.
pub(crate) fn serve(options: Options) -> anyhow::Result<()> {
    let address = options.listen;
    ensure!(
        options.tokens.is_some() || address.ip().is_loopback(),
        "cannot listen on {address} without tokens, because anyone could use the server; \
         pass `--tokens FILE`, or listen on a loopback address"
    );
    listener::raise_open_file_limit();
    let database = options.database.clone();
    let service = Arc::new(Service::start(options)?);
    deliver::start(&service);
    // After an upgrade this can take minutes, and decisions do not depend on it.
    thread::spawn(move || {
        let failures = Admin::connect(database.as_deref()).and_then(|admin| admin.complete_index());
        failures
            .unwrap_or_else(|error| vec![error])
            .iter()
            .for_each(|error| log(&format!("{error:#}")));
    });

    // The workers do all the slow work, so one thread is enough for the sockets.
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let socket = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        tokio::spawn(reload_on_signal(Arc::clone(&service), signal(SignalKind::hangup())?));
        let shutdown = listener::shutdown_signal()?;

        writeln!(io::stdout(), "Listening on http://{}", socket.local_addr()?)?;
        let dashboard = dashboard::router(Host::Server(Arc::clone(&service)));
        listener::run(socket, routes::router(&service).merge(dashboard), shutdown).await;
        Ok(())
    })
}

async fn reload_on_signal(service: Arc<Service>, mut signal: Signal) {
    while signal.recv().await.is_some() {
        // `reload` logs its own errors.
        Arc::clone(&service).reload().await.ok();
    }
}
