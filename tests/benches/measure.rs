//! Timing, memory, and the table that shows them.

use std::process::Command;
use std::time::Instant;

use crate::daemon::installed;
use crate::world::{Ran, World, start};

/// In milliseconds.
#[derive(Default)]
pub(crate) struct Times(pub(crate) Vec<f64>);

impl Times {
    pub(crate) fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (started, outcome) = (Instant::now(), work());
        self.0.push(started.elapsed().as_secs_f64() * 1000.0);
        outcome
    }

    /// Returns what it printed.
    #[track_caller]
    pub(crate) fn run(&mut self, command: &mut Command, input: &str) -> String {
        let ran = self.time(|| Ran::of(start(command, input)));
        assert_eq!(ran.code, 0, "{command:?}: {ran:#?}");
        ran.stdout
    }

    pub(crate) fn percentile(&self, share: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() * share / 100]
    }
}

/// An order for each round. In a fixed one, whoever followed the heaviest would always find the caches cold.
pub(crate) fn shuffled(round: u8, count: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by_key(|turn| {
        xxhash_rust::xxh3::xxh3_64_with_seed(&turn.to_le_bytes(), round.into())
    });
    order
}

/// Each row's median is also shown as a multiple of the first row's.
pub(crate) fn print_table<'a>(rows: impl IntoIterator<Item = (&'a str, &'a Times)>) {
    println!("{:44} {:>10} {:>10} {:>8}", "", "median ms", "p95 ms", "ratio");
    let mut first = None;
    for (name, times) in rows {
        let median = times.percentile(50);
        println!(
            "{name:44} {median:10.3} {:10.3} {:8.2}",
            times.percentile(95),
            median / *first.get_or_insert(median)
        );
    }
}

pub(crate) fn peak_megabytes(world: &World, command: &Command, input: &str) -> f64 {
    let mut timed = world.program(installed("time"));
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
    let kibibytes: f64 =
        Ran::of(start(&mut timed, input)).stderr.lines().last().unwrap().parse().unwrap();
    kibibytes * 1024.0 / 1e6
}
