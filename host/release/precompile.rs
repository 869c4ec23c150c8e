//! Compiles the standard policies for a packaged build. `build.sh` runs this.

use std::path::Path;
use std::{env, fs};

use anyhow::bail;
use fusebox_core::engine::precompile_for_package;
use fusebox_core::settings::builtin;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [target, directory] = arguments.as_slice() else {
        bail!("usage: precompile TARGET DIRECTORY");
    };
    fs::create_dir_all(directory)?;
    for wasm in builtin::common_components() {
        let path = Path::new(directory).join(&wasm.digest).with_extension("zst");
        fs::write(path, precompile_for_package(&wasm, target)?)?;
    }
    Ok(())
}
