"""`Forecasts`: the arrays that every model gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bot.core.arrays import Dates, Flags, Floats, reorder

MAX_HORIZON = 10  # trading days
SCORED_HORIZONS = (1, 5, 10)
LEVELS = np.array([0.05, 0.10, 0.25, 0.50, 0.75, 0.90, 0.95])  # the probabilities at which quantiles are forecast
BAND_LOW, BAND_HIGH = 1, 5  # the places in LEVELS of the two edges of the 80% band
BASELINE = "garch"  # the model that other models' quantiles are scored against
ARRAYS = ("expected_return", "p_up", "base_rate", "quantiles")  # the array fields that every `Forecasts` has


@dataclass(frozen=True)
class Forecasts:
    """One model's forecasts, made at the close of each of `dates`.

    Arrays are float32, shaped (day, symbol, horizon), and NaN where the model has no forecast. Returns are log
    returns of the adjusted close.

    As a model gives it, the horizon axis is MAX_HORIZON long, and its index 0 is one day ahead. A copy that is made for
    a strategy may hold only the horizons that the strategy uses, which its `MarketView` then lists.
    """

    dates: Dates
    symbols: tuple[str, ...]
    expected_return: Floats
    p_up: Floats  # the probability that the return is above zero
    base_rate: Floats  # the symbol's usual chance of a rise, from the training days
    quantiles: Floats  # of the return, with a fourth axis for LEVELS
    # For a model that also forecasts "open", "high" or "low": the log return from today's close to that later price.
    columns: Mapping[str, Floats] = field(default_factory=dict)

    @classmethod
    def empty(cls, dates: Dates, symbols: Sequence[str]) -> "Forecasts":
        """All NaN, to be filled in."""
        shape = (len(dates), len(symbols), MAX_HORIZON)
        shapes = (shape, shape, shape, (*shape, len(LEVELS)))
        expected_return, p_up, base_rate, quantiles = (np.full(each, np.nan, np.float32) for each in shapes)
        return cls(dates, tuple(symbols), expected_return, p_up, base_rate, quantiles)

    @classmethod
    def joined(cls, dates: Dates, symbols: Sequence[str], pieces: Iterable["Forecasts"]) -> "Forecasts":
        """One table made of `pieces`, each of which covers some of `symbols` on consecutive `dates`."""
        whole = cls.empty(dates, symbols)
        position = {symbol: index for index, symbol in enumerate(symbols)}
        columns: dict[str, Floats] = {}
        for piece in pieces:
            first = int(dates.searchsorted(piece.dates[0]))
            place = (slice(first, first + len(piece.dates)), [position[symbol] for symbol in piece.symbols])
            for name in ARRAYS:
                getattr(whole, name)[place] = getattr(piece, name)
            for name, values in piece.columns.items():
                if name not in columns:
                    columns[name] = np.full_like(whole.p_up, np.nan)
                columns[name][place] = values
        return replace(whole, columns=columns)

    @property
    def answered(self) -> Flags:
        """(day, symbol, horizon): whether there is an expected return, a chance of a rise or quantiles."""
        return np.isfinite(self.expected_return) | np.isfinite(self.p_up) | np.isfinite(self.quantiles[..., 0])

    def rows(self, start: int | None, stop: int | None) -> "Forecasts":
        """The days in the slice `start:stop`."""
        return self._map_arrays(self.dates[start:stop], self.symbols, lambda values: values[start:stop])

    def select(self, symbols: Sequence[str]) -> "Forecasts":
        """These symbols in this order, with NaN for any that the model does not cover."""
        return self._map_arrays(
            self.dates, tuple(symbols), lambda values: reorder(values, self.symbols, symbols, axis=1)
        )

    def _map_arrays(self, dates: Dates, symbols: tuple[str, ...], change: Callable[[Floats], Floats]) -> "Forecasts":
        changed = {name: change(getattr(self, name)) for name in ARRAYS}
        columns = {name: change(values) for name, values in self.columns.items()}
        return Forecasts(dates, symbols, **changed, columns=columns)
