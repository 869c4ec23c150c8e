//! The commands `approve` and `approvals`.

use std::io::{self, Write};
use std::path::Path;

use clap::Args;
use fusebox_core::event::Finding;
use fusebox_core::text::Escaped;
use serde_json::json;

use super::output::print_json;
use crate::admin::{Admin, Span};
use crate::report::write_finding;
use crate::term::{FAINT, STRONG};
use crate::trust;

#[derive(Args)]
pub(super) struct ApproveArgs {
    /// The approval code, which is shown in the refusal and by `fusebox status`
    code: String,
    /// Approve even a destructive command for the rest of the session
    #[arg(long)]
    session: bool,
    /// Approve it in every session of its project, until you revoke it with `fusebox approvals`
    #[arg(long, conflicts_with = "session")]
    always: bool,
}

#[derive(Args)]
pub(super) struct ApprovalsArgs {
    /// Revoke the approval with this id
    #[arg(long, value_name = "ID")]
    revoke: Option<String>,
    /// Print the approvals as JSON
    #[arg(long, conflicts_with = "revoke")]
    json: bool,
}

impl ApproveArgs {
    pub(super) fn run(self, admin: &Admin, out: &mut impl Write) -> anyhow::Result<()> {
        let (scope, findings) = if self.always {
            let (root, findings) = admin.approve_always(&self.code)?;
            (format!("every session in {}", root.display()), findings)
        } else {
            let span = if self.session { Span::Session } else { Span::AsAsked };
            let (session, findings) = admin.approve(&self.code, span)?;
            let uses = if findings.iter().any(|finding| finding.once) { "one use in " } else { "" };
            (format!("{uses}the {session}"), findings)
        };
        writeln!(out, "Approved for {}. Tell the agent to try again.", Escaped(scope))?;
        Ok(findings.iter().try_for_each(|finding| write(out, finding))?)
    }
}

impl ApprovalsArgs {
    pub(super) fn run(
        self,
        admin: &Admin,
        root: &Path,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        if let Some(id) = &self.revoke {
            let finding = admin.revoke(root, id)?;
            writeln!(out, "Revoked. Fusebox asks about this again:")?;
            return Ok(write(out, &finding)?);
        }
        let approvals = admin.permanent_approvals(root)?;
        let (settings, _) = trust::active_settings(
            &admin.journal,
            &admin.home,
            root,
            &admin.projects_above(root)?,
        )?;
        if self.json {
            let entries = approvals.iter().map(|(project, approval)| {
                let applies = !settings.is_required(&approval.finding.policy);
                json!({"id": approval.id, "project": project, "since": approval.since, "applies": applies, "finding": approval.finding})
            });
            return print_json(&entries.collect::<Vec<_>>());
        }
        for (_, approval) in &approvals {
            let remark = if settings.is_required(&approval.finding.policy) {
                ", but your organization now requires this policy"
            } else {
                ""
            };
            writeln!(
                out,
                "{STRONG}{}{STRONG:#}  {FAINT}since {:.10}{remark}{FAINT:#}",
                approval.id,
                approval.since.to_string()
            )?;
            write(out, &approval.finding)?;
        }
        let advice = if approvals.is_empty() {
            "This project has no permanent approvals. `fusebox approve --always CODE` adds one."
        } else {
            "To revoke one, run `fusebox approvals --revoke ID`."
        };
        Ok(writeln!(out, "{advice}")?)
    }
}

fn write(out: &mut impl Write, finding: &Finding) -> io::Result<()> {
    write_finding(out, "", finding, false, false)
}
