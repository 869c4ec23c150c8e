//! Computes the cost of tokens from the user's prices or from a dated table.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use crate::event::Usage;

/// The rows are sorted by model, first day and request size. `prices/update.py` writes the table.
const TABLE: &str = include_str!("../../prices/prices.tsv");

/// Prices in US dollars per million tokens. Cached tokens cost the same as input by default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Price {
    input: Rate,
    output: Rate,
    cache_read: Option<Rate>,
    cache_write: Option<Rate>,
    cache_write_1h: Option<Rate>,
    context_window: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
struct Rate(f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        (rate.is_finite() && rate >= 0.0)
            .then_some(Self(rate))
            .ok_or("expected a price in US dollars per million tokens that is zero or more")
    }
}

impl Price {
    #[expect(clippy::cast_precision_loss, reason = "token counts fit in 53 bits")]
    fn cost(&self, usage: &Usage) -> f64 {
        let tokens = usage.tokens;
        let cache_write = self.cache_write.unwrap_or(self.input);
        let long_lived = usage.cache_write_1h.min(tokens.cache_write);
        let items = [
            (tokens.input, self.input),
            (tokens.cache_read, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write - long_lived, cache_write),
            (long_lived, self.cache_write_1h.unwrap_or(cache_write)),
            (tokens.output, self.output),
        ];
        items.iter().map(|&(count, Rate(rate))| count as f64 * rate).sum::<f64>() / 1e6
    }
}

/// The prices of all models. The user's prices override the built-in table.
#[derive(Clone, Debug, Default)]
pub struct Prices {
    overrides: BTreeMap<String, Price>,
}

impl Prices {
    pub(crate) fn new(overrides: BTreeMap<String, Price>) -> Self {
        Self {
            overrides: overrides
                .into_iter()
                .map(|(model, price)| (canonical(&model), price))
                .collect(),
        }
    }

    /// Adds the cost and the context window of one request, unless they were reported.
    pub(crate) fn add_cost(&self, usage: &mut Usage, time: Option<Timestamp>) {
        if let Some(price) = self.find(usage, usage.tokens.context(), time) {
            usage.cost_usd = usage.cost_usd.or_else(|| Some(price.cost(usage)));
            usage.context_window = usage.context_window.or(price.context_window);
        }
    }

    /// Returns the total cost of many requests, none of which is known to have been large.
    pub(crate) fn total_cost(&self, usage: &Usage, time: Option<Timestamp>) -> Option<f64> {
        Some(self.find(usage, 0, time)?.cost(usage))
    }

    fn find(&self, usage: &Usage, context: u64, time: Option<Timestamp>) -> Option<Price> {
        let model = canonical(usage.model.as_deref()?);
        self.overrides.get(&model).copied().or_else(|| {
            // Without a time, use the table's date. Reading a clock would make replays differ.
            let day = time.map(|time| Offset::UTC.to_datetime(time).date().to_string());
            let day = day.as_deref().or(table_day())?;
            TABLE.lines().rev().find_map(|row| parse_row(row, &model, day, context))
        })
    }
}

fn table_day() -> Option<&'static str> {
    TABLE.split([' ', ',']).find(|word| word.starts_with("20"))
}

fn parse_row(row: &str, model: &str, day: &str, context: u64) -> Option<Price> {
    let mut cells = row.split('\t');
    cells.next()?.split(',').find(|&name| name == model)?;
    let (since, above) = (cells.next()?, cells.next()?.parse::<u64>().ok()?);
    if since > day || (above > 0 && context <= above) {
        return None;
    }
    let mut rate = || cells.next()?.parse().ok().map(Rate);
    let (input, cache_read, cache_write, cache_write_1h, output) =
        (rate()?, rate(), rate(), rate(), rate()?);
    let context_window = cells.next().and_then(|window| window.parse().ok());
    Some(Price { input, output, cache_read, cache_write, cache_write_1h, context_window })
}

/// Returns a model's name without its provider and release date. The rest must match exactly, so a
/// newer model of the same family gets no price instead of a wrong one.
fn canonical(model: &str) -> String {
    let model = model.to_ascii_lowercase();
    let name = model
        .rsplit('/')
        .next()
        .and_then(|name| name.rsplit("anthropic.").next())
        .unwrap_or_default();
    let name = name.split(['@', '[', ':']).next().unwrap_or_default();
    let is_date = |part: &str| {
        matches!(part.len(), 4 | 8) && part.starts_with("20") && part.parse::<u32>().is_ok()
    };
    let parts: Vec<_> =
        name.split(['-', '.']).take_while(|&part| part != "latest" && !is_date(part)).collect();
    parts.join("-")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Tokens;

    fn cost(prices: &Prices, model: &str, tokens: Tokens, time: &str) -> Option<f64> {
        let mut usage = Usage::new(Some(model.to_owned()), tokens);
        prices.add_cost(&mut usage, time.parse().ok());
        usage.cost_usd.map(|usd| (usd * 1e6).round() / 1e6)
    }

    const SMALL: Tokens =
        Tokens { input: 1000, cache_read: 10_000, cache_write: 2000, output: 100 };

    #[test]
    fn a_model_is_known_under_each_providers_spelling() {
        for model in [
            "claude-sonnet-4-5-20250929",
            "anthropic/claude-sonnet-4.5",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "claude-sonnet-4-5@20250929",
            "claude-sonnet-4-5[1m]",
        ] {
            assert_eq!(
                cost(&Prices::default(), model, SMALL, ""),
                Some(0.003 + 0.003 + 0.0075 + 0.0015),
                "{model}"
            );
        }
    }

    #[test]
    fn a_newer_model_of_a_known_family_is_unpriced() {
        assert_eq!(cost(&Prices::default(), "claude-sonnet-4-5-9", SMALL, ""), None);
    }

    #[test]
    fn the_price_follows_the_day_and_the_size_of_the_request() {
        let input = |input| Tokens { input, ..Tokens::default() };
        let gemini = |tokens, time| cost(&Prices::default(), "gemini-2.5-pro", tokens, time);
        assert_eq!(gemini(input(200_000), "2026-01-01T00:00:00Z"), Some(0.25));
        assert_eq!(gemini(input(400_000), "2026-01-01T00:00:00Z"), Some(1.0));
        assert_eq!(gemini(input(400_000), "2026-12-02T00:00:00Z"), Some(0.3));
    }

    #[test]
    fn a_reported_cost_overrides_the_users_price_which_overrides_the_table() {
        let prices =
            Prices::new(toml::from_str("\"gpt-5.5\" = { input = 1, output = 10 }").unwrap());
        assert_eq!(cost(&prices, "openai/gpt-5.5", SMALL, ""), Some(0.014));
        let mut usage =
            Usage { cost_usd: Some(7.0), ..Usage::new(Some("gpt-5.5".to_owned()), SMALL) };
        prices.add_cost(&mut usage, None);
        assert_eq!(usage.cost_usd, Some(7.0));
    }

    #[test]
    fn every_row_can_be_found() {
        for row in TABLE.lines().filter(|row| !row.starts_with('#')) {
            let name = row.split([',', '\t']).next().unwrap();
            assert!(parse_row(row, &canonical(name), "9999", u64::MAX).is_some(), "{row}");
        }
    }
}
