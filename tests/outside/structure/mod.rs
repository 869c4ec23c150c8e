//! Checks that the code has the structure that `docs/architecture.md` describes.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use imports::{Module, dependencies};

use crate::test_env::repo_path;

const CRATES: [(&str, &str); 2] = [("fusebox", "host/src"), ("fusebox-core", "host/core/src")];

/// Returns the row of each module in the table of this crate's layers. The top row is 0.
fn layers(name: &str) -> BTreeMap<String, usize> {
    let page = fs::read_to_string(repo_path("docs/architecture.md")).unwrap();
    let table = page.split(&format!("| Module of `{name}` |")).nth(1).unwrap();
    let cells = table.lines().skip(2).map_while(|row| row.split('|').nth(1));
    let modules = |(row, cell): (usize, &str)| {
        cell.split('`').skip(1).step_by(2).map(|name| (name.to_owned(), row)).collect::<Vec<_>>()
    };
    cells.enumerate().flat_map(modules).collect()
}

#[test]
fn top_level_modules_import_only_from_lower_layers() {
    for (name, source) in CRATES {
        let layers = layers(name);
        let row = |module: &String| {
            *layers.get(module).unwrap_or_else(|| panic!("`{module}` of {name} is in no layer"))
        };
        let mut upward = BTreeSet::new();
        for (from, to) in dependencies(&repo_path(source)) {
            if let (Some(from), Some(to)) = (from.first(), to.first())
                && from != to
                && row(from) >= row(to)
            {
                upward.insert(format!("{from} -> {to}"));
            }
        }
        assert!(upward.is_empty(), "{name}: {upward:#?}");
    }
}

/// Returns the edges that lie on a cycle among the children of a module and the module itself.
fn cycles(dependencies: &BTreeSet<(Module, Module)>) -> BTreeSet<String> {
    let mut edges = BTreeSet::new();
    for (from, to) in dependencies {
        let depth = from.iter().zip(to).take_while(|(a, b)| a == b).count();
        let node = |module: &Module| match module.get(depth) {
            Some(_) => module[..=depth].join("::"),
            None => format!("{}::self", module.join("::")),
        };
        edges.insert((node(from), node(to)));
    }
    let reaches = |start: &String, goal: &String| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(node) = pending.pop() {
            let next = edges.iter().filter(|(from, _)| from == node).map(|(_, to)| to);
            pending.extend(next.filter(|to| seen.insert(*to)));
        }
        seen.contains(goal)
    };
    let on_cycle = edges.iter().filter(|(from, to)| reaches(to, from));
    on_cycle.map(|(from, to)| format!("{from} -> {to}")).collect()
}

#[test]
fn no_modules_import_each_other_at_any_level() {
    let cycles = CRATES.map(|(_, source)| cycles(&dependencies(&repo_path(source))));
    assert!(cycles.iter().all(BTreeSet::is_empty), "{cycles:#?}");
}

#[test]
fn cycle_through_a_re_export_is_detected() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir(source.path().join("a")).unwrap();
    for (file, text) in [
        ("lib.rs", "mod a;"),
        ("a/mod.rs", "mod b; mod c; use b::B;"),
        ("a/b.rs", "pub struct B(super::c::C);"),
        ("a/c.rs", "use crate::a::B; pub struct C(Box<B>);"),
    ] {
        fs::write(source.path().join(file), text).unwrap();
    }
    let found = Vec::from_iter(cycles(&dependencies(source.path())));
    assert_eq!(found, ["a::b -> a::c", "a::c -> a::b"]);
}

#[test]
fn only_the_engine_uses_wasmtime() {
    let engine = repo_path("host/core/src/engine");
    let files = walkdir::WalkDir::new(repo_path("host/core/src")).into_iter().map(Result::unwrap);
    for file in files.filter(|file| file.file_type().is_file()) {
        let uses_wasmtime = fs::read_to_string(file.path()).unwrap().contains("wasmtime::");
        assert!(!uses_wasmtime || file.path().starts_with(&engine), "{}", file.path().display());
    }
}

#[test]
fn core_depends_on_no_command_line_network_or_database_library() {
    let mut tree = Command::new(env!("CARGO"));
    tree.args(["tree", "--offline", "--package", "fusebox-core", "--edges", "normal"]);
    let output = tree.args(["--prefix", "none"]).current_dir(repo_path("")).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let names: BTreeSet<_> = text.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains("wasmtime"), "{}", String::from_utf8_lossy(&output.stderr));
    for banned in
        ["axum", "clap", "hyper", "p256", "postgres", "reqwest", "rusqlite", "tar", "tokio"]
    {
        assert!(!names.contains(banned), "{banned}");
    }
}

#[test]
#[cfg(all(target_os = "linux", target_endian = "little", not(target_feature = "crt-static")))]
fn binary_is_position_independent() {
    use std::io::Read;

    // The ELF header's type is at offset 16. It is 2 for a fixed address and 3 for a relocatable one.
    let mut header = [0; 17];
    fs::File::open(env!("CARGO_BIN_EXE_fusebox")).unwrap().read_exact(&mut header).unwrap();
    assert_eq!((&header[1..4], header[16]), (&b"ELF"[..], 3));
}
