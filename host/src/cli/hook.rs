//! The arguments of `fusebox hook`.

use std::time::Duration;

use clap::Args;

use super::options::ConfigArgs;
use super::parsers::one_of;
use crate::agents::Agent;
use crate::hook::{self, HookOptions};

const DEFAULT_DEADLINE_SECONDS: u64 = 20;

#[derive(Args)]
pub(super) struct HookArgs {
    /// The client that runs the hook
    #[arg(value_parser = one_of::<Agent, _>(Agent::ALL.map(Agent::as_str)))]
    agent: Agent,
    /// The client's name for the event. It lets Fusebox reply correctly to an invalid payload
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Refuse the call if there is no decision within this many seconds
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_DEADLINE_SECONDS)]
    deadline: u64,
    /// The supervised run that installed this hook
    #[arg(long, hide = true)]
    run: Option<String>,
    /// Whether `fusebox init --managed` installed this hook
    #[arg(long, hide = true)]
    managed: bool,
    /// Finish what took too long for a hook with the same arguments
    #[arg(long = hook::FINISH_FLAG, hide = true)]
    finishes_work: bool,

    #[command(flatten)]
    config: ConfigArgs,
}

impl HookArgs {
    /// Parses the command line that `init` installs, which is faster than building the full parser.
    pub(super) fn parse_installed_form() -> Option<Self> {
        let arguments: Vec<_> = std::env::args_os().skip(1).collect();
        let arguments: Option<Vec<_>> =
            arguments.iter().map(|argument| argument.to_str()).collect();
        let mut arguments = arguments?;
        let managed = arguments.pop_if(|last| *last == "--managed").is_some();
        let (agent, event) = match *arguments.as_slice() {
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
            managed,
            finishes_work: false,
            config: ConfigArgs::default(),
        })
    }

    pub(super) fn run(&self) {
        let run = if self.finishes_work { hook::finish_work } else { hook::run };
        run(&HookOptions {
            agent: self.agent,
            event: self.event.as_deref(),
            deadline: Duration::from_secs(self.deadline),
            run: self.run.as_deref(),
            is_managed: self.managed,
            named_settings: &|| self.config.load_explicit(),
        });
    }
}

/// Replies in the client's protocol if the usage error is in a hook's arguments.
pub(super) fn reply_to_usage_error(error: &clap::Error) {
    let arguments: Vec<_> = std::env::args_os().skip(1).take(2).collect();
    let agent = Agent::ALL.into_iter().find(|agent| arguments == ["hook", agent.as_str()]);
    if let Some(agent) = agent.filter(|_| error.use_stderr()) {
        hook::reply_to_usage_error(agent, error.to_string().lines().next().unwrap_or_default());
    }
}
