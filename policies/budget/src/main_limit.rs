//! A limit that applies even if the user has not chosen one.

use fusebox_sdk::Limit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// It is written and documented as a plain [`Limit`].
#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(from = "Limit", into = "Limit")]
#[schemars(inline, description = "")]
pub(crate) struct MainLimit {
    pub(crate) limit: Limit,
    /// Whether the limit comes from the configuration.
    pub(crate) is_set: bool,
}

impl MainLimit {
    pub(crate) fn by_default(threshold: u32) -> Self {
        Self { limit: Limit::at(threshold), is_set: false }
    }
}

impl From<Limit> for MainLimit {
    fn from(limit: Limit) -> Self {
        Self { limit, is_set: true }
    }
}

impl From<MainLimit> for Limit {
    fn from(main: MainLimit) -> Self {
        main.limit
    }
}
