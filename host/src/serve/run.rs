//! Starts the server, and handles its signals.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Context, ensure};
use tokio::net::TcpListener;
use tokio::runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::service::{Options, Service};
use super::{listener, routes};

/// Serves requests until the process receives SIGTERM or SIGINT.
pub(crate) fn serve(options: Options) -> anyhow::Result<()> {
    let address = options.listen;
    ensure!(
        options.tokens.is_some() || address.ip().is_loopback(),
        "cannot listen on {address} without tokens, because anyone could use the server; \
         pass `--tokens FILE`, or listen on a loopback address"
    );
    listener::raise_open_file_limit();
    let service = Arc::new(Service::start(options)?);

    // The workers do all the slow work, so one thread is enough for the sockets.
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let socket = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        tokio::spawn(reload_on_signal(Arc::clone(&service), signal(SignalKind::hangup())?));
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;

        writeln!(io::stdout(), "Listening on http://{}", socket.local_addr()?)?;
        let shutdown = async {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        };
        listener::run(socket, routes::router(service), shutdown).await;
        Ok(())
    })
}

async fn reload_on_signal(service: Arc<Service>, mut signal: Signal) {
    while signal.recv().await.is_some() {
        // `reload` logs its own errors.
        Arc::clone(&service).reload().await.ok();
    }
}
