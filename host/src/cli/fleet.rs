//! The `fleet` commands, with which people use a server.

use std::env;
use std::io::{self, Write};

use anyhow::Context;
use clap::{Args, Subcommand};
use fusebox_core::event::Finding;
use fusebox_core::pipeline::Exception;
use fusebox_core::text::Escaped;
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::exit::Exit;
use super::output::{self, print_json};
use super::parsers::duration;
use crate::config;
use crate::remote::ServerClient;
use crate::report::machines::MachineList;
use crate::report::write_finding;
use crate::store::Question;
use crate::term::{self, FAINT, STRONG};

const PAGE_SIZE: usize = 1000;

#[derive(Args)]
pub(super) struct FleetArgs {
    /// The server [default: `FUSEBOX_SERVER`, or the one that collects from this machine]. Put your
    /// token in `FUSEBOX_OPERATOR_TOKEN`
    #[arg(long, value_name = "URL", global = true)]
    server: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: FleetCommand,
}

#[derive(Subcommand)]
enum FleetCommand {
    /// List the machines, with their bundle, their last contact and any problems
    Machines,
    /// Print a new token for a machine. It replaces the machine's earlier token
    Enroll {
        /// The machine's name
        name: String,
        /// The person who uses it, under the name that they have as an approver
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
    },
    /// Revoke a machine's token
    Revoke {
        /// The machine's name
        name: String,
    },
    /// List the questions that wait for an approver
    Inbox,
    /// Approve a question in the inbox
    Approve {
        /// The question's code
        code: String,
        /// Approve even a destructive command for the rest of its session
        #[arg(long)]
        session: bool,
    },
    /// Refuse a question in the inbox
    Refuse {
        /// The question's code
        code: String,
    },
    /// Suspend one rule for a repository or a user, for a limited time
    #[command(group = clap::ArgGroup::new("scope").required(true).multiple(true))]
    Except {
        /// The rule, such as `irreversible/push`
        rule: String,
        /// The repository, such as `github.com/acme/shop`
        #[arg(long, value_name = "REMOTE", group = "scope")]
        repository: Option<String>,
        /// The owner of a machine
        #[arg(long, value_name = "NAME", group = "scope")]
        user: Option<String>,
        /// Why the exception is needed
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// How long it lasts, such as 4h or 7d
        #[arg(long = "for", value_name = "TIME", value_parser = duration)]
        time: SignedDuration,
    },
    /// List the exceptions that are in force, or revoke one
    Exceptions {
        /// Revoke the exception with this id
        #[arg(long, value_name = "ID")]
        revoke: Option<String>,
    },
}

impl FleetArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let url =
            self.server.or_else(|| env::var("FUSEBOX_SERVER").ok().filter(|url| !url.is_empty()));
        let url = url.or_else(|| Some(config::organization().collection?.url));
        let url = url.context("no server is known; pass `--server URL`, or set FUSEBOX_SERVER")?;
        let reply =
            self.command.send(&ServerClient::for_operator(&url)?).with_context(|| url.clone())?;
        if self.json {
            print_json(&reply)?;
        } else {
            self.command.write(reply, &mut output::styled_stdout())?;
        }
        Ok(Exit::Success)
    }
}

impl FleetCommand {
    fn send(&self, client: &ServerClient) -> anyhow::Result<Value> {
        match self {
            Self::Machines => get_all(client, "machines"),
            Self::Enroll { name, owner } => {
                client.post(&["machines"], &json!({ "name": name, "owner": owner }))
            }
            Self::Revoke { name } => client.post(&["machines", name, "revoke"], &()),
            Self::Inbox => get_all(client, "approvals"),
            Self::Approve { code, session: false } => client.post(&["approvals", code], &()),
            Self::Approve { code, session: true } => {
                client.post(&["approvals", code, "session"], &())
            }
            Self::Refuse { code } => client.post(&["approvals", code, "refuse"], &()),
            Self::Except { rule, repository, user, reason, time } => {
                let expires = Timestamp::now().checked_add(*time)?;
                let body = json!({ "rule": rule, "repository": repository, "user": user, "reason": reason, "expires": expires });
                client.post(&["exceptions"], &body)
            }
            Self::Exceptions { revoke: None } => client.get(&["exceptions"], &[]),
            Self::Exceptions { revoke: Some(id) } => {
                client.post(&["exceptions", id, "revoke"], &())
            }
        }
    }

    fn write(&self, reply: Value, out: &mut impl Write) -> anyhow::Result<()> {
        match self {
            Self::Machines => serde_json::from_value::<MachineList>(reply)?.write(out)?,
            Self::Enroll { .. } => writeln!(out, "{}", Escaped(field::<String>(reply, "token")?))?,
            Self::Revoke { name } => writeln!(out, "Revoked the token of {}.", Escaped(name))?,
            Self::Inbox => {
                let questions: Vec<Question> = field(reply, "approvals")?;
                questions.iter().rev().try_for_each(|question| write_question(question, out))?;
                let advice =
                    "To answer, run `fusebox fleet approve CODE` or `fusebox fleet refuse CODE`.";
                writeln!(
                    out,
                    "{}",
                    if questions.is_empty() { "Nothing is waiting." } else { advice }
                )?;
            }
            Self::Approve { .. } | Self::Refuse { .. } => {
                writeln!(
                    out,
                    "{}",
                    if matches!(self, Self::Refuse { .. }) { "Refused:" } else { "Approved:" }
                )?;
                write_findings(&field::<Vec<_>>(reply, "findings")?, out)?;
            }
            Self::Except { .. } | Self::Exceptions { revoke: Some(_) } => {
                let verb = if matches!(self, Self::Except { .. }) { "Granted" } else { "Revoked" };
                writeln!(out, "{verb}. Each machine learns of this at its next upload.")?;
                write_exception(&serde_json::from_value(reply)?, out)?;
            }
            Self::Exceptions { revoke: None } => {
                let exceptions: Vec<Exception> = field(reply, "exceptions")?;
                exceptions.iter().try_for_each(|exception| write_exception(exception, out))?;
                writeln!(out, "In force: {}.", term::count(exceptions.len(), "exception"))?;
            }
        }
        Ok(())
    }
}

/// Joins the pages of a list whose field has the name of its route.
fn get_all(client: &ServerClient, name: &str) -> anyhow::Result<Value> {
    let mut all = Vec::new();
    loop {
        let query = [("limit", PAGE_SIZE.to_string()), ("offset", all.len().to_string())];
        let mut page: Value = client.get(&[name], &query)?;
        let entries =
            page.get_mut(name).and_then(Value::as_array_mut).context("the response has no list")?;
        let is_last = entries.len() < PAGE_SIZE;
        all.append(entries);
        if is_last {
            *entries = all;
            return Ok(page);
        }
    }
}

fn field<T: DeserializeOwned>(mut reply: Value, name: &str) -> anyhow::Result<T> {
    let value = reply.get_mut(name).with_context(|| format!("the response has no `{name}`"))?;
    Ok(serde_json::from_value(value.take())?)
}

fn write_question(question: &Question, out: &mut impl Write) -> io::Result<()> {
    let ago = term::duration(Timestamp::now().duration_since(question.asked));
    let (code, asker) = (Escaped(&question.code), Escaped(question.asker()));
    writeln!(out, "{STRONG}{code}{STRONG:#}  {asker}  {FAINT}{ago} ago{FAINT:#}")?;
    write_findings(&question.findings, out)?;
    question
        .call
        .iter()
        .flat_map(|call| call.lines())
        .try_for_each(|line| writeln!(out, "    {}", Escaped(line)))
}

fn write_findings(findings: &[Finding], out: &mut impl Write) -> io::Result<()> {
    findings.iter().try_for_each(|finding| write_finding(out, "", finding, false, false))
}

fn write_exception(exception: &Exception, out: &mut impl Write) -> io::Result<()> {
    let Exception { id, rule, repository, user, reason, approver, expires, .. } = exception;
    let user = user.as_ref().map(|user| format!(" for {user}")).unwrap_or_default();
    let repository = repository.as_ref().map(|remote| format!(" in {remote}")).unwrap_or_default();
    let text = format!("{rule}{user}{repository}, until {expires:.0}, by {approver}: {reason}");
    writeln!(out, "{STRONG}{}{STRONG:#}  {}", Escaped(id), Escaped(text))
}
