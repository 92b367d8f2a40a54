"""The days and symbols that a model is asked to forecast from."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.series import PriceSeries


class ForecastPoints:
    """A flat list of the (day, symbol) pairs, from day `start` on, that have a bar and `warm_up` bars before it.

    Models compute on arrays with one row for each point. `pick` makes those from (bar, symbol) arrays, and
    `to_forecasts` puts the results back on their days.
    """

    def __init__(self, series: PriceSeries, start: int, warm_up: int) -> None:
        self._bars = series.bars.rows(start, None)
        bar_numbers = (series.present.cumsum(axis=0) - 1)[start:]
        self._is_point = series.present[start:] & (bar_numbers >= warm_up)  # (day, symbol)
        # Both (point,): each point's row and column in a (bar, symbol) array.
        self.bar_numbers = bar_numbers[self._is_point]
        self.symbol_indices = self._is_point.nonzero()[1]

    def pick(self, values: Floats) -> Floats:
        """(bar, symbol, ...) to (point, ...)."""
        picked: Floats = values[self.bar_numbers, self.symbol_indices]
        return picked

    def to_forecasts(self, columns: Mapping[str, Floats] | None = None, **arrays: Floats) -> Forecasts:
        """Arguments are named as the fields of `Forecasts`, and shaped (point, horizon, ...). The rest is NaN."""
        result = Forecasts.empty(self._bars.dates, self._bars.symbols)
        for name, values in arrays.items():
            self._fill(getattr(result, name), values)
        tables = {}
        for name, values in (columns or {}).items():
            tables[name] = np.full_like(result.p_up, np.nan)
            self._fill(tables[name], values)
        return replace(result, columns=tables)

    def _fill(self, table: Floats, values: Floats) -> None:
        horizon = values.shape[1]
        table[self._is_point, :horizon] = values
