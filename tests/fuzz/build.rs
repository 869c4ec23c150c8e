//! Generates the table of programs, as the core crate's build script does.

#[path = "../../host/core/build/programs/mod.rs"]
mod programs;

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let table = programs::generate(Path::new("../../host/core/programs"))?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("programs.rs"), table)?)
}
