//! The commands `off` and `on`. `off` is the way out, so it works even if the journal does not.

use std::io::Write;
use std::path::Path;

use anyhow::Context;
use clap::Subcommand;
use fusebox_core::settings::Organization;
use fusebox_core::text::Escaped;
use jiff::SignedDuration;

use super::exit::Exit;
use super::output::{self, print_warning};
use super::parsers::duration;
use crate::admin::{Admin, Bypass, CalledByAgent};
use crate::config::{self, Home};
use crate::sync;

const DEFAULT_OFF_TIME: SignedDuration = SignedDuration::from_hours(1);

#[derive(Subcommand)]
pub(super) enum SwitchCommand {
    /// Suspend Fusebox in this project for a limited time
    Off {
        /// How long to suspend it for, such as 30m or 2h [default: 1h, or your organization's limit]
        #[arg(long = "for", value_name = "TIME", value_parser = duration)]
        time: Option<SignedDuration>,
        /// Why you are suspending it. The journal records this
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Turn Fusebox back on in this project after `fusebox off`
    On,
}

impl SwitchCommand {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let (home, organization) = (Home::locate()?, config::organization());
        let root = config::project_root(&std::env::current_dir()?);
        let bypass = Bypass { home: &home, controls: &organization.controls() };
        let message = match self {
            Self::Off { time, reason } => {
                switch_off(&root, time, reason.as_deref(), &bypass, &organization)?
            }
            Self::On => {
                bypass.end(&root)?;
                let admin = Admin::open()?;
                admin.switch_on(&root)?;
                sync::start_in_background(&organization, &home, true);
                let stop = " The project stays stopped until you run `fusebox resume`.";
                let stop = if admin.is_stopped(&root)? { stop } else { "" };
                format!("The guard is on in {}.{stop}", Escaped(root.display()))
            }
        };
        writeln!(output::stdout(), "{message}")?;
        Ok(Exit::Success)
    }
}

fn switch_off(
    root: &Path,
    time: Option<SignedDuration>,
    reason: Option<&str>,
    bypass: &Bypass,
    organization: &Organization,
) -> anyhow::Result<String> {
    let (controls, project) = (bypass.controls, Escaped(root.display()));
    let limit = controls.max_off.map_or(SignedDuration::MAX, |limit| limit.0);
    let time = time.unwrap_or(DEFAULT_OFF_TIME.min(limit));
    let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
    controls.check_off(time, reason)?;
    let until = format!("for {time:#}, or until you run `fusebox on`");
    match Admin::open_privileged().and_then(|admin| admin.switch_off(root, time, reason, controls))
    {
        Ok(()) => sync::start_in_background(organization, bypass.home, true),
        Err(error) if error.is::<CalledByAgent>() => return Err(error),
        Err(error) => {
            bypass.start(root, time).with_context(|| format!("{error:#}"))?;
            print_warning(format_args!("{error:#}"));
            return Ok(format!(
                "The guard lets every call that it cannot decide pass in {project} {until}. It decides again as soon as the journal works."
            ));
        }
    }
    Ok(if controls.allow_off {
        format!("The guard is off in {project} {until}.")
    } else {
        format!(
            "Your organization's required policies cannot be switched off, and stay in force.\nThe other policies are off in {project} {until}."
        )
    })
}
