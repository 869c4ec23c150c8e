//! Measures time and memory, and prints the results.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::process::Command;
use std::time::Instant;

use crate::services::find_program;
use crate::test_env::{CommandOutput, TestEnv};

/// Measured durations, in milliseconds.
#[derive(Default)]
pub(crate) struct Timings(pub(crate) Vec<f64>);

impl Timings {
    pub(crate) fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (started, result) = (Instant::now(), work());
        self.0.push(started.elapsed().as_secs_f64() * 1000.0);
        result
    }

    /// Times a command that must succeed, and returns its standard output.
    #[track_caller]
    pub(crate) fn run(&mut self, command: &mut Command, input: &str) -> String {
        let output = self.time(|| CommandOutput::capture(command, input));
        assert_eq!(output.code, 0, "{command:?}: {output:#?}");
        output.stdout
    }

    pub(crate) fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() * percent / 100]
    }
}

/// Returns a different order for each round. In a fixed order, the program that follows the
/// heaviest one would always run with cold caches.
pub(crate) fn shuffled(round: u8, count: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..count).collect();
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    order.sort_by_key(|index| hasher.hash_one((round, index)));
    order
}

/// Prints the timings. Each median is also shown as a multiple of the first row's median.
pub(crate) fn print_table<'a>(rows: impl IntoIterator<Item = (&'a str, &'a Timings)>) {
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

pub(crate) fn peak_megabytes(env: &TestEnv, command: &Command, input: &str) -> f64 {
    let mut timed = env.program(find_program("time"));
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
    let kibibytes: f64 =
        CommandOutput::capture(&mut timed, input).stderr.lines().last().unwrap().parse().unwrap();
    kibibytes * 1024.0 / 1e6
}
