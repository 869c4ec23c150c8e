//! The price of one model.

use serde::{Deserialize, Serialize};

use crate::event::Usage;

/// Prices in US dollars per million tokens. Cached tokens cost the same as input by default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Price {
    input: Rate,
    output: Rate,
    cache_read: Option<Rate>,
    cache_write: Option<Rate>,
    cache_write_1h: Option<Rate>,
    pub(super) context_window: Option<u64>,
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
    /// Parses the cells of the built-in table that follow a row's conditions.
    pub(super) fn from_cells<'a>(mut cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut rate = || cells.next()?.parse().ok().map(Rate);
        let (input, cache_read, cache_write, cache_write_1h, output) =
            (rate()?, rate(), rate(), rate(), rate()?);
        let context_window = cells.next().and_then(|window| window.parse().ok());
        Some(Self { input, output, cache_read, cache_write, cache_write_1h, context_window })
    }

    /// Returns the cost of a request's tokens in US dollars, without surcharges.
    #[expect(clippy::cast_precision_loss, reason = "token counts fit in 53 bits")]
    pub(super) fn cost(&self, usage: &Usage) -> f64 {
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
