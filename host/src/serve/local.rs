//! Serves the dashboard for the user's own journal.

use std::io::{self, IsTerminal, Write};
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, thread};

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::runtime;

use super::dashboard::{self, Host, LocalSecrets};
use super::listener;
use super::workers::WorkerPool;
use crate::config::Home;
use crate::journal::Connector;
use crate::term::STRONG;

const DEFAULT_PORT: u16 = 7434;
/// With more than one, an action does not wait for a long session to load.
const WORKERS: u32 = 3;

/// Serves the dashboard on loopback until the process receives SIGTERM or SIGINT.
pub(crate) fn serve_local(
    port: Option<u16>,
    opens_browser: bool,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let secrets = LocalSecrets::generate()?;
    let home = Home::locate()?;
    let workers = WorkerPool::start(WORKERS, &Arc::new(Connector::new(None, &home.state)), &home)?;
    let router = dashboard::router(Host::Local(secrets.clone(), workers));
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let socket = match (bind(port.unwrap_or(DEFAULT_PORT)).await, port) {
            (Err(_), None) => bind(0).await.context("cannot listen on loopback")?,
            (socket, _) => {
                socket.context("cannot listen on that port; pass another to `--port`")?
            }
        };
        let shutdown = listener::shutdown_signal()?;
        let link = format!("http://{}/#key={}", socket.local_addr()?, secrets.link_key);
        writeln!(out, "The dashboard is at {STRONG}{link}{STRONG:#}")?;
        writeln!(
            out,
            "Its actions ask for this secret: {STRONG}{}{STRONG:#}",
            secrets.action_secret
        )?;
        writeln!(out, "Press Ctrl-C to stop.")?;
        if opens_browser && io::stdout().is_terminal() {
            open_in_browser(link);
        }
        listener::run(socket, router, shutdown).await;
        Ok(())
    })
}

fn open_in_browser(link: String) {
    let program = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    // Without a desktop, `xdg-open` would start a text browser.
    if program == "open"
        || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| env::var_os(name).is_some())
    {
        thread::spawn(move || {
            let mut command = Command::new(program);
            command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            // In its own group, the browser does not receive the user's Ctrl-C.
            if let Err(error) = command.process_group(0).status() {
                tracing::debug!("cannot run `{program}`: {error}");
            }
        });
    }
}
