//! Processes many recordings on all cores, with a progress bar.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::exit::Exit;
use super::output::print_error;
use crate::loader::Workload;
use crate::replay::Recording;

/// The number of sessions in one batch. Batches keep the output in order and limit memory use.
const BATCH_SIZE: usize = 64;
const STACK_BYTES: usize = 8 << 20;
/// Fewer sessions than this finish before the user could read a progress bar.
const MIN_SESSIONS_FOR_PROGRESS_BAR: usize = 8;

/// Starts the global thread pool. Call this before anything else uses the pool.
pub(super) fn start_thread_pool() -> anyhow::Result<Workload> {
    // With a smaller stack, the analysis of each shell command would need to allocate its own.
    if let Err(error) = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global() {
        tracing::debug!("cannot configure the thread pool: {error}");
    }
    Ok(Workload::Heavy { threads: rayon::current_num_threads().try_into()? })
}

/// Runs `work` on the recordings in parallel, and prints the results in their original order.
///
/// A recording that cannot be read is reported and skipped, and the status is then an error.
pub(super) fn process_in_order<T: Send>(
    recordings: &[Recording],
    work: impl Fn(&Recording) -> anyhow::Result<T> + Sync,
    mut print: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<Exit> {
    let (bar, mut exit) = (progress_bar(recordings.len())?, Exit::Success);
    for batch in recordings.chunks(BATCH_SIZE) {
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

/// Returns a progress bar, which is drawn only if standard error is a terminal.
fn progress_bar(sessions: usize) -> anyhow::Result<ProgressBar> {
    if sessions < MIN_SESSIONS_FOR_PROGRESS_BAR {
        return Ok(ProgressBar::hidden());
    }
    let style =
        ProgressStyle::with_template("Replaying {wide_bar} {pos}/{len} sessions, {eta} left")?;
    let bar = ProgressBar::new(sessions as u64).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(200));
    Ok(bar)
}
