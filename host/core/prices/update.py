"""Writes prices.tsv from the figures in the `genai-prices` package (MIT, by Pydantic).

Usage: pip install genai-prices && python host/core/prices/update.py
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from genai_prices.data import providers

FAMILIES = {
    "anthropic": r"claude-(?!2|v1)",
    "openai": r"gpt-(4o|4\.1|[5-9])|o[1-9]|codex",
    "google": r"gemini-[2-9]",
    "deepseek": r"deepseek",
}
NOT_FOR_CODING = r"audio|image|live|realtime|search|transcribe|tts|healthcare|law|embed|:|-20\d\d-"
RATES = ["input", "cache_read", "cache_write", "cache_write_1h", "output"]


def canonical(name: str) -> str:
    """Normalises a model name as src/facts/prices.rs does, for the names that this package uses."""
    name = name.lower().rsplit("/", 1)[-1].split("@")[0].replace(".", "-")
    return re.sub(r"(-latest|-20\d\d(-?\d\d){0,2}|-)$", "", name)


def aliases(clause: Any) -> Iterator[str]:
    for inner in getattr(clause, "or_", []):
        yield from aliases(inner)
    for kind in ("equals", "starts_with", "contains"):
        if hasattr(clause, kind):
            yield getattr(clause, kind)


def periods(model: Any) -> Iterator[tuple[str, Any]]:
    """Yields each set of prices with its start date. Prices that depend on the time of day are skipped."""
    for period in model.prices if isinstance(model.prices, list) else []:
        if period.constraint is None or hasattr(period.constraint, "start_date"):
            yield str(getattr(period.constraint, "start_date", "")), period.prices
    if not isinstance(model.prices, list):
        yield "", model.prices


def rate_at(rate: Any, context: int) -> str:
    tiers = [tier.price for tier in getattr(rate, "tiers", []) if tier.start <= context]
    price = tiers[-1] if tiers else getattr(rate, "base", rate)
    return "" if price is None else f"{float(price):g}"


def rows(model: Any) -> Iterator[list[str]]:
    names = ",".join(sorted({canonical(name) for name in [model.id, *aliases(model.match)]}))
    for since, prices in periods(model):
        rates = [getattr(prices, f"{name}_mtok", None) for name in RATES]
        if rates[0] is None or rates[-1] is None:
            continue
        for above in sorted({0} | {tier.start for rate in rates for tier in getattr(rate, "tiers", [])}):
            figures = [rate_at(rate, above) for rate in rates]
            yield [names, since, str(above), *figures, str(model.context_window or "")]


def main() -> None:
    today = datetime.now(UTC).date()
    lines = [
        f"# US dollars per million tokens on {today}, from genai-prices {version('genai-prices')} (MIT).",
        "\t".join(["# names", "since", "above", *RATES, "window"]),
    ]
    for provider in providers:
        for model in provider.models if provider.id in FAMILIES else []:
            if re.match(FAMILIES[provider.id], model.id) and not re.search(NOT_FOR_CODING, model.id):
                lines += ["\t".join(row) for row in rows(model)]
    Path(__file__).with_name("prices.tsv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
