//! The settings that an organization applies to every project on a machine.

use super::error::ConfigError;
use super::file::{self, MachineFile};
use super::layers::Layers;
use super::resolver::{ComponentResolver, SourceContext};
use super::source::Source;
use super::values::Server;

/// The machine's configuration files, merged. The default is to have none.
#[derive(Default)]
pub struct MachineSettings {
    pub(super) layers: Layers,
    pub(super) server: Option<Server>,
}

impl MachineSettings {
    /// Merges a file over the earlier ones. It cannot change the policies that they require.
    pub fn add(&mut self, source: &Source, resolver: ComponentResolver) -> Result<(), ConfigError> {
        let mut file: MachineFile = file::parse(source)?;
        // A server in a later file would bypass the server or the policies of an earlier one.
        if self.server.is_none() && !self.layers.requires_any() {
            self.server = file.server.take().map(|server| server.relative_to(source.directory()));
        }
        let layer = file.take_layer();
        let context = SourceContext { file: source, trust: &file.trust, is_machine: true };
        let added = self.layers.add(layer, &source.path.display().to_string(), context, resolver);
        added.and_then(|()| self.layers.specs()).map(drop).map_err(|error| source.locate(error))
    }
}
