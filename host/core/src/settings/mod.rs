//! Reads `fusebox.toml`, and layers it over a preset, the machine's settings and its bundles.

pub mod builtin;
mod bundle;
mod error;
mod file;
mod layers;
mod machine;
mod manifest;
mod organization;
mod rego;
mod resolved;
mod resolver;
mod retention;
mod source;
mod values;

pub use bundle::{Bundle, BundledPolicy, Contents};
pub use error::{ConfigError, ConfigErrorKind};
pub use file::parse_trust;
pub use machine::{ChannelVersion, MachineSettings, parse_organization};
pub use manifest::BundleManifest;
pub use organization::{Channel, Collection, Controls, Organization, Period};
pub use resolved::Settings;
pub use resolver::{ComponentResolver, SourceContext, SourceRequest, read_component, resolve_file};
pub use retention::Retention;
pub use source::{FILE_NAME, Preset, Source};
pub use values::{HaltEnds, LimitedKey, Server, Trust};
