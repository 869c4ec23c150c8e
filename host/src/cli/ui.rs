//! The `ui` command.

use clap::Args;

use super::exit::Exit;
use super::output::{self, print_warning};
use crate::admin::Admin;
use crate::serve;

#[derive(Args)]
pub(super) struct UiArgs {
    /// The port to listen on, at 127.0.0.1 [default: 7434, or any free port if that is in use]
    #[arg(long)]
    port: Option<u16>,

    /// Print the link without opening it in a browser
    #[arg(long)]
    no_open: bool,
}

impl UiArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        // Whoever reads the secret can approve calls.
        let admin = Admin::open_privileged()?;
        admin.complete_index()?.iter().for_each(|error| print_warning(format_args!("{error:#}")));
        serve::serve_local(self.port, !self.no_open, &mut output::styled_stdout())?;
        Ok(Exit::Success)
    }
}
