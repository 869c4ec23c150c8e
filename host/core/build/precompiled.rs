//! Lists the native code that a packaged build includes for the standard policies.

use std::error::Error;
use std::fmt::Write;
use std::{env, fs};

/// This names a directory that the `precompile` example has filled.
const VARIABLE: &str = "FUSEBOX_PRECOMPILED";

/// Returns a table of digests and compressed code, which is empty in an ordinary build.
pub(crate) fn generate() -> Result<String, Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={VARIABLE}");
    let mut rows = Vec::new();
    if let Some(directory) = env::var_os(VARIABLE) {
        println!("cargo::rerun-if-changed={}", directory.display());
        for entry in fs::read_dir(directory)? {
            rows.push(entry?.path().canonicalize()?);
        }
    }
    rows.sort();
    let mut table = String::new();
    for path in rows {
        let digest = path.file_stem().unwrap_or_default().display();
        writeln!(table, r##"("{digest}", include_bytes!(r#"{}"#)),"##, path.display())?;
    }
    Ok(format!("&[{table}]"))
}
