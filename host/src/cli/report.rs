//! The `report` command.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;

use super::exit::Exit;
use super::output::{self, print_json, write_output};
use crate::admin::Admin;
use crate::config;
use crate::report::html::{self, SessionPage};
use crate::report::session::SessionReport;
use crate::report::{markdown, text};
use crate::store::SessionRecord;

#[derive(Args)]
pub(super) struct ReportArgs {
    /// The id or id prefix of a session [default: the latest session in this project]
    session: Option<String>,

    /// Print the report as JSON
    #[arg(long, group = "format")]
    json: bool,

    /// Print the report as Markdown, for a pull request or a CI summary
    #[arg(long, group = "format")]
    markdown: bool,

    /// Write the report as a self-contained HTML page to this file, or to standard output for `-`
    #[arg(long, group = "format", value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    html: Option<PathBuf>,
}

impl ReportArgs {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let admin = Admin::open()?;
        let session = self.find_session(&admin)?;
        let load_report = || SessionReport::load(&admin, &session);
        match self.html {
            Some(path) => {
                check_html_path(&path)?;
                write_output(&path, html::render(&[SessionPage::from_session(&admin, &session)?])?)?
            }
            None if self.json => print_json(&load_report()?)?,
            None if self.markdown => markdown::write(&mut output::stdout(), &load_report()?)?,
            None => text::write(&mut output::styled_stdout(), &load_report()?)?,
        }
        Ok(Exit::Success)
    }

    fn find_session(&self, admin: &Admin) -> anyhow::Result<SessionRecord> {
        if let Some(name) = &self.session {
            return admin.journal.require_session(name);
        }
        let root = config::project_root(&std::env::current_dir()?);
        let latest = admin.journal.sessions_under(&root.to_string_lossy())?.into_iter().next();
        latest.with_context(|| {
            format!(
                "no guarded session has run in {}; for a transcript, use `fusebox replay`",
                root.display()
            )
        })
    }
}

/// Refuses to overwrite a file that is not an HTML page.
///
/// A user who mistakes `--html` for a flag without a value would otherwise lose the transcript
/// that follows it.
pub(super) fn check_html_path(path: &Path) -> anyhow::Result<()> {
    let is_html =
        path.extension().is_some_and(|extension| extension == "html" || extension == "htm");
    ensure!(
        is_html || !path.exists() || path.starts_with("/dev"),
        "`--html` would overwrite {}, which is not an HTML file; put the output path after it, as in `--html report.html`",
        path.display()
    );
    Ok(())
}
