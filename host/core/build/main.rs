//! Generates the tables that are compiled into the library.

mod components;
mod precompiled;
mod programs;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let output = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(output.join("components.rs"), components::generate()?)?;
    fs::write(output.join("precompiled.rs"), precompiled::generate()?)?;
    Ok(fs::write(output.join("programs.rs"), programs::generate(Path::new("programs"))?)?)
}
