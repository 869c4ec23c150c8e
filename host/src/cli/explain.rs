use clap::Args;

use super::{ConfigChoice, Exit, output, print_json, print_warning};
use crate::config::Home;
use crate::loader::Workload;
use crate::report::explain::Explanation;
use crate::{config, loader};

#[derive(Args)]
pub(super) struct Explain {
    /// A shell command, in quotes. It is not run
    command: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigChoice,
}

impl Explain {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let (home, cwd) = (Home::locate()?, std::env::current_dir()?);
        let pipeline = loader::local(self.config.load(&home)?, &home, Workload::Light)?;
        config::server_notice(pipeline.settings()).into_iter().for_each(print_warning);
        let explanation =
            Explanation::of(&self.command, &cwd, &config::project_root(&cwd), &pipeline, &home)?;
        if self.json {
            print_json(&explanation)?;
        } else {
            explanation.write(&mut output::styled_stdout())?;
        }
        Ok(Exit::Fine)
    }
}
