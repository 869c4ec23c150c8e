//! What a machine remembers about its uploads.

use fusebox_core::pipeline::Exception;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct UploadState {
    /// When the server last confirmed an upload.
    pub(crate) contact: Option<Timestamp>,
    /// Why the latest attempt failed.
    pub(crate) problem: Option<String>,
    pub(crate) exceptions: Vec<Exception>,
}
