//! Puts the functions that a hook runs next to each other, so that it maps fewer pages.
//!
//! `profile-hooks.sh` writes the list. An outdated entry matches nothing, and only costs speed.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

const FUNCTIONS: &str = include_str!("hook-functions.txt");

pub(crate) fn pass_to_linker(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    if env::var("PROFILE")? != "release" || env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    let mut sections = String::new();
    for name in FUNCTIONS.lines() {
        writeln!(sections, "*(.text.{name} .text.unlikely.{name})")?;
    }
    let script = out_dir.join("order.ld");
    fs::write(
        &script,
        format!("SECTIONS {{ .text.hook : {{\n{sections}}} }} INSERT BEFORE .text;"),
    )?;
    let argument = format!("-Wl,-T,{}", script.display());
    if linker_accepts(&argument, out_dir)? {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// Links an empty program, because some linkers, such as mold, reject such a script.
fn linker_accepts(argument: &str, out_dir: &Path) -> Result<bool, Box<dyn Error>> {
    fs::write(out_dir.join("empty.rs"), "fn main() {}")?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc
        .args(flags.split_terminator('\x1f'))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(["--target", &env::var("TARGET")?, &format!("-Clink-arg={argument}"), "--out-dir"])
        .args([out_dir, &out_dir.join("empty.rs")]);
    Ok(rustc.output()?.status.success())
}
