//! The root of the crate `fusebox`.

use std::error::Error;
use std::fmt::{Debug, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use fusebox::event::Tokens;
use fusebox::{
    Action, Config, ConfigError, Decision, Event, Finding, Guard, Preset, Session, Tally,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn load() -> Result<Guard, ConfigError> {
    let _: Config = Config::load("fusebox.toml")?;
    let _: Config = Config::parse("", PathBuf::new())?;
    let _: Guard = Guard::with_cache(Config::preset(Preset::Standard)?, "cache")?;
    Guard::new(Config::preset(Preset::Strict)?)
}

pub fn start<'a>(guard: &'a Guard) -> Session<'a> {
    guard.session()
}

pub fn observe(session: &mut Session<'_>, event: Event) -> Option<Action> {
    let decision: Decision = session.observe(event);
    decision.findings().iter().for_each(|finding: &Finding| session.approve(finding));
    let tally: &Tally = session.tally();
    let _: (u64, u64, Tokens) = (tally.tool_calls(), tally.steps(), tally.tokens());
    let _: (Option<f64>, Vec<&str>) = (tally.cost_usd(), tally.unpriced_models().collect());
    decision.action()
}

pub fn traits() {
    let _: fn() -> ExitCode = fusebox::cli::main;
    variants!(Preset: Standard Strict ..);
    implements!(Preset: Copy + Debug + Default + Display + Ord + Serialize + DeserializeOwned);
    implements!(Config: Clone + Debug + Send + Sync);
    implements!(ConfigError: Clone + Error + Send + Sync);
    implements!(Guard: Debug + Send + Sync);
    implements!(Session<'static>: Debug + Send + Sync);
    implements!(Tally: Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned);
}
