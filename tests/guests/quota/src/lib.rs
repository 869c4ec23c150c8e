//! Allows each user one call a day on `main`, while the team has spent less than five dollars.

use fusebox_sdk::ledger::{self, Scope};
use fusebox_sdk::{Action, Capability, Event, Finding, Kind, Policy, Rule};

const QUOTA: Rule = Rule::new("quota", "The quota is used up.");

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Quota {}

impl Policy for Quota {
    type State = ();
    const RULES: &[Rule] = &[QUOTA];
    const EVENTS: &[Kind] = &[Kind::ToolCall];
    const CAPABILITIES: &[Capability] = &[Capability::Ledger];

    fn evaluate(&self, (): &mut (), event: &Event) -> Vec<Finding> {
        if event.context().branch.as_deref() != Some("main") {
            ledger::reset(&Scope::User, "calls");
            return Vec::new();
        }
        let since = event.time().unwrap_or(0).saturating_sub(ledger::DAY);
        ledger::add(&Scope::User, "calls", 1);
        let is_used = ledger::total(&Scope::User, "calls", since) > 1
            || ledger::spent(&Scope::Label("team".into()), since).usd >= 5.0;
        Vec::from_iter(is_used.then(|| QUOTA.finding(Action::Deny, "used up", "Wait.")))
    }
}

fusebox_sdk::export_policy!(Quota);
