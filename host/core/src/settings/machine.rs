//! The settings that an organization applies to every project on a machine.

use std::collections::BTreeMap;

use super::bundle::Bundle;
use super::error::{ConfigError, KeyError};
use super::file::{self, MachineFile};
use super::layers::Layers;
use super::organization::Organization;
use super::resolver::{ComponentResolver, SourceContext};
use super::source::Source;
use super::values::{Server, Trust};

/// Each label adds a row to the ledger for every request.
const MAX_LABELS: usize = 16;

/// The machine's configuration files, merged. The default is to have none.
#[derive(Default)]
pub struct MachineSettings {
    pub(super) layers: Layers,
    pub(super) server: Option<Server>,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) organization: Organization,
    pub(super) channel: Option<ChannelVersion>,
}

/// The bundle that the machine's channel has put in force.
#[derive(Clone, Debug)]
pub struct ChannelVersion {
    /// The bundle's name, version and digest.
    pub title: String,
    /// What the user should know about it, such as a failed refresh.
    pub notices: Vec<String>,
}

/// Returns the organization's tables and the `[trust]` table of a machine's file, without resolving
/// anything that they name.
pub fn parse_organization(source: &Source) -> Result<(Organization, Trust), ConfigError> {
    let MachineFile { channel, mut collection, controls, server, trust, .. } = file::parse(source)?;
    if let Some(collection) = &mut collection {
        collection.token_file = collection.server().relative_to(source.directory()).token_file;
    }
    let organization = Organization { channel, collection, controls };
    if server.is_some() && organization.decides_locally() {
        let message = "a machine with `channel` or `collection` makes its own decisions, so it cannot also have a server make them; remove this table";
        return Err(source.locate(KeyError::new(["server"], message)));
    }
    if !organization.controls().local_approvals
        && organization.collection.is_none()
        && server.is_none()
    {
        let message = "questions would reach no approver; add a `collection` table";
        return Err(source.locate(KeyError::new(["controls", "local_approvals"], message)));
    }
    Ok((organization, trust))
}

impl MachineSettings {
    pub fn set_organization(&mut self, organization: Organization) {
        self.organization = organization;
    }

    /// Merges the bundle of the channel that `source` names. Call this before adding that file.
    pub fn add_channel(
        &mut self,
        source: &Source,
        followed: anyhow::Result<(Bundle, ChannelVersion)>,
    ) -> Result<(), ConfigError> {
        let added = followed.map_err(|error| format!("{error:#}")).and_then(|(bundle, version)| {
            self.channel = Some(version);
            self.layers.add_bundle(bundle)
        });
        added.map_err(|cause| source.locate(KeyError::new([], &cause)))
    }

    /// Merges a file over the earlier ones. It cannot change the policies that they require.
    pub fn add(&mut self, source: &Source, resolver: ComponentResolver) -> Result<(), ConfigError> {
        let mut file: MachineFile = file::parse(source)?;
        // A server in a later file would bypass the server or the policies of an earlier one.
        if self.server.is_none()
            && !self.layers.requires_any()
            && !self.organization.decides_locally()
        {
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
