//! Lists the standard policies with their digests, so that no hook has to hash them.

use std::error::Error;
use std::fmt::Write;
use std::fs;

use sha2::{Digest, Sha256};

const DIRECTORY: &str = "embedded/components";

/// Returns the source of a list with the name, the digest and the bytes of each component.
pub(crate) fn generate() -> Result<String, Box<dyn Error>> {
    println!("cargo::rerun-if-changed={DIRECTORY}/");
    let mut names = Vec::new();
    for entry in fs::read_dir(DIRECTORY)? {
        let file_name = entry?.file_name();
        names.extend(file_name.to_string_lossy().strip_suffix(".wasm").map(str::to_owned));
    }
    names.sort();

    let mut rows = String::new();
    for name in names {
        let path = format!("{DIRECTORY}/{name}.wasm");
        let digest = hex::encode(Sha256::digest(fs::read(&path)?));
        let bytes = format!(r#"include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/{path}"))"#);
        writeln!(rows, r#"("{name}", "{digest}", {bytes}),"#)?;
    }
    Ok(format!("&[{rows}]"))
}
