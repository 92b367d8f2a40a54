"""Helpers for making variants of a configured model, which both evaluation and tuning do."""

from bot.core.config import Config
from bot.core.names import canonical_symbol

INDICATORS = ("macd", "ema_20", "ema_50")


def with_indicators(inputs: list[str]) -> list[str]:
    """A model's `inputs` setting, followed by those of INDICATORS that it lacks."""
    return list(dict.fromkeys([*inputs, *INDICATORS]))


def symbols_with_own_settings(config: Config, model: str) -> set[str]:
    """The symbols that have a `[models.MODEL.per_symbol.SYMBOL]` table."""
    tables = config.models.get(model, {}).get("per_symbol", ())
    return {canonical_symbol(symbol) for symbol in tables}
