//! Compares `fusebox replay` with `jq`, and measures it on ten times the input.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use walkdir::WalkDir;

use crate::measure::{Timings, peak_megabytes, print_table};
use crate::services::find_program;
use crate::test_env::{TestEnv, repo_path};

pub(crate) fn measure() {
    let corpus = std::env::var_os("FUSEBOX_CORPUS")
        .map_or(repo_path("tests/fixtures/transcripts"), PathBuf::from);
    let entries = WalkDir::new(&corpus).into_iter().map(Result::unwrap);
    let files: Vec<_> = entries
        .filter(|entry| entry.path().extension().is_some_and(|end| end == "json" || end == "jsonl"))
        .map(walkdir::DirEntry::into_path)
        .collect();
    let env = TestEnv::new();
    for file in &files {
        let (name, content) = (file.strip_prefix(&corpus).unwrap(), fs::read(file).unwrap());
        (0..10).for_each(|copy| env.write(format!("{copy}/{}", name.display()), &content));
    }
    let replay = |dir| env.command(&["replay", "--json", dir]);
    let sessions = Timings::default().run(&mut replay("0"), "").lines().count();

    let [mut jq, mut single, mut tenfold] = <[Timings; 3]>::default();
    for _ in 0..3 {
        jq.run(
            env.program(find_program("jq")).args(["-c", "."]).args(&files).stdout(Stdio::null()),
            "",
        );
        single.run(&mut replay("0"), "");
        assert_eq!(tenfold.run(&mut replay("."), "").lines().count(), 10 * sessions);
    }
    let bytes: u64 = files.iter().map(|file| file.metadata().unwrap().len()).sum();
    println!("{sessions} sessions, {:.0} MB", bytes as f64 / 1e6);
    print_table([("jq -c .", &jq), ("fusebox replay", &single)]);
    print_table([("fusebox replay", &single), ("on ten times the input", &tenfold)]);
    let [one, ten] = ["0", "."].map(|dir| peak_megabytes(&env, &replay(dir), ""));
    println!("peak MB: {one:.0}, and {ten:.0} on ten times the input");
}
