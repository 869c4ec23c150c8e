//! Computes the cost of tokens from the user's prices or from a dated table.

mod names;
mod price;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::Offset;
use names::canonical;
pub(crate) use price::Price;

use crate::event::Usage;

const REGIONAL_FACTOR: f64 = 1.1;
/// The estimate for a model whose price in fast mode is unknown. It is the most common factor.
const USUAL_FAST_FACTOR: f64 = 2.0;

/// The prices of all models. The user's prices override the built-in table.
#[derive(Clone, Debug, Default)]
pub struct Prices {
    overrides: BTreeMap<String, Price>,
}

impl Prices {
    pub(crate) fn new(overrides: BTreeMap<String, Price>) -> Self {
        let overrides = overrides.into_iter().map(|(model, price)| (canonical(&model), price));
        Self { overrides: overrides.collect() }
    }

    /// Adds the cost and the context window of one request, unless they were reported.
    pub(crate) fn add_cost(&self, usage: &mut Usage, time: Option<Timestamp>) {
        self.add_cost_at_size(usage, usage.tokens.context(), time);
    }

    /// Adds the total cost of many requests, none of which is known to have been large.
    pub(crate) fn add_total_cost(&self, usage: &mut Usage, time: Option<Timestamp>) {
        self.add_cost_at_size(usage, 0, time);
    }

    fn add_cost_at_size(&self, usage: &mut Usage, context: u64, time: Option<Timestamp>) {
        let Some(model) = usage.model.as_deref().map(canonical) else { return };
        // Without a time, use the table's date. Reading a clock would make replays differ.
        let day = time.map(|time| Offset::UTC.to_datetime(time).date().to_string());
        let find = |model: &str| {
            let listed = || table::price(model, day.as_deref().unwrap_or(table::day()), context);
            self.overrides.get(model).copied().or_else(listed)
        };
        let exact = find(&model);
        // A relative's context window is not used, because a wrong one would cause false alarms.
        usage.context_window = usage.context_window.or(exact.and_then(|own| own.context_window));
        if usage.cost_usd.is_none()
            && let Some(price) = exact.or_else(|| find(table::latest_relative(&model)?))
        {
            let speed = if usage.fast { table::fast_factor(&model) } else { Some(1.0) };
            let region = if usage.regional { REGIONAL_FACTOR } else { 1.0 };
            usage.cost_usd = Some(price.cost(usage) * speed.unwrap_or(USUAL_FAST_FACTOR) * region);
            usage.cost_is_estimate = exact.is_none() || speed.is_none();
        }
    }
}
