//! The tables of the machine's configuration with which an organization manages its machines.

use std::path::PathBuf;

use anyhow::ensure;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Deserializer, de};

use super::values::Server;

/// What an organization has set up on a machine. The default is an unmanaged machine.
#[derive(Clone, Debug, Default)]
pub struct Organization {
    pub channel: Option<Channel>,
    pub collection: Option<Collection>,
    pub controls: Option<Controls>,
}

/// The tag in a registry from which the machine gets its bundle.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub reference: String,
    #[serde(default = "Period::minutes::<15>")]
    pub interval: Period,
    /// How long a version stays in force without a successful refresh.
    pub max_age: Option<Period>,
}

/// The server to which the machine uploads its journal.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Collection {
    pub url: String,
    pub token_file: Option<PathBuf>,
    /// Whether prompts, commands and outputs leave the machine. It has no default on purpose.
    pub send_content: bool,
    #[serde(default = "Period::minutes::<1>")]
    pub interval: Period,
}

/// The limits on what the machine's users can do to the guard.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Controls {
    /// Whether `fusebox off` also suspends the required policies.
    pub allow_off: bool,
    pub max_off: Option<Period>,
    pub off_needs_reason: bool,
    /// Whether users can answer the questions of required policies themselves.
    pub local_approvals: bool,
}

/// A length of time that is written like `30m` or `7d`.
#[derive(Clone, Copy, Debug)]
pub struct Period(pub SignedDuration);

impl Organization {
    pub fn is_empty(&self) -> bool {
        self.channel.is_none() && self.collection.is_none() && self.controls.is_none()
    }

    pub fn controls(&self) -> Controls {
        self.controls.clone().unwrap_or_default()
    }

    /// Returns `true` if the organization relies on this machine to make its own decisions.
    pub(super) fn decides_locally(&self) -> bool {
        self.channel.is_some() || self.collection.is_some()
    }
}

impl Collection {
    pub fn server(&self) -> Server {
        Server { url: self.url.clone(), token_file: self.token_file.clone() }
    }
}

impl Controls {
    pub fn check_off(&self, time: SignedDuration, reason: Option<&str>) -> anyhow::Result<()> {
        if let Some(Period(limit)) = self.max_off {
            ensure!(
                time <= limit,
                "your organization allows at most {limit:#} at a time; pass a shorter time to `--for`"
            );
        }
        ensure!(
            reason.is_some() || !self.off_needs_reason,
            "your organization requires a reason for this; add `--reason TEXT`"
        );
        Ok(())
    }
}

impl Default for Controls {
    fn default() -> Self {
        Self { allow_off: true, max_off: None, off_needs_reason: false, local_approvals: true }
    }
}

impl Period {
    pub const EXPECTED: &str = "expected a duration, such as 30m, 2h or 7d";

    pub fn parse(text: &str) -> Option<Self> {
        let span = text.parse::<Span>().ok().filter(|span| !span.is_negative())?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok().map(Self)
    }

    fn minutes<const COUNT: i64>() -> Self {
        Self(SignedDuration::from_mins(COUNT))
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).ok();
        text.and_then(|text| Self::parse(&text)).ok_or_else(|| de::Error::custom(Self::EXPECTED))
    }
}
