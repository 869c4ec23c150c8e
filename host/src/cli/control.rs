//! The commands with which a person looks at sessions and steps in.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use fusebox_core::settings::FILE_NAME;
use fusebox_core::text::Escaped;
use jiff::{SignedDuration, Timestamp};

use super::{DatabaseChoice, Exit, duration, output, print_json, print_warning};
use crate::admin::Admin;
use crate::report::status::{Selection, Status};
use crate::report::terminal::write_finding;
use crate::store::SessionRecord;
use crate::term::count;
use crate::{config, trust};

#[derive(Subcommand)]
pub(super) enum Control {
    /// Show spend, halts and pending approvals here. Exits with 3 if the latest session is halted
    Status {
        /// A session's id, or the start of one
        session: Option<String>,
        /// List every session of this project
        #[arg(long, conflicts_with = "session")]
        all: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Halt every session here, and any that starts, until `fusebox resume`
    Stop {
        /// Halt only this session
        session: Option<String>,
    },
    /// Lift a stop, and the halts of the sessions here. Loop counters start again; spend does not
    Resume {
        /// Resume only this session
        session: Option<String>,
    },
    /// Approve what an agent is waiting for, for the rest of its session
    Approve {
        /// The code in the refusal, or in `fusebox status`
        code: String,
    },
    /// Let hooks use this project's fusebox.toml as it is now
    Trust,
    /// Suspend the guard here for a while
    Off {
        /// How long, such as 30m or 2h
        #[arg(long = "for", value_name = "TIME", default_value = "1h", value_parser = duration)]
        time: SignedDuration,
    },
    /// End a suspension
    On,
    /// Remove old sessions, of every project, from the journal
    Prune {
        /// How long they have been idle, such as 12h or 30d
        #[arg(long, value_name = "TIME", default_value = "30d", value_parser = duration)]
        older_than: SignedDuration,
        #[command(flatten)]
        database: DatabaseChoice,
    },
}

impl Control {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let only_tightens = matches!(self, Self::Status { .. } | Self::Stop { .. } | Self::On);
        let admin = if only_tightens { Admin::open()? } else { Admin::open_privileged()? };
        let root = config::project_root(&std::env::current_dir()?);
        let (mut out, here) = (output::styled_stdout(), Escaped(root.display()));
        match self {
            Self::Status { session, all, json } => {
                let selection = session.as_deref().map_or(
                    if all { Selection::All } else { Selection::Current },
                    Selection::Named,
                );
                let status = Status::gather(&admin, &root, selection)?;
                if json {
                    print_json(&status)?;
                } else {
                    status.write(&mut out)?;
                }
                return Ok(if status.is_halted() { Exit::Objection } else { Exit::Fine });
            }
            Self::Stop { session: None } => {
                admin.stop_project(&root)?;
                writeln!(out, "Stopped every session in {here}, until `fusebox resume`.")?;
                for session in admin.enclosing_sessions(&root)? {
                    admin.stop_session(&session.key, None)?;
                    writeln!(out, "Stopped the {}, which works around it.", Escaped(&session.key))?;
                }
            }
            Self::Stop { session: Some(name) } => {
                let session: SessionRecord = admin.journal.session_named(&name)?;
                admin.stop_session(&session.key, None)?;
                writeln!(out, "Stopped the {}, until `fusebox resume`.", Escaped(&session.key))?;
            }
            Self::Resume { session } => resume(&admin, &root, session.as_deref(), &mut out)?,
            Self::Approve { code } => {
                let (session, findings) = admin.approve(&code, None, None)?;
                writeln!(
                    out,
                    "Approved for the {}. Tell the agent to try again.",
                    Escaped(session)
                )?;
                findings
                    .iter()
                    .try_for_each(|finding| write_finding(&mut out, "", finding, false, false))?;
            }
            Self::Trust => {
                let root = config::find(&root)
                    .and_then(|file| file.parent().map(PathBuf::from))
                    .unwrap_or_else(|| root.clone());
                let path = root.join(FILE_NAME);
                if let Some(config) = trust::grant(&admin.journal, &admin.home, &root)? {
                    crate::config::server_notice(&config).into_iter().for_each(print_warning);
                    writeln!(
                        out,
                        "Trusted {}. Running sessions take it up at their next event.",
                        Escaped(path.display())
                    )?;
                } else {
                    writeln!(
                        out,
                        "There is no {}, so your default configuration is in force.",
                        Escaped(path.display())
                    )?;
                }
            }
            Self::Off { time } => {
                admin.switch_off(&root, Timestamp::now().checked_add(time)?)?;
                writeln!(out, "The guard is off in {here} for {time:#}, or until `fusebox on`.")?;
            }
            Self::On => {
                admin.switch_on(&root)?;
                let is_stopped = admin.is_stopped(&root)?;
                writeln!(
                    out,
                    "The guard is on in {here}.{}",
                    if is_stopped { " It stays stopped until `fusebox resume`." } else { "" }
                )?;
            }
            Self::Prune { older_than, database } => {
                let admin = database.url().map_or(Ok(admin), |url| Admin::connect(Some(&url)))?;
                let removed = admin.prune(Timestamp::now().checked_sub(older_than)?)?;
                writeln!(out, "Removed {}.", count(removed, "session"))?;
            }
        }
        Ok(Exit::Fine)
    }
}

fn resume(
    admin: &Admin,
    root: &Path,
    name: Option<&str>,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let (was_stopped, sessions) = admin.resume(root, name)?;
    if was_stopped {
        writeln!(out, "Lifted the stop on {}.", Escaped(root.display()))?;
    } else if sessions.is_empty() {
        writeln!(out, "Nothing is halted.")?;
    }
    for session in sessions {
        writeln!(out, "Resumed the {}.", Escaped(&session))?;
    }
    Ok(())
}
