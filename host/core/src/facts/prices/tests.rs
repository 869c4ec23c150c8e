//! Tests for the prices of models.

use super::*;
use crate::event::Tokens;

const SMALL: Tokens = Tokens { input: 1000, cache_read: 10_000, cache_write: 2000, output: 100 };

/// Returns the cost, rounded to a millionth of a dollar, and whether it is an estimate.
fn cost(prices: &Prices, mut usage: Usage, time: &str) -> Option<(f64, bool)> {
    prices.add_cost(&mut usage, time.parse().ok());
    usage.cost_usd.map(|usd| ((usd * 1e6).round() / 1e6, usage.cost_is_estimate))
}

fn small(model: &str) -> Usage {
    Usage::new(Some(model.to_owned()), SMALL)
}

fn listed(usage: Usage) -> Option<(f64, bool)> {
    cost(&Prices::default(), usage, "")
}

#[test]
fn a_model_is_known_under_each_providers_spelling() {
    for (model, usd) in [
        ("claude-sonnet-4-5-20250929", 0.015),
        ("anthropic/claude-sonnet-4.5", 0.015),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.015),
        ("claude-sonnet-4-5@20250929", 0.015),
        ("claude-sonnet-4-5[1m]", 0.015),
        ("us.anthropic.claude-opus-4-6-v1", 0.025),
        ("global.anthropic.claude-opus-5-6", 0.018),
        ("claude-sonnet-5-6", 0.009),
        ("gemini-3.1-pro-preview-customtools", 0.0092),
        ("gemini-2.0-flash-001", listed(small("gemini-2.0-flash")).unwrap().0),
        ("us.openai.gpt-6.3-astra", listed(small("gpt-6.3-astra")).unwrap().0),
    ] {
        assert_eq!(listed(small(model)), Some((usd, false)), "{model}");
    }
}

#[test]
fn a_newer_model_gets_the_latest_price_of_its_family_as_an_estimate() {
    for (newer, latest) in [
        ("claude-opus-9", "claude-opus-5-6"),
        ("us.anthropic.claude-sonnet-9-1-v1:0", "claude-sonnet-5-6"),
        ("gpt-9.1-astra", "gpt-6.3-astra"),
        ("gemini-9-pro-preview", "gemini-3.1-pro-preview"),
        ("gemini-9-flash-lite", "gemini-3.5-flash-lite"),
    ] {
        let (usd, _) = listed(small(latest)).unwrap();
        assert_eq!(listed(small(newer)), Some((usd, true)), "{newer}");
    }
}

#[test]
fn an_unknown_family_or_an_older_model_has_no_price() {
    for model in ["llama-4", "claude-poem-9", "claude-opus-2", "claude-opus", "gpt-3.5"] {
        assert_eq!(listed(small(model)), None, "{model}");
    }
}

#[test]
fn fast_mode_and_a_fixed_region_cost_more() {
    let fast = |model| listed(Usage { fast: true, ..small(model) });
    assert_eq!(fast("claude-opus-5-6"), Some((0.036, false)));
    assert_eq!(fast("claude-opus-4-7"), Some((0.15, false)));
    assert_eq!(fast("claude-sonnet-5-6"), Some((0.009, false)));
    assert_eq!(fast("claude-sonnet-4-5"), Some((0.03, true)));
    assert_eq!(listed(Usage { regional: true, ..small("claude-opus-5-6") }), Some((0.0198, false)));
}

#[test]
fn the_price_follows_the_day_and_the_size_of_the_request() {
    let gemini = |input, time| {
        let usage = Usage::new(Some("gemini-2.5-pro".to_owned()), Tokens::new(input, 0, 0, 0));
        cost(&Prices::default(), usage, time)
    };
    assert_eq!(gemini(200_000, "2026-01-01T00:00:00Z"), Some((0.25, false)));
    assert_eq!(gemini(400_000, "2026-01-01T00:00:00Z"), Some((1.0, false)));
    assert_eq!(gemini(400_000, "2026-12-02T00:00:00Z"), Some((0.3, false)));
}

#[test]
fn a_reported_cost_overrides_the_users_price_which_overrides_the_table() {
    let prices = Prices::new(toml::from_str("\"gpt-5.5\" = { input = 1, output = 10 }").unwrap());
    assert_eq!(cost(&prices, small("openai/gpt-5.5"), ""), Some((0.014, false)));
    assert_eq!(cost(&prices, small("gpt-5.5").with_cost(Some(7.0)), ""), Some((7.0, false)));
}

#[test]
fn every_listed_name_has_an_exact_price() {
    for name in table::names() {
        assert!(table::price(&canonical(name), "9999", u64::MAX).is_some(), "{name}");
    }
}
