//! Renders checkpoints, the plan of an undo, and diffs for the terminal.

use std::collections::BTreeMap;
use std::io::{self, Write};

use fusebox_core::event::ChangeKind;
use fusebox_core::facts::disk::checkpoints::{
    ChangedFile, Checkpoint, CheckpointKind, Obstacle, Plan,
};
use fusebox_core::text::{Escaped, one_line};
use jiff::Timestamp;
use serde::Serialize;

use crate::admin::SessionHistory;
use crate::term::{ADDED, FAINT, GOOD, REMOVED, STRONG, WARNING, count, duration};

const MAX_LABEL_CHARS: usize = 70;
const MAX_LISTED_FILES: usize = 5;

/// The output of `fusebox checkpoints --json`.
#[derive(Serialize)]
pub(crate) struct CheckpointList {
    checkpoints: Vec<ListedCheckpoint>,
    /// The reason for each path that the latest session has not saved.
    not_saved: BTreeMap<String, &'static str>,
}

#[derive(Serialize)]
struct ListedCheckpoint {
    #[serde(flatten)]
    checkpoint: Checkpoint,
    agent: String,
    session: String,
    workspace: String,
}

impl CheckpointList {
    pub(crate) fn new(
        sources: &[SessionHistory],
        not_saved: BTreeMap<String, &'static str>,
    ) -> Self {
        let mut checkpoints = Vec::new();
        for SessionHistory { session, history } in sources {
            checkpoints.extend(history.checkpoints().into_iter().map(|checkpoint| {
                ListedCheckpoint {
                    checkpoint,
                    agent: session.agent.clone(),
                    session: session.name.clone(),
                    workspace: history.root().display().to_string(),
                }
            }));
        }
        Self { checkpoints, not_saved }
    }

    /// Writes the last `limit` checkpoints.
    pub(crate) fn write(&self, out: &mut impl Write, limit: usize) -> io::Result<()> {
        if self.checkpoints.is_empty() {
            writeln!(
                out,
                "There are no checkpoints. They are saved while a guarded agent works here."
            )?;
        }
        let (earlier, shown) =
            self.checkpoints.split_at(self.checkpoints.len().saturating_sub(limit));
        if !earlier.is_empty() {
            writeln!(
                out,
                "{FAINT}Pass --all to see {}.{FAINT:#}",
                count(earlier.len(), "earlier checkpoint")
            )?;
        }
        for group in shown.chunk_by(|one, other| {
            (&one.session, &one.workspace) == (&other.session, &other.workspace)
        }) {
            if let Some(ListedCheckpoint { agent, session, workspace, .. }) = group.first() {
                let [agent, session, workspace] = [agent, session, workspace].map(Escaped);
                writeln!(out, "{agent} {STRONG}{session}{STRONG:#}  {FAINT}{workspace}{FAINT:#}")?;
            }
            group.iter().try_for_each(|listed| write_checkpoint(out, &listed.checkpoint))?;
        }
        for (path, reason) in self.not_saved.iter().take(MAX_LISTED_FILES) {
            writeln!(out, "{WARNING}Not saved:{WARNING:#} {}, because {reason}.", Escaped(path))?;
        }
        if let Some(more) =
            self.not_saved.len().checked_sub(MAX_LISTED_FILES).filter(|&more| more > 0)
        {
            writeln!(
                out,
                "{WARNING}Not saved:{WARNING:#} {}. Pass --json to list them.",
                count(more, "more path")
            )?;
        }
        Ok(())
    }
}

fn write_checkpoint(out: &mut impl Write, checkpoint: &Checkpoint) -> io::Result<()> {
    let Checkpoint { id, kind, files, .. } = checkpoint;
    let age = format!("{} ago", duration(Timestamp::now().duration_since(checkpoint.time)));
    let style = if *kind == CheckpointKind::Green { GOOD } else { STRONG };
    let label = Escaped(one_line(&checkpoint.label, MAX_LABEL_CHARS));
    let line = format!("  {id}  {FAINT}{age:>14}{FAINT:#}  {style}{kind:<5}{style:#}  {label}");
    writeln!(out, "{}", line.trim_end())?;
    if files.is_empty() {
        return Ok(());
    }
    let more = files.len().saturating_sub(MAX_LISTED_FILES);
    let listed = files
        .iter()
        .take(MAX_LISTED_FILES)
        .map(|file| format!("{} {}", file.kind, Escaped(&file.path)));
    let listed: Vec<_> = listed.chain((more > 0).then(|| format!("and {more} more"))).collect();
    writeln!(out, "{:35}{FAINT}{}{FAINT:#}", "", listed.join(", "))
}

/// Writes each file that an undo would change, and then each one that it would leave alone.
pub(crate) fn write_plan(out: &mut impl Write, plan: &Plan) -> io::Result<()> {
    let steps = plan.steps();
    for step in steps.iter().filter(|step| step.obstacle.is_none()) {
        let style = match step.kind() {
            ChangeKind::Added => ADDED,
            ChangeKind::Deleted => REMOVED,
            _ => STRONG,
        };
        writeln!(out, "  {style}{:<8}{style:#} {}", step.verb(), Escaped(&step.name))?;
    }
    let left_alone = steps.iter().filter_map(|step| Some((&step.name, step.obstacle?)));
    for (name, obstacle) in left_alone.clone() {
        writeln!(out, "  {WARNING}{:<8}{WARNING:#} {}: {obstacle}", "keep", Escaped(name))?;
    }
    if left_alone.map(|(_, obstacle)| obstacle).any(Obstacle::yields_to_force) {
        writeln!(
            out,
            "Pass --force to also revert the files that someone else has or may have changed."
        )?;
    }
    Ok(())
}

pub(crate) fn write_changed_files(out: &mut impl Write, files: &[ChangedFile]) -> io::Result<()> {
    files.iter().try_for_each(|file| writeln!(out, "{:<8} {}", file.kind, Escaped(&file.path)))
}

/// Writes the diff of one file. Control characters are escaped, apart from tabs and line endings.
pub(crate) fn write_diff(out: &mut impl Write, diff: &str) -> io::Result<()> {
    let mut is_header = true;
    for line in diff.split_terminator('\n') {
        is_header &= !line.starts_with("@@");
        let style = match line.chars().next() {
            _ if is_header => STRONG,
            Some('+') => ADDED,
            Some('-') => REMOVED,
            Some('@') => FAINT,
            _ => anstyle::Style::new(),
        };
        let (text, ending) = line.strip_suffix('\r').map_or((line, "\n"), |text| (text, "\r\n"));
        let columns: Vec<_> = text.split('\t').map(|column| Escaped(column).to_string()).collect();
        write!(out, "{style}{}{style:#}{ending}", columns.join("\t"))?;
    }
    Ok(())
}
