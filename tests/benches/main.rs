//! Compares Fusebox with similar tools in interleaved runs. Start it with `tests/benches/run`.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a benchmark fails by panicking"
)]
#![allow(clippy::cast_precision_loss, reason = "the counts are small")]

#[expect(dead_code, reason = "only the tests use the other helpers")]
#[path = "../outside/server/postgres.rs"]
mod postgres;
#[expect(dead_code, reason = "only the tests use the other helpers")]
#[path = "../outside/server/process.rs"]
mod server_process;
#[expect(dead_code, reason = "only the tests use the other helpers")]
#[path = "../outside/services.rs"]
mod services;
#[expect(dead_code, reason = "only the tests use the other helpers")]
#[path = "../outside/test_env.rs"]
mod test_env;

mod agent;
mod checkpoints;
mod collect;
mod history;
mod hook;
mod in_process;
mod measure;
mod replay;
mod rules;
mod server;

fn main() {
    let selected: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let sections: [(&str, fn()); 11] = [
        ("hook", hook::compare_with_peers),
        ("long-session", hook::measure_long_session),
        ("checkpoints", checkpoints::measure_overhead),
        ("disk", checkpoints::measure_large_tree),
        ("memory", checkpoints::measure_memory),
        ("in-process", in_process::measure),
        ("replay", replay::measure),
        ("server", server::measure),
        ("collect", collect::measure),
        ("history", history::measure_scale),
        ("scroll", history::measure_scrolling),
    ];
    for (name, measure) in sections {
        if selected.is_empty() || selected.iter().any(|word| word == name) {
            println!("\n== {name}");
            measure();
        }
    }
}
