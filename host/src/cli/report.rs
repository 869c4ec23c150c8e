use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;

use super::{Exit, output, print_json, write_output};
use crate::admin::Admin;
use crate::config;
use crate::report::html::{self, SessionPage};
use crate::report::session::SessionReport;
use crate::report::{markdown, text};
use crate::store::SessionRecord;

#[derive(Args)]
pub(super) struct Report {
    /// A session's id, or the start of one [default: the latest here]
    session: Option<String>,

    /// Print JSON
    #[arg(long, group = "form")]
    json: bool,

    /// Print Markdown, for a pull request or a CI summary
    #[arg(long, group = "form")]
    markdown: bool,

    /// Write a self-contained page to this file, or - for standard output
    #[arg(long, group = "form", value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    html: Option<PathBuf>,
}

impl Report {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let admin = Admin::open()?;
        let journal = &admin.journal;
        let row: SessionRecord = if let Some(name) = &self.session {
            journal.session_named(name)?
        } else {
            let root = config::project_root(&std::env::current_dir()?);
            let latest = journal.sessions_under(&root.to_string_lossy())?.into_iter().next();
            latest.with_context(|| {
                format!(
                    "no guarded session has run in {}; for a transcript, use `fusebox replay`",
                    root.display()
                )
            })?
        };
        let story = || SessionReport::whole(&admin, &row, &mut |_| {});
        match self.html {
            Some(path) => {
                ensure_page(&path)?;
                write_output(&path, html::page(&[SessionPage::of_session(&admin, &row)?])?)?
            }
            None if self.json => print_json(&story()?)?,
            None if self.markdown => markdown::write(&mut output::stdout(), &story()?)?,
            None => text::write(&mut output::styled_stdout(), &story()?)?,
        }
        Ok(Exit::Fine)
    }
}

/// Whoever takes `--html` for a switch would otherwise lose the transcript that follows it.
pub(super) fn ensure_page(path: &Path) -> anyhow::Result<()> {
    let is_page = path.extension().is_some_and(|end| end == "html" || end == "htm");
    ensure!(
        is_page || !path.exists() || path.starts_with("/dev"),
        "`--html` takes the file to write, and {} is no page",
        path.display()
    );
    Ok(())
}
