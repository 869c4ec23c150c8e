//! Lists the files of the SDKs, which `fusebox policy new` writes out.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use walkdir::{DirEntry, WalkDir};

const DIRECTORY: &str = "embedded/sdk/";

fn main() -> Result<(), Box<dyn Error>> {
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
    let output = PathBuf::from(env::var("OUT_DIR")?).join("sdk.rs");
    Ok(fs::write(output, format!("&[{rows}]"))?)
}

fn is_source(entry: &DirEntry) -> bool {
    entry.file_name() != "__pycache__" && !entry.file_name().as_encoded_bytes().starts_with(b".")
}
