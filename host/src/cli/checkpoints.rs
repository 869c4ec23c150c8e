//! The commands that list checkpoints, show what changed since one, and return to one.

use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::{env, path};

use anyhow::{Context, bail, ensure};
use clap::{Args, Subcommand};
use fusebox_core::facts::disk::checkpoints::{CheckpointKind, History};
use fusebox_core::facts::disk::encode_name;
use fusebox_core::text::{Escaped, one_line};

use super::exit::Exit;
use super::output::{self, print_error, print_json, print_warning};
use crate::admin::{Admin, CheckpointSelection, SessionHistory, UndoOutcome};
use crate::report::checkpoints::{CheckpointList, write_changed_files, write_diff, write_plan};
use crate::term::{FAINT, STRONG, count};

const DEFAULT_LISTED: usize = 20;
const MAX_LABEL_CHARS: usize = 60;

#[derive(Subcommand)]
pub(super) enum CheckpointCommand {
    /// Revert what the agent changed in its latest turn, including the effects of shell commands
    ///
    /// Changes by you or by another session are kept. The current state is saved first, so an undo
    /// can be undone. Branches are not moved.
    Undo(UndoArgs),
    /// List the states of this project that `fusebox undo --to` can return to
    Checkpoints {
        /// List every checkpoint, and not only the latest 20
        #[arg(long)]
        all: bool,
        /// Print every checkpoint as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        session: SessionArg,
    },
    /// Show what the agent has changed, including the effects of shell commands
    Diff {
        /// The id of a checkpoint, or `green` for the last passing check [default: the start of the latest turn]
        checkpoint: Option<String>,
        #[command(flatten)]
        session: SessionArg,
    },
}

#[derive(Args)]
pub(super) struct UndoArgs {
    /// Revert only these files and directories
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The id of a checkpoint, or `green` for the last passing check [default: the start of the latest turn]
    #[arg(long, value_name = "CHECKPOINT")]
    to: Option<String>,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Also revert the files that someone else has changed since the agent did
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    session: SessionArg,
}

#[derive(Args)]
pub(super) struct SessionArg {
    /// Use only the session with this id or id prefix
    #[arg(long = "session", value_name = "SESSION")]
    name: Option<String>,
}

impl CheckpointCommand {
    pub(super) fn run(self) -> anyhow::Result<Exit> {
        let cwd = env::current_dir().context("cannot find the current directory")?;
        match self {
            Self::Undo(args) => return args.run(&cwd),
            Self::Checkpoints { all, json, session } => {
                let admin = Admin::open()?;
                let mut sources = admin.checkpoints(&cwd, session.name.as_deref())?;
                let not_saved =
                    sources.last_mut().map(|latest| admin.catch_up(latest)).transpose()?;
                let list = CheckpointList::new(&sources, not_saved.unwrap_or_default());
                if json {
                    print_json(&list)?;
                } else {
                    list.write(
                        &mut output::styled_stdout(),
                        if all { usize::MAX } else { DEFAULT_LISTED },
                    )?;
                }
            }
            Self::Diff { checkpoint, session } => {
                let admin = Admin::open()?;
                let selection = select(&admin, &cwd, &session, checkpoint.as_deref())?;
                diff(&admin, &selection)?;
            }
        }
        Ok(Exit::Success)
    }
}

impl UndoArgs {
    fn run(self, cwd: &Path) -> anyhow::Result<Exit> {
        let (admin, mut out) = (Admin::open_privileged()?, output::styled_stdout());
        let selection = select(&admin, cwd, &self.session, self.to.as_deref())?;
        let (history, checkpoint) = (&selection.source.history, &selection.checkpoint);
        let paths: Vec<_> =
            self.paths.iter().map(|path| relative_path(history, path)).collect::<Result<_, _>>()?;
        let make_plan = || history.plan(checkpoint, &paths, self.force);
        let plan = make_plan().context("cannot compare the workspace with the checkpoint")?;

        write_heading(&mut out, &selection, cwd)?;
        write_plan(&mut out, &plan)?;
        let is_incomplete = plan
            .steps()
            .iter()
            .any(|step| step.obstacle.is_some_and(|obstacle| !obstacle.yields_to_force()));
        let mut exit = if is_incomplete { Exit::Error } else { Exit::Success };
        if !plan.changes_anything() {
            if plan.steps().is_empty() {
                writeln!(out, "There is nothing to revert.")?;
            } else {
                writeln!(out, "Nothing was changed.")?;
            }
            if self.to.is_none() && plan.steps().is_empty() {
                suggest_earlier_turn(
                    &mut out,
                    &admin.checkpoints(cwd, self.session.name.as_deref())?,
                )?;
            }
        } else if self.yes || confirm(&mut out)? {
            let UndoOutcome { checkpoint, failures } =
                admin.undo(&selection.source, &plan, make_plan)?;
            for (name, error) in &failures {
                print_error(format_args!("cannot restore {}: {error}", Escaped(name)));
                exit = Exit::Error;
            }
            let steps = plan.steps().into_iter();
            let restored =
                steps.filter(|step| step.obstacle.is_none() && !failures.contains_key(&step.name));
            writeln!(
                out,
                "Reverted {}. To reverse this, run `fusebox undo --to {checkpoint}`.",
                count(restored.count(), "file")
            )?;
        } else {
            writeln!(out, "Nothing was changed.")?;
            return Ok(Exit::Success);
        }
        plan.moved_head.iter().try_for_each(|moved| writeln!(out, "{moved}"))?;
        if is_incomplete {
            print_error(
                "some files could not be restored, because one of their versions is not saved",
            );
        }
        Ok(exit)
    }
}

fn select(
    admin: &Admin,
    cwd: &Path,
    session: &SessionArg,
    name: Option<&str>,
) -> anyhow::Result<CheckpointSelection> {
    let selection = admin.select_checkpoint(cwd, session.name.as_deref(), name)?;
    let damaged = selection.source.history.damaged;
    if damaged > 0 {
        print_warning(format_args!(
            "skipped {} in the log of checkpoints, so some changes may be missing",
            count(damaged, "damaged line")
        ));
    }
    Ok(selection)
}

fn diff(
    admin: &Admin,
    CheckpointSelection { source, checkpoint }: &CheckpointSelection,
) -> anyhow::Result<()> {
    let (files, mut out) = (source.history.changed_since(checkpoint), output::styled_stdout());
    if files.is_empty() {
        writeln!(
            output::stderr(),
            "The agent has changed nothing since the checkpoint {checkpoint}."
        )?;
    } else if admin.calling_session()?.is_some() {
        // The diff would show an agent the files that its policies keep from it, such as `.env`.
        write_changed_files(&mut out, &files)?;
        writeln!(out, "The content of the changes is shown only in the user's own terminal.")?;
    } else {
        source.history.diff(checkpoint, |diff| write_diff(&mut out, diff))?;
    }
    Ok(())
}

fn write_heading(
    out: &mut impl Write,
    selection: &CheckpointSelection,
    cwd: &Path,
) -> io::Result<()> {
    let (history, id) = (&selection.source.history, &selection.checkpoint);
    let checkpoint = history.checkpoints().into_iter().find(|checkpoint| checkpoint.id == *id);
    let moment = checkpoint.map_or_else(String::new, |checkpoint| {
        let label = Escaped(one_line(&checkpoint.label, MAX_LABEL_CHARS));
        match checkpoint.kind {
            CheckpointKind::Start => ", the start of the session".to_owned(),
            CheckpointKind::Turn => format!(", the start of the turn \"{label}\""),
            CheckpointKind::Green => format!(", when `{label}` passed"),
            _ => format!(", just before `{label}`"),
        }
    });
    let session = Escaped(&selection.source.session);
    writeln!(out, "Returning to {STRONG}{id}{STRONG:#}{moment}  {FAINT}{session}{FAINT:#}")?;
    if !cwd.starts_with(history.root()) {
        writeln!(out, "The files are in {}.", Escaped(history.root().display()))?;
    }
    Ok(())
}

/// Points to the last turn that changed files, unless the user has already run an undo since.
fn suggest_earlier_turn(out: &mut impl Write, sessions: &[SessionHistory]) -> io::Result<()> {
    let checkpoints: Vec<_> =
        sessions.iter().flat_map(|session| session.history.checkpoints()).collect();
    let latest_turn = sessions.last().and_then(|session| session.history.latest_turn());
    let mut since_undo =
        checkpoints.iter().rev().take_while(|checkpoint| checkpoint.kind != CheckpointKind::Undo);
    let turn = since_undo
        .find(|checkpoint| checkpoint.kind == CheckpointKind::Turn && !checkpoint.files.is_empty());
    let Some(turn) = turn.filter(|turn| Some(turn.id.as_str()) != latest_turn) else {
        return Ok(());
    };
    let label = Escaped(one_line(&turn.label, MAX_LABEL_CHARS));
    writeln!(out, "To revert the earlier turn \"{label}\", run `fusebox undo --to {}`.", turn.id)
}

fn confirm(out: &mut impl Write) -> anyhow::Result<bool> {
    write!(out, "Continue? [y/N] ")?;
    out.flush()?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        writeln!(out)?;
        bail!("there was no answer, so nothing was changed; pass --yes to undo without a question");
    }
    Ok(["y", "yes"].contains(&answer.trim().to_ascii_lowercase().as_str()))
}

/// Converts a path on the command line to one that is relative to the worktree. The path may no
/// longer exist, or may have become a symlink, so symlinks inside the worktree are not followed.
fn relative_path(history: &History, given: &Path) -> anyhow::Result<String> {
    let mut absolute = PathBuf::new();
    for component in path::absolute(given)?.components() {
        match component {
            Component::ParentDir => drop(absolute.pop()),
            other => absolute.push(other),
        }
    }
    let is_root = |parent: &&Path| parent.canonicalize().is_ok_and(|real| real == history.root());
    let root = absolute.ancestors().filter(is_root).last();
    let relative = root.and_then(|root| absolute.strip_prefix(root).ok()).with_context(|| {
        format!(
            "{} is outside the workspace {}, so it has no checkpoints",
            given.display(),
            history.root().display()
        )
    })?;
    let relative = encode_name(relative.as_os_str().as_encoded_bytes());
    ensure!(
        absolute.symlink_metadata().is_ok() || history.mentions(&relative),
        "{} does not exist, and no checkpoint of this session has it; run `fusebox checkpoints` to find one, and pass it with `--to`",
        given.display()
    );
    Ok(relative)
}
