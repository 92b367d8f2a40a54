"""What a model says, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bot.core.arrays import Dates, Floats, reorder

MAX_HORIZON = 10
SCORED_HORIZONS = (1, 5, 10)
LEVELS = np.array([0.05, 0.10, 0.25, 0.50, 0.75, 0.90, 0.95])
BASELINE = "garch"
ARRAYS = ("expected_return", "p_up", "base_rate", "quantiles")


@dataclass(frozen=True)
class Forecasts:
    """One model's forecasts, made at the close of each of `dates`.

    Arrays are float32, shaped (day, symbol, horizon - 1), and NaN where the model says nothing.
    Returns are log returns of the adjusted close.
    """

    dates: Dates
    symbols: tuple[str, ...]
    expected_return: Floats
    p_up: Floats
    base_rate: Floats  # the symbol's usual chance of a rise, from the training days
    quantiles: Floats  # with a last axis for LEVELS

    def rows(self, start: int | None, stop: int | None) -> "Forecasts":
        return self._each(self.dates[start:stop], self.symbols, lambda values: values[start:stop])

    def select(self, symbols: Sequence[str]) -> "Forecasts":
        return self._each(self.dates, tuple(symbols), lambda values: reorder(values, self.symbols, symbols, axis=1))

    def _each(self, dates: Dates, symbols: tuple[str, ...], change: Callable[[Floats], Floats]) -> "Forecasts":
        return Forecasts(dates, symbols, *(change(getattr(self, name)) for name in ARRAYS))
