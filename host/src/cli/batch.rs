//! Works through many recordings on all cores, with a progress bar.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::{Exit, print_error};
use crate::loader::Workload;
use crate::replay::Recording;

/// Sessions are replayed this many at a time, so that output is in order and memory is bounded.
const BATCH: usize = 64;
const STACK_BYTES: usize = 8 << 20;
/// Work on fewer sessions than this is over before a bar could be read.
const SESSIONS_FOR_A_BAR: usize = 8;

/// Starts the threads. It has to come before any other use of them.
pub(super) fn prepare() -> anyhow::Result<Workload> {
    // With less, analysing each shell command would have to map a stack of its own.
    rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global().ok();
    Ok(Workload::Heavy { threads: rayon::current_num_threads().try_into()? })
}

/// Prints in order. A recording that can't be read is reported and passed over.
pub(super) fn in_order<T: Send>(
    recordings: &[Recording],
    work: impl Fn(&Recording) -> anyhow::Result<T> + Sync,
    mut print: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<Exit> {
    let (bar, mut exit) = (progress_bar(recordings.len())?, Exit::Fine);
    for batch in recordings.chunks(BATCH) {
        let outcomes: Vec<_> =
            batch.par_iter().with_max_len(1).map(&work).inspect(|_| bar.inc(1)).collect();
        bar.suspend(|| {
            outcomes.into_iter().try_for_each(|outcome| match outcome {
                Ok(outcome) => print(outcome),
                Err(error) => {
                    print_error(format_args!("{error:#}"));
                    exit = Exit::Error;
                    Ok(())
                }
            })
        })?;
    }
    bar.finish_and_clear();
    Ok(exit)
}

/// It draws only on a terminal.
fn progress_bar(sessions: usize) -> anyhow::Result<ProgressBar> {
    if sessions < SESSIONS_FOR_A_BAR {
        return Ok(ProgressBar::hidden());
    }
    let style =
        ProgressStyle::with_template("Replaying {wide_bar} {pos}/{len} sessions, {eta} left")?;
    let bar = ProgressBar::new(sessions as u64).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(200));
    Ok(bar)
}
