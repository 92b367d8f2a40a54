"""paperbot's public names, for strategy and forecaster files."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bot.forecast.forecasts import LEVELS
    from bot.forecast.models.estimator import Fitted
    from bot.forecast.models.forecaster import Forecaster, Prediction
    from bot.market.bars import Bars
    from bot.strategy.day import Day
    from bot.strategy.strategy import Strategy, Weights

__all__ = ["LEVELS", "Bars", "Day", "Fitted", "Forecaster", "Prediction", "Strategy", "Weights"]

# Loaded on first use, so that `paperbot --help` does not pay for NumPy and pydantic.
_HOMES = {
    "Bars": "bot.market.bars",
    "Day": "bot.strategy.day",
    "Fitted": "bot.forecast.models.estimator",
    "Forecaster": "bot.forecast.models.forecaster",
    "LEVELS": "bot.forecast.forecasts",
    "Prediction": "bot.forecast.models.forecaster",
    "Strategy": "bot.strategy.strategy",
    "Weights": "bot.strategy.strategy",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bot' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
