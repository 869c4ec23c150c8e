//! Lists the files of the SDKs, which `fusebox policy new` writes out.

use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

const DIRECTORY: &str = "embedded/sdk/";

pub(crate) fn write_table(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={DIRECTORY}");
    let mut rows = String::new();
    let walk = WalkDir::new(DIRECTORY).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(is_source) {
        let entry = entry?;
        if let Some(path) = entry.path().to_str().filter(|_| entry.file_type().is_file()) {
            let text = format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{path}"))"#);
            writeln!(rows, r#"("{}", {text}),"#, path.trim_start_matches(DIRECTORY))?;
        }
    }
    Ok(fs::write(out_dir.join("sdk.rs"), format!("&[{rows}]"))?)
}

fn is_source(entry: &DirEntry) -> bool {
    entry.file_name() != "__pycache__" && !entry.file_name().as_encoded_bytes().starts_with(b".")
}
