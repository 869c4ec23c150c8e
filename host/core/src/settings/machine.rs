//! The settings that an organization applies to every project on a machine.

use std::collections::BTreeMap;

use super::error::{ConfigError, KeyError};
use super::file::{self, MachineFile};
use super::layers::Layers;
use super::resolver::{ComponentResolver, SourceContext};
use super::source::Source;
use super::values::Server;

/// Each label adds a row to the ledger for every request.
const MAX_LABELS: usize = 16;

/// The machine's configuration files, merged. The default is to have none.
#[derive(Default)]
pub struct MachineSettings {
    pub(super) layers: Layers,
    pub(super) server: Option<Server>,
    pub(super) labels: BTreeMap<String, String>,
}

impl MachineSettings {
    /// Merges a file over the earlier ones. It cannot change the policies that they require.
    pub fn add(&mut self, source: &Source, resolver: ComponentResolver) -> Result<(), ConfigError> {
        let mut file: MachineFile = file::parse(source)?;
        // A server in a later file would bypass the server or the policies of an earlier one.
        if self.server.is_none() && !self.layers.requires_any() {
            self.server = file.server.take().map(|server| server.relative_to(source.directory()));
        }
        // A later file can come from the environment, so it cannot change a label.
        file.labels.append(&mut self.labels);
        self.labels.append(&mut file.labels);
        if self.labels.len() > MAX_LABELS {
            let message = format!("a machine can have at most {MAX_LABELS} labels");
            return Err(source.locate(KeyError::new(["labels"], &message)));
        }
        let layer = file.take_layer();
        let context = SourceContext { file: source, trust: &file.trust, is_machine: true };
        let added = self.layers.add(layer, &source.path.display().to_string(), context, resolver);
        added.and_then(|()| self.layers.specs()).map(drop).map_err(|error| source.locate(error))
    }
}
