//! The arguments of `fusebox hook`.

use std::time::Duration;

use clap::Args;

use super::{ConfigChoice, one_of};
use crate::agents::Agent;
use crate::hook::{self, HookOptions};

const DEFAULT_DEADLINE_SECONDS: u64 = 20;

#[derive(Args)]
pub(super) struct Hook {
    /// The client that runs the hook
    #[arg(value_parser = one_of::<Agent, _>(Agent::ALL.map(Agent::as_str)))]
    agent: Agent,
    /// The client's name for the event, so that the reply is valid even if the input is not
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Refuse the call if there is no decision within this time
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_DEADLINE_SECONDS)]
    deadline: u64,
    /// The supervised run that installed this hook
    #[arg(long, hide = true)]
    run: Option<String>,

    #[command(flatten)]
    config: ConfigChoice,
}

impl Hook {
    /// Parses the command line that `init` installs, which is faster than building the full parser.
    pub(super) fn parse_installed_form() -> Option<Self> {
        let words: Vec<_> = std::env::args_os().skip(1).collect();
        let words: Option<Vec<_>> = words.iter().map(|word| word.to_str()).collect();
        let (agent, event) = match *words?.as_slice() {
            ["hook", agent] => (agent, None),
            ["hook", agent, "--event", event] if !event.starts_with('-') => {
                (agent, Some(event.to_owned()))
            }
            _ => return None,
        };
        Some(Self {
            agent: Agent::ALL.into_iter().find(|known| known.as_str() == agent)?,
            event,
            deadline: DEFAULT_DEADLINE_SECONDS,
            run: None,
            config: ConfigChoice::default(),
        })
    }

    pub(super) fn run(&self) {
        hook::run(&HookOptions {
            agent: self.agent,
            event: self.event.as_deref(),
            deadline: Duration::from_secs(self.deadline),
            run: self.run.as_deref(),
            named_settings: &|| self.config.named(),
        });
    }
}

/// Replies in the client's protocol if the usage error is in a hook's arguments.
pub(super) fn reply_to_usage_error(error: &clap::Error) {
    let words: Vec<_> = std::env::args_os().skip(1).take(2).collect();
    let agent = Agent::ALL.into_iter().find(|agent| words == ["hook", agent.as_str()]);
    if let Some(agent) = agent.filter(|_| error.use_stderr()) {
        hook::reply_to_usage_error(agent, error.to_string().lines().next().unwrap_or_default());
    }
}
