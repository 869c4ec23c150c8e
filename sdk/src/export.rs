//! Adapts a [`Policy`] to the functions that the component exports.

use std::marker::PhantomData;

use crate::bindings::exports::fusebox::policy::detector as wit;
use crate::event::Source;
use crate::policy::{checked_settings, step};
use crate::{Action, Event, Finding, Policy, Rule};

/// Exports a [`Policy`] from the component. A component contains exactly one policy.
///
/// The policy's name, version and summary come from the crate's `Cargo.toml`.
#[macro_export]
macro_rules! export_policy {
    ($policy:ty) => {
        const _: () = {
            struct ThisPackage;

            impl $crate::__private::Package for ThisPackage {
                type Policy = $policy;
                const NAME: &'static str = env!("CARGO_PKG_NAME");
                const VERSION: &'static str = env!("CARGO_PKG_VERSION");
                const SUMMARY: &'static str = env!("CARGO_PKG_DESCRIPTION");
            }

            #[allow(dead_code, reason = "native builds export nothing, but still check the policy")]
            type Component = $crate::__private::Exported<ThisPackage>;

            #[cfg(target_arch = "wasm32")]
    $crate::__private::export_component!(Component with_types_in $crate::__private);
        };
    };
}

/// A policy and the metadata of its crate.
pub trait Package {
    /// The policy.
    type Policy: Policy;
    /// The crate's name.
    const NAME: &'static str;
    /// The crate's version.
    const VERSION: &'static str;
    /// The crate's description.
    const SUMMARY: &'static str;
}

/// The exports of a package's component.
pub struct Exported<P>(PhantomData<P>);

impl<P: Package> wit::Guest for Exported<P> {
    fn describe() -> wit::Description {
        log_panics();
        wit::Description {
            name: P::NAME.to_owned(),
            version: P::VERSION.to_owned(),
            summary: P::SUMMARY.to_owned(),
            rules: P::Policy::RULES.iter().map(wit::Rule::from).collect(),
            settings_schema: schemars::schema_for!(P::Policy).to_value().to_string(),
            events: P::Policy::EVENTS.iter().map(|kind| kind.as_str().to_owned()).collect(),
            capabilities: P::Policy::CAPABILITIES
                .iter()
                .map(|need| need.as_str().to_owned())
                .chain(P::Policy::READS.iter().map(|glob| format!("workspace:{glob}")))
                .chain(
                    P::Policy::RULES
                        .iter()
                        .filter(|rule| rule.halts_while_reported)
                        .map(|rule| format!("halt-while-reported:{}", rule.name)),
                )
                .collect(),
        }
    }

    fn validate(settings: String) -> Result<(), wit::SettingsError> {
        log_panics();
        checked_settings::<P::Policy>(&settings)
            .map(drop)
            .map_err(|error| wit::SettingsError { key: error.key, message: error.message })
    }

    fn evaluate(
        settings: String,
        state: Vec<u8>,
        event: &wit::Event,
    ) -> Result<wit::Evaluation, String> {
        log_panics();
        let policy: P::Policy = serde_json::from_str(&settings)
            .map_err(|error| format!("cannot read its settings: {error}"))?;
        let (findings, state) = step(&policy, &state, &Event { source: Source::Host(event) })
            .map_err(|error| format!("cannot read or write its state: {error}"))?;
        Ok(wit::Evaluation {
            findings: findings.into_iter().map(wit::Finding::from).collect(),
            state,
        })
    }
}

/// Logs panic messages. Without this, the host would see only a trap and could not report the
/// cause.
fn log_panics() {
    std::panic::set_hook(Box::new(|panic| crate::log(&panic.to_string())));
}

impl From<&Rule> for wit::Rule {
    fn from(rule: &Rule) -> Self {
        Self {
            name: rule.name.to_owned(),
            summary: rule.summary.to_owned(),
            settings: rule.settings.iter().map(|&key| key.to_owned()).collect(),
        }
    }
}

impl From<Finding> for wit::Finding {
    fn from(finding: Finding) -> Self {
        Self {
            rule: finding.name().to_owned(),
            action: match finding.action {
                Action::Steer => wit::Action::Steer,
                Action::Ask => wit::Action::Ask,
                Action::Deny => wit::Action::Deny,
                Action::Halt => wit::Action::Halt,
            },
            message: finding.message,
            remedy: finding.remedy,
            target: finding.target,
        }
    }
}
