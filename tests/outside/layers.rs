//! The layers that `docs/architecture.md` states.

use std::fs;

use walkdir::WalkDir;

use crate::world::repository;

/// The modules in each row of that page's second table, from the top.
fn layers() -> Vec<Vec<String>> {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let rows = page.split("| Folder | Job |").nth(1).unwrap().lines().skip(2);
    let cells = rows.map_while(|row| row.split('|').nth(1));
    cells.map(|cell| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect()).collect()
}

#[test]
fn imports_run_one_way_and_only_the_engine_names_wasmtime() {
    let (layers, source) = (layers(), repository("host/src"));
    let files = WalkDir::new(&source).into_iter().map(|entry| entry.unwrap().into_path());
    for file in files.filter(|file| file.extension().is_some_and(|end| end == "rs")) {
        let top = file.strip_prefix(&source).unwrap().with_extension("");
        let module = top.iter().next().unwrap().to_str().unwrap().to_owned();
        if ["lib", "main", "testing"].contains(&module.as_str()) || file.ends_with("tests.rs") {
            continue;
        }
        let depth = layers.iter().position(|layer| layer.contains(&module));
        let above = &layers[..depth.unwrap_or_else(|| panic!("`{module}` is in no layer"))];
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("mod tests {").next().unwrap();
        let upward = above.iter().flatten().find(|name| code.contains(&format!("crate::{name}")));
        assert_eq!(upward, None, "{}", file.display());
        assert!(module == "engine" || !code.contains("wasmtime"), "{}", file.display());
    }
}
