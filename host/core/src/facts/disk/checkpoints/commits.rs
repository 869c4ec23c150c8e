//! Follows `HEAD`, and explains how to move it back. An undo never does that itself.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::facts::disk::git::Git;
use crate::text::Escaped;

/// The names in JSON are part of the journal's and the log's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::facts::disk) struct Head {
    /// `None` on a branch that has no commits yet.
    pub(super) commit: Option<String>,
    /// The full name of the branch, or `None` if `HEAD` is detached.
    branch: Option<String>,
}

impl Head {
    pub(super) fn read(git: &Git) -> io::Result<Self> {
        let (commit, branch) = git.head_and_branch()?;
        Ok(Self { commit, branch })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct HeadMove {
    pub(super) from: Head,
    pub(super) to: Head,
    pub(super) by_agent: bool,
}

/// How the agent has moved `HEAD` since a checkpoint.
#[derive(Debug, PartialEq)]
pub struct MovedHead {
    from: Head,
    to: Head,
    new_commits: u64,
    /// Whether someone else has moved it since, so that moving it back could drop their commits.
    is_shared: bool,
}

impl MovedHead {
    /// Returns `None` if the agent did not move `HEAD`, or if it is back where it was.
    pub(super) fn new(git: &Git, moves: &[&HeadMove]) -> io::Result<Option<Self>> {
        let mut moves = moves.iter().skip_while(|step| !step.by_agent).peekable();
        let Some(from) = moves.peek().map(|first| first.from.clone()) else { return Ok(None) };
        let (is_shared, now) = (moves.clone().any(|step| !step.by_agent), Head::read(git)?);
        let Some(to) = moves.filter(|step| step.by_agent).last().map(|last| last.to.clone()) else {
            return Ok(None);
        };
        if now == from {
            return Ok(None);
        }
        // After `git gc`, the commits may be gone.
        let new_commits = to.commit.as_deref().map_or(0, |commit| {
            git.count_commits(commit, from.commit.as_deref()).unwrap_or_default()
        });
        Ok(Some(Self { is_shared: is_shared || now != to, from, to, new_commits }))
    }

    /// Returns a command that moves `HEAD` back and leaves the files as they are.
    fn command(&self) -> String {
        let quote = |branch| shlex::try_quote(branch).unwrap_or_default();
        match (&self.from.commit, self.from.branch.as_deref()) {
            (None, _) => "git update-ref -d HEAD && git reset".to_owned(),
            (Some(commit), _) if self.from.branch == self.to.branch => {
                format!("git reset {commit:.12}")
            }
            (Some(commit), Some(branch)) => {
                format!("git symbolic-ref HEAD {} && git reset {commit:.12}", quote(branch))
            }
            (Some(commit), None) => {
                format!("git update-ref --no-deref HEAD {commit:.12} && git reset")
            }
        }
    }
}

impl fmt::Display for MovedHead {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.new_commits {
            _ if self.from.branch != self.to.branch => {
                let branch = self.to.branch.as_deref().unwrap_or("a detached commit");
                format!("switched to {}", Escaped(branch.trim_start_matches("refs/heads/")))
            }
            0 => "moved the branch to another commit".to_owned(),
            1 => "added 1 commit".to_owned(),
            count => format!("added {count} commits"),
        };
        let effect = if self.is_shared {
            "`HEAD` has moved again since, so this command would also drop any later commits"
        } else {
            "To move it back and keep the files as they are, run"
        };
        write!(
            formatter,
            "The agent {action}, and `fusebox undo` does not move `HEAD`. {effect}:\n  {}",
            Escaped(self.command())
        )
    }
}
