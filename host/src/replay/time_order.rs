//! Replays sessions that share a ledger, by merging their events in order of time.

use std::collections::BTreeMap;
use std::sync::Arc;

use fusebox_core::ledger::{Ledger, Sharing};
use fusebox_core::pipeline::{Evaluation, Pipeline};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::recordings::Recording;
use super::run::Replay;
use super::summary::ReplaySummary;

/// A session's summary, and what the caller has collected from its evaluations.
pub(crate) type Replayed<T> = anyhow::Result<(ReplaySummary, T)>;

/// Calls `on_end` with the index of each recording when its replay ends. Returns what they shared.
pub(crate) fn replay_in_time_order<'a, T: Default>(
    pipeline: &Pipeline,
    recordings: impl IntoIterator<Item = (usize, &'a Recording)>,
    collect: impl Fn(&mut T, &Evaluation),
    mut on_end: impl FnMut(usize, Replayed<T>) -> anyhow::Result<()>,
) -> anyhow::Result<Sharing> {
    allow_more_open_files();
    let (ledger, mut queue) = (Arc::<Ledger>::default(), BTreeMap::new());
    let open = |recording| {
        Replay::open(pipeline, recording, &ledger).map(|replay| Box::new((replay, T::default())))
    };
    for (index, recording) in recordings {
        // A file is closed again until its session starts, because there may be thousands.
        match open(recording).and_then(|mut session| Ok((session.0.next_time()?, session))) {
            Ok((start, session)) => drop(
                queue.insert((start, index), (recording, recording.is_stream().then_some(session))),
            ),
            Err(error) => on_end(index, Err(error))?,
        }
    }
    while let Some(((_, index), (recording, session))) = queue.pop_first() {
        let advanced = session.map_or_else(|| open(recording), Ok).and_then(|mut session| {
            let (replay, collected) = &mut *session;
            let Some(evaluations) = replay.step()? else { return Ok((None, session)) };
            for evaluation in &evaluations {
                collect(collected, evaluation);
            }
            Ok((Some(replay.next_time()?), session))
        });
        match advanced {
            Ok((Some(time), session)) => {
                drop(queue.insert((time, index), (recording, Some(session))))
            }
            Ok((None, session)) => on_end(index, Ok((session.0.finish(), session.1)))?,
            Err(error) => on_end(index, Err(error))?,
        }
    }
    Ok(ledger.sharing())
}

/// Sessions that were resumed after weeks overlap with many others, and each keeps its files open.
fn allow_more_open_files() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::debug!("cannot raise the limit on open files: {error}");
    }
}
