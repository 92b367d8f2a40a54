"""What a model says, as arrays."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bot.core.arrays import Dates, Flags, Floats, reorder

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
    columns: Mapping[str, Floats] = field(default_factory=dict)  # a later open, high or low, as a return from the close

    @classmethod
    def empty(cls, dates: Dates, symbols: Sequence[str]) -> "Forecasts":
        shape = (len(dates), len(symbols), MAX_HORIZON)
        shapes = (shape, shape, shape, (*shape, len(LEVELS)))
        expected_return, p_up, base_rate, quantiles = (np.full(each, np.nan, np.float32) for each in shapes)
        return cls(dates, tuple(symbols), expected_return, p_up, base_rate, quantiles)

    @classmethod
    def joined(cls, dates: Dates, symbols: Sequence[str], pieces: Iterable["Forecasts"]) -> "Forecasts":
        """Pieces, each of some symbols on a run of days, laid into one table."""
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
        """Where the model says anything."""
        return np.isfinite(self.expected_return) | np.isfinite(self.p_up) | np.isfinite(self.quantiles[..., 0])

    def rows(self, start: int | None, stop: int | None) -> "Forecasts":
        return self._each(self.dates[start:stop], self.symbols, lambda values: values[start:stop])

    def select(self, symbols: Sequence[str]) -> "Forecasts":
        return self._each(self.dates, tuple(symbols), lambda values: reorder(values, self.symbols, symbols, axis=1))

    def _each(self, dates: Dates, symbols: tuple[str, ...], change: Callable[[Floats], Floats]) -> "Forecasts":
        changed = {name: change(getattr(self, name)) for name in ARRAYS}
        columns = {name: change(values) for name, values in self.columns.items()}
        return Forecasts(dates, symbols, **changed, columns=columns)
