//! Measures Fusebox beside its peers, interleaved in one run. Start it with `tests/benches/run`.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a benchmark fails by panicking"
)]
#![allow(clippy::cast_precision_loss, reason = "its counts are small")]

#[path = "../outside/daemon.rs"]
mod daemon;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../outside/fleet/postgres.rs"]
mod postgres;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../outside/fleet/server.rs"]
mod server;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../outside/world.rs"]
mod world;

mod fleet;
mod hook;
mod in_process;
mod measure;
mod replay;
mod rules;

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let sections: [(&str, fn()); 6] = [
        ("hook", hook::beside_peers),
        ("long-session", hook::late_in_a_session),
        ("disk", hook::in_a_large_tree),
        ("in-process", in_process::measure),
        ("replay", replay::measure),
        ("server", fleet::measure),
    ];
    for (name, measure) in sections {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n== {name}");
            measure();
        }
    }
}
