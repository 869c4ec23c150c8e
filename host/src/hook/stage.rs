//! Tracks what a hook is doing, so that a missed deadline has a cause and a way out.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::unfinished::UnfinishedWork;

static CURRENT: Mutex<Stage> = Mutex::new(Stage::Other);

pub(super) enum Stage {
    WaitingForSession,
    /// What takes long here is usually the scan of the workspace.
    Evaluating(Box<UnfinishedWork>),
    Other,
}

impl Stage {
    pub(super) fn enter(self) {
        *current() = self;
    }

    /// Passes unfinished work to a background process. Returns the end of the error message.
    pub(super) fn abandon_current() -> String {
        match &*current() {
            Self::WaitingForSession => {
                ", because it is still working on an earlier event of this session; try again shortly"
                    .to_owned()
            }
            Self::Evaluating(work) => match work.start_in_background() {
                Ok(()) => "; it continues to check the workspace in the background, so try again shortly"
                    .to_owned(),
                Err(error) => format!(", and {error:#}"),
            },
            Self::Other => String::new(),
        }
    }
}

fn current() -> MutexGuard<'static, Stage> {
    CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}
