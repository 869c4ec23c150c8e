//! Lists the standard components with their digests, so that no hook has to hash them.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use sha2::{Digest, Sha256};

const FOLDER: &str = "embedded/components";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let mut paths = fs::read_dir(FOLDER)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>, std::io::Error>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wasm"));
    paths.sort();

    let mut table = String::new();
    for path in paths {
        let name = path.file_stem().unwrap_or_default().display();
        let digest = hex::encode(Sha256::digest(fs::read(&path)?));
        let bytes = format!(
            r#"include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/{FOLDER}/{name}.wasm"))"#
        );
        writeln!(table, r#"("{name}", "{digest}", {bytes}),"#)?;
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("components.rs"), format!("&[{table}]"))?;
    Ok(())
}
