//! The interface that finds the components and bundles that a configuration names.

use std::path::Path;

use anyhow::ensure;

use super::bundle::Contents;
use super::source::Source;
use super::values::Trust;
use crate::engine::Wasm;
use crate::files::read_limited;

const MAX_COMPONENT_BYTES: u64 = 64 << 20;

/// Returns what a request refers to.
pub type ComponentResolver<'a> = &'a mut dyn FnMut(&SourceRequest) -> anyhow::Result<Contents>;

/// One `source`, or one entry of a list of bundles or files.
pub struct SourceRequest<'a> {
    /// The path or the reference, as it is written.
    pub source: &'a str,
    /// Whether it names a text file, instead of a component or a bundle.
    pub is_text: bool,
    pub context: SourceContext<'a>,
}

/// The configuration file in which a source is named.
#[derive(Clone, Copy)]
pub struct SourceContext<'a> {
    pub file: &'a Source,
    pub trust: &'a Trust,
    /// Whether the file is the machine's or the user's, to which the trust of a project does not apply.
    pub is_machine: bool,
}

/// Resolves the paths of components and of text files, which is all that this crate can do by itself.
pub fn resolve_file(request: &SourceRequest) -> anyhow::Result<Contents> {
    let path = request.context.file.directory().join(request.source);
    if request.is_text {
        return Ok(Contents::Text(Source::read(&path)?.text));
    }
    ensure!(
        !request.source.contains("://")
            && path.extension().is_none_or(|extension| extension != "tar"),
        "`fusebox-core` cannot verify bundles or registry artifacts; name a `.wasm` file, or load the configuration with the `fusebox` crate"
    );
    read_component(&path).map(Contents::Component)
}

/// Reads a `.wasm` file of at most 64 MiB.
pub fn read_component(path: &Path) -> anyhow::Result<Wasm> {
    read_limited(path, MAX_COMPONENT_BYTES).map(Wasm::new)
}
