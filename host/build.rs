//! Lists what is built into the binary: the standard components with their digests, so that no
//! hook has to hash them, and the SDKs that `fusebox policy` writes out.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    // Relocating the binary would take an eighth of each hook's time. docs/security.md has the price.
    if env::var("CARGO_CFG_TARGET_OS")? == "linux"
        && env::var("CARGO_CFG_TARGET_ENV")? == "gnu"
        && !env::var("CARGO_CFG_TARGET_FEATURE")
            .is_ok_and(|features| features.contains("crt-static"))
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    table("components", &|name, path| {
        let (name, digest) =
            (name.trim_end_matches(".wasm"), hex::encode(Sha256::digest(fs::read(path)?)));
        Ok(format!("({name:?}, {digest:?}, include_bytes!({}))", located(path)))
    })?;
    table("sdk", &|name, path| Ok(format!("({name:?}, include_str!({}))", located(path))))
}

/// Writes a slice with a row for each file in a folder, made from its name there and its path.
fn table(name: &str, row: &dyn Fn(&str, &str) -> Result<String>) -> Result<()> {
    let folder = format!("embedded/{name}/");
    println!("cargo::rerun-if-changed={folder}");
    let mut rows = String::new();
    let is_source = |entry: &walkdir::DirEntry| {
        entry.file_name() != "__pycache__"
            && !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in WalkDir::new(&folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_source)
    {
        let entry = entry?;
        if let Some(path) = entry.path().to_str().filter(|_| entry.file_type().is_file()) {
            writeln!(rows, "{},", row(path.trim_start_matches(&folder), path)?)?;
        }
    }
    Ok(fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join(format!("{name}.rs")),
        format!("&[{rows}]"),
    )?)
}

fn located(path: &str) -> String {
    format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/{path}")"#)
}
