use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;

use super::{ConfigChoice, DatabaseChoice, Exit};
use crate::config::Home;
use crate::serve::{self, Options};

#[derive(Args)]
pub(super) struct Serve {
    /// Where to listen. Anything but loopback needs --tokens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7433")]
    listen: SocketAddr,

    /// A TOML file with the tokens of [agents] and [operators], by name
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,

    /// How many requests are worked on at once, each with a connection to the database
    #[arg(long, value_name = "COUNT", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=256))]
    workers: u32,

    #[command(flatten)]
    database: DatabaseChoice,

    #[command(flatten)]
    config: ConfigChoice,
}

impl Serve {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let Self { listen, tokens, workers, database, config } = self;
        let home = Home::locate()?;
        let config = config.settled(&home)?;
        let configuration = Box::new(move |home: &Home| config.load(home));
        serve::serve(Options {
            listen,
            tokens,
            workers,
            database: database.url(),
            configuration,
            home,
        })
        .map(|()| Exit::Fine)
    }
}
