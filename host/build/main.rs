//! Embeds the SDKs, and orders the functions of a release build.

mod function_order;
mod sdk;

use std::env;
use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    sdk::write_table(&out_dir)?;
    function_order::pass_to_linker(&out_dir)
}
