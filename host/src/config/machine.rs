//! What an organisation sets for every project on a machine.

use std::env;
use std::path::PathBuf;

use super::file::{self, MachineFile};
use super::layers::Layers;
use super::supply::{Asker, Supplier};
use super::{ConfigError, Server, Source};

const PATH: &str = "/etc/fusebox/fusebox.toml";
/// Names a second such file. It comes on top of the first, so it is no way around that.
const VARIABLE: &str = "FUSEBOX_MACHINE_CONFIG";

#[derive(Default)]
pub(super) struct Machine {
    pub(super) layers: Layers,
    pub(super) server: Option<Server>,
}

impl Machine {
    pub(super) fn read(supplier: Supplier) -> Result<Self, ConfigError> {
        let mut machine = Self::default();
        let usual = Some(PathBuf::from(PATH)).filter(|path| path.symlink_metadata().is_ok());
        for path in usual
            .into_iter()
            .chain(env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from))
        {
            let source = Source::read(&path)?;
            let mut file: MachineFile = file::parse(&source)?;
            if !machine.has_a_say() {
                machine.server = file.server.take().map(|server| server.seen_from(&path));
            }
            let layer = file.take_layer();
            let asker = Asker { path: &path, trust: &file.trust, is_machine: true };
            let laid = machine.layers.lay(layer, &path.display().to_string(), asker, supplier);
            laid.and_then(|()| machine.layers.specs()).map_err(|mistake| mistake.place(&source))?;
        }
        Ok(machine)
    }

    /// Whether a server that a later file names would get around the organisation.
    fn has_a_say(&self) -> bool {
        self.server.is_some() || self.layers.requires_any()
    }
}
