//! The `serve` command.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;

use super::exit::Exit;
use super::options::{ConfigArgs, DatabaseArgs};
use crate::config::Home;
use crate::serve::{self, Options};

#[derive(Args)]
pub(super) struct ServeArgs {
    /// The address to listen on. An address other than loopback requires --tokens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7433")]
    listen: SocketAddr,

    /// A TOML file with the access tokens of each role, the OIDC providers and the webhook
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,

    /// The number of requests to handle at once. Each worker has its own database connection
    #[arg(long, value_name = "COUNT", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=256))]
    workers: u32,

    /// Export every decision to the OpenTelemetry collector at this URL, with OTLP over HTTP
    #[arg(long, value_name = "URL")]
    otlp: Option<String>,

    #[command(flatten)]
    database: DatabaseArgs,

    #[command(flatten)]
    config: ConfigArgs,
}

impl ServeArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let Self { listen, tokens, workers, otlp, database, config } = self;
        let home = Home::locate()?;
        let config = config.pin(&home)?;
        let configuration = Box::new(move |home: &Home| config.load(home));
        serve::serve(Options {
            listen,
            tokens,
            workers,
            database: database.url(),
            otlp,
            configuration,
            home,
        })
        .map(|()| Exit::Success)
    }
}
