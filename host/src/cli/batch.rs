//! Processes many recordings on all cores, with a progress bar.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fusebox_core::ledger::{Ledger, Sharing};
use fusebox_core::pipeline::{Evaluation, Pipeline};
use rayon::prelude::*;

use crate::loader::Workload;
use crate::progress::{self, Progress};
use crate::replay::{Recording, Replayed, replay, replay_in_time_order};

/// The number of sessions that are replayed before their results can be printed.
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
/// Each session first runs alone, in parallel. Those that used a policy's counters then run again,
/// together and in order of time. If a policy reads the totals of spend, all of them do.
pub(super) fn replay_all<T: Default + Send>(
    pipeline: &Pipeline,
    recordings: &[Recording],
    collect: impl Fn(&mut T, &Evaluation) + Sync,
    mut print: impl FnMut(Replayed<T>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let bar = Progress::bar("Replaying", recordings.len());
    let (mut printed, mut waiting) = (0, BTreeMap::new());
    let mut output = |index: usize, result: Replayed<T>| {
        bar.advance();
        waiting.extend((index >= printed).then_some((index, result)));
        while let Some(result) = waiting.remove(&printed) {
            printed += 1;
            progress::suspend(|| print(result))?;
        }
        anyhow::Ok(())
    };

    let is_one_of_many = recordings.len() > 1;
    let needs_all = AtomicBool::new(is_one_of_many && recordings.iter().any(Recording::is_stream));
    let alone = |&(index, recording): &(usize, _)| {
        if needs_all.load(Relaxed) {
            return None;
        }
        let (ledger, mut collected) = (Arc::<Ledger>::default(), T::default());
        let summary = replay(pipeline, recording, &ledger, &mut |evaluation| {
            collect(&mut collected, evaluation)
        });
        let sharing = if is_one_of_many { ledger.sharing() } else { Sharing::None };
        needs_all.fetch_or(sharing == Sharing::Spend, Relaxed);
        Some((index, recording, sharing, summary.map(|summary| (summary, collected))))
    };
    let (all, mut linked): (Vec<_>, _) = (recordings.iter().enumerate().collect(), Vec::new());
    for batch in all.chunks(BATCH_SIZE) {
        let results: Vec<_> = batch.par_iter().with_max_len(1).filter_map(alone).collect();
        for (index, recording, sharing, result) in results {
            match sharing {
                Sharing::None => output(index, result)?,
                _ => linked.push((index, recording)),
            }
        }
    }

    if !needs_all.into_inner() {
        let mut results = Vec::new();
        let sharing = replay_in_time_order(pipeline, linked, &collect, |index, result| {
            results.push((index, result));
            Ok(())
        })?;
        // What the counters say can lead a policy to read the totals.
        if sharing != Sharing::Spend {
            return results.into_iter().try_for_each(|(index, result)| output(index, result));
        }
    }
    bar.restart();
    replay_in_time_order(pipeline, all, &collect, output).map(drop)
}
