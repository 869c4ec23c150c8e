//! The commands with which the user monitors and controls sessions.

use std::io::Write;
use std::path::Path;

use clap::Subcommand;
use fusebox_core::pipeline::HaltCause;
use fusebox_core::settings::FILE_NAME;
use fusebox_core::text::Escaped;
use jiff::{SignedDuration, Timestamp};

use super::approvals::{ApprovalsArgs, ApproveArgs};
use super::exit::Exit;
use super::options::DatabaseArgs;
use super::output::{self, print_json, print_warning};
use super::parsers::duration;
use crate::admin::{Admin, Pruned};
use crate::report::status::{Selection, Status};
use crate::store::SessionRecord;
use crate::term::count;
use crate::{config, trust};

#[derive(Subcommand)]
pub(super) enum ControlCommand {
    /// Show the spend, halts and pending approvals of this project's sessions
    ///
    /// The exit code is 3 if the project is stopped or the latest session is halted.
    Status {
        /// Show only the session with this id, or with an id that starts with this prefix
        session: Option<String>,
        /// List every session of this project
        #[arg(long, conflicts_with = "session")]
        all: bool,
        /// Print the status as JSON
        #[arg(long)]
        json: bool,
    },
    /// Halt every current and new session in this project until you run `fusebox resume`
    Stop {
        /// Halt only the session with this id or id prefix
        session: Option<String>,
    },
    /// Let this project's stopped and halted sessions continue
    ///
    /// Policies reset their loop counters, but not what they count as spent.
    Resume {
        /// Resume only the session with this id or id prefix
        session: Option<String>,
    },
    /// Approve an agent's pending request
    ///
    /// A destructive command is approved for one use, and anything else for the rest of the session.
    Approve(ApproveArgs),
    /// List or revoke this project's permanent approvals
    Approvals(ApprovalsArgs),
    /// Trust the current contents of this project's fusebox.toml, so that hooks use them
    Trust,
    /// Remove the old sessions of all projects from the journal
    Prune {
        /// Remove the sessions that have been idle for longer than this, such as 12h or 30d
        #[arg(long, value_name = "TIME", default_value = "30d", value_parser = duration)]
        older_than: SignedDuration,
        #[command(flatten)]
        database: DatabaseArgs,
    },
}

impl ControlCommand {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        // An agent may run only the commands that cannot weaken the guard.
        let is_safe_for_agents =
            matches!(self, Self::Status { .. } | Self::Stop { .. } | Self::Approvals(_));
        let admin = if is_safe_for_agents { Admin::open()? } else { Admin::open_privileged()? };
        let root = config::project_root(&std::env::current_dir()?);
        let mut out = output::styled_stdout();
        match self {
            Self::Status { session, all, json } => {
                let selection = session.as_deref().map_or(
                    if all { Selection::All } else { Selection::Current },
                    Selection::Named,
                );
                let status = Status::collect(&admin, &root, selection)?;
                if json {
                    print_json(&status)?;
                } else {
                    status.write(&mut out)?;
                }
                return Ok(if status.is_halted() { Exit::Violation } else { Exit::Success });
            }
            Self::Stop { session: None } => stop_project(&admin, &root, &mut out)?,
            Self::Stop { session: Some(name) } => {
                let session: SessionRecord = admin.journal.require_session(&name)?;
                admin.stop_session(&session.key, None)?;
                writeln!(
                    out,
                    "Stopped the {}. Run `fusebox resume` to let it continue.",
                    Escaped(&session.key)
                )?;
            }
            Self::Resume { session } => resume(&admin, &root, session.as_deref(), &mut out)?,
            Self::Approve(arguments) => arguments.run(&admin, &mut out)?,
            Self::Approvals(arguments) => arguments.run(&admin, &root, &mut out)?,
            Self::Trust => trust_config(&admin, &root, &mut out)?,
            Self::Prune { older_than, database } => {
                let url = database.url();
                // An invalid file may name a server that has yet to get the records.
                let file = url.is_none().then(config::MachineFile::of_organization).transpose()?;
                let collection = file.flatten().and_then(|file| file.organization.collection);
                let admin = url.map_or(Ok(admin), |url| Admin::connect(Some(&url)))?;
                let server = collection.as_ref().map(|collection| collection.url.as_str());
                let Pruned { removed, not_uploaded } =
                    admin.prune(Timestamp::now().checked_sub(older_than)?, server)?;
                writeln!(out, "Removed {}.", count(removed, "session"))?;
                if not_uploaded > 0 {
                    let kept = count(not_uploaded, "session");
                    writeln!(
                        out,
                        "Kept {kept} with records that `fusebox sync` has yet to upload."
                    )?;
                }
            }
        }
        Ok(Exit::Success)
    }
}

fn stop_project(admin: &Admin, root: &Path, out: &mut impl Write) -> anyhow::Result<()> {
    admin.stop_project(root)?;
    let project = Escaped(root.display());
    writeln!(
        out,
        "Stopped every session in {project}. Run `fusebox resume` to let them continue."
    )?;
    for session in admin.enclosing_sessions(root)? {
        admin.stop_session(&session.key, None)?;
        let key = Escaped(&session.key);
        writeln!(out, "Stopped the {key}, because its workspace contains this project.")?;
    }
    Ok(())
}

fn trust_config(admin: &Admin, root: &Path, out: &mut impl Write) -> anyhow::Result<()> {
    let file = config::find(root);
    let root = file.as_deref().and_then(Path::parent).unwrap_or(root);
    let path = root.join(FILE_NAME);
    let path = Escaped(path.display());
    if let Some(settings) = trust::grant(&admin.journal, &admin.home, root)? {
        config::server_notice(&settings).into_iter().for_each(print_warning);
        if settings.keep_sessions_days.is_some() && root.join(FILE_NAME) != admin.home.user_config()
        {
            print_warning(
                "`keep_sessions_days` has no effect in a project; move it to your user configuration",
            );
        }
        writeln!(out, "Trusted {path}. Running sessions will use it from their next event.")?;
    } else {
        writeln!(out, "There is no {path}, so your default configuration applies.")?;
    }
    Ok(())
}

fn resume(
    admin: &Admin,
    root: &Path,
    name: Option<&str>,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let (was_stopped, sessions) = admin.resume(root, name)?;
    if was_stopped {
        writeln!(out, "Resumed the project {}.", Escaped(root.display()))?;
    } else if sessions.is_empty() {
        writeln!(out, "Nothing is halted.")?;
    }
    for session in sessions {
        writeln!(out, "Resumed the {}.", Escaped(&session.key))?;
        if session.state.pipeline.halt().is_some_and(|halt| halt.cause == HaltCause::Condition) {
            writeln!(out, "  It will halt again, unless the limit has been raised or has ended.")?;
        }
    }
    Ok(())
}
