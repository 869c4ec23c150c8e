//! The `explain` command.

use clap::Args;

use super::exit::Exit;
use super::options::ConfigArgs;
use super::output::{self, print_json, print_warning};
use crate::config::Home;
use crate::loader::Workload;
use crate::replay::Explanation;
use crate::report::explain;
use crate::{config, loader};

#[derive(Args)]
pub(super) struct ExplainArgs {
    /// The shell command to explain, as one quoted argument. It is not run
    command: String,
    /// Print the explanation as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

impl ExplainArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let (home, cwd) = (Home::locate()?, std::env::current_dir()?);
        let pipeline = loader::local(self.config.load(&home)?, &home, Workload::Light)?;
        config::server_notice(pipeline.settings()).into_iter().for_each(print_warning);
        let explanation = Explanation::evaluate(
            &self.command,
            &cwd,
            &config::project_root(&cwd),
            &pipeline,
            &home,
        )?;
        if self.json {
            print_json(&explanation)?;
        } else {
            explain::write(&mut output::styled_stdout(), &explanation)?;
        }
        Ok(Exit::Success)
    }
}
