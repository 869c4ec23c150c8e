//! Processes many recordings on all cores, with a progress bar.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fusebox_core::ledger::Ledger;
use fusebox_core::pipeline::{Evaluation, Pipeline};
use rayon::prelude::*;

use crate::loader::Workload;
use crate::progress::{self, Progress};
use crate::replay::{Recording, Replayed, replay, replay_in_time_order};

/// The number of sessions in one batch. Batches keep the output in order and limit memory use.
const BATCH_SIZE: usize = 64;
const STACK_BYTES: usize = 8 << 20;

/// Starts the global thread pool. Call this before anything else uses the pool.
pub(super) fn start_thread_pool() -> anyhow::Result<Workload> {
    // With a smaller stack, the analysis of each shell command would need to allocate its own.
    if let Err(error) = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global() {
        tracing::debug!("cannot configure the thread pool: {error}");
    }
    Ok(Workload::Heavy { threads: rayon::current_num_threads().try_into()? })
}

/// Replays the recordings with one ledger, and passes on the results in their original order.
///
/// Sessions run in parallel until one reads the ledger. Its verdicts can depend on the others, so
/// the replay then starts again in order of time.
pub(super) fn replay_all<T: Default + Send>(
    pipeline: &Pipeline,
    recordings: &[Recording],
    collect: impl Fn(&mut T, &Evaluation) + Sync,
    mut print: impl FnMut(Replayed<T>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (bar, mut printed) = (Progress::bar("Replaying", recordings.len()), 0);
    let is_one_of_many = recordings.len() > 1;
    let needs_order =
        AtomicBool::new(is_one_of_many && recordings.iter().any(Recording::is_stream));
    let alone = |recording| {
        if needs_order.load(Relaxed) {
            return None;
        }
        let (ledger, mut collected) = (Arc::<Ledger>::default(), T::default());
        let summary = replay(pipeline, recording, &ledger, &mut |evaluation| {
            collect(&mut collected, evaluation)
        });
        needs_order.fetch_or(is_one_of_many && ledger.was_read(), Relaxed);
        bar.advance();
        Some(summary.map(|summary| (summary, collected)))
    };
    for batch in recordings.chunks(BATCH_SIZE) {
        let results: Vec<_> = batch.par_iter().with_max_len(1).filter_map(alone).collect();
        if needs_order.load(Relaxed) {
            break;
        }
        printed += results.len();
        progress::suspend(|| results.into_iter().try_for_each(&mut print))?;
    }
    if needs_order.into_inner() {
        bar.restart();
        let mut waiting = BTreeMap::new();
        replay_in_time_order(pipeline, recordings, &collect, |index, result| {
            bar.advance();
            waiting.extend((index >= printed).then_some((index, result)));
            while let Some(result) = waiting.remove(&printed) {
                printed += 1;
                progress::suspend(|| print(result))?;
            }
            Ok(())
        })?;
    }
    Ok(())
}
