"""Splits and distributions, read from the stored history."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.core.arrays import Dates, Floats, fill_forward, reorder
from bot.core.formats import Format
from bot.market.bars import Bars
from bot.market.split_ratio import snap_split_ratio

SMALLEST_DISTRIBUTION = 1e-4  # as a share of the previous close; a smaller step is taken for the rounding of prices
SMALLEST_SPLIT = 1e-3  # a close that has been revised by less than this share was only rounded differently
CLOSES_KEPT = 9  # bars of each symbol in a snapshot. Their median shows a split, even if up to four were corrected
YIELDS_KEPT = 10  # trading days in a snapshot, and so how late a vendor may add or withdraw a distribution
LOOKBACK_DAYS = 260  # trading days, about a year: how far back to look for a halted symbol's last closes
_NOISE_DAYS = 60  # trading days over which the rounding noise in the adjustment factor is measured
_FEWEST_FALLS = 4  # falls of the factor in those days that show noise; fewer may be the vendor's corrections
SNAPSHOT_FORMAT = Format("A price snapshot")


def distribution_yields(bars: Bars) -> Floats:
    """Each day's dividend or spin-off, as a share of the previous close."""
    factor = fill_forward(bars.adj_close / bars.close)  # the adjustment factor steps up on each ex-date
    yields = np.zeros_like(factor)
    yields[1:] = 1 - factor[:-1] / factor[1:]
    return np.where(yields >= np.maximum(SMALLEST_DISTRIBUTION, _rounding_noise(yields)), yields, 0.0)


def _rounding_noise(yields: Floats) -> Floats:
    """How large a step coarse prices, such as whole cents, can make by themselves.

    A true factor never falls, so frequent falls in the recent past measure the noise.
    """
    bound = np.zeros_like(yields)
    falls = yields < -SMALLEST_DISTRIBUTION / 10
    noisy = falls.sum(axis=0) >= _FEWEST_FALLS
    totals = np.stack([falls[:, noisy], np.where(falls[:, noisy], -yields[:, noisy], 0)]).cumsum(axis=1)
    totals[:, _NOISE_DAYS:] -= totals[:, :-_NOISE_DAYS].copy()
    count, size = totals
    # The difference of two roundings is at most three times its mean size; five leaves room for chance.
    bound[:, noisy] = np.where(count >= _FEWEST_FALLS, 5 * size / np.maximum(count, 1), 0)
    return bound


@dataclass(frozen=True)
class PriceSnapshot:
    """The last closes and distributions of each symbol, as the vendor gave them on one evening.

    A vendor rewrites old closes after a split, and old adjusted closes after a dividend. Comparing the snapshot with
    a later history shows both. Arrays are (day, symbol).
    """

    symbols: tuple[str, ...]
    close_dates: Dates  # each symbol's last few bars
    closes: Floats
    yield_dates: Dates
    yields: Floats

    @classmethod
    def of(cls, bars: Bars) -> "PriceSnapshot":
        recent = bars.rows(-LOOKBACK_DAYS, None)
        rows = np.argsort(~np.isnan(recent.close), axis=0, kind="stable")[-CLOSES_KEPT:]
        closes = np.take_along_axis(recent.close, rows, axis=0)
        yields = distribution_yields(recent)[-YIELDS_KEPT:]
        return cls(bars.symbols, recent.dates[rows], closes, recent.dates[-YIELDS_KEPT:], yields)

    def splits_since(self, bars: Bars) -> Floats:
        """New shares per old for each of `bars.symbols`. A split moves every close; a corrected bar moves one."""
        rows = bars.dates.searchsorted(self.close_dates).clip(max=len(bars.dates) - 1)
        now = np.take_along_axis(reorder(bars.close, bars.symbols, self.symbols, axis=1), rows, axis=0)
        ratios = np.where(bars.dates[rows] == self.close_dates, self.closes / now, np.nan)
        splits = np.ones(len(self.symbols))
        for column in np.flatnonzero((np.abs(ratios - 1) > SMALLEST_SPLIT).any(axis=0)):
            median = float(np.nanquantile(ratios[:, column], 0.5, method="nearest"))
            splits[column] = snap_split_ratio(median, SMALLEST_SPLIT)
        return reorder(splits, self.symbols, bars.symbols, fill=1)

    def late_yields(self, bars: Bars) -> dict[int, Floats]:
        """The distributions that the vendor has since added or withdrawn, on the days that the snapshot covers.

        By row of `bars`, the (symbol,) change in that day's yield. Days without a change are left out.
        """
        first = max(int(bars.dates.searchsorted(self.yield_dates[0])) - LOOKBACK_DAYS, 0)
        now = distribution_yields(bars.rows(first, None))
        late = {}
        for day, then in zip(self.yield_dates, reorder(self.yields, self.symbols, bars.symbols, axis=1), strict=True):
            row = bars.row(day.item())
            change = np.nan_to_num(now[row - first] - then) if row >= 0 else np.zeros(1)
            if (changed := np.abs(change) >= SMALLEST_DISTRIBUTION).any():
                late[row] = change * changed
        return late

    def extended(self, other: "PriceSnapshot") -> "PriceSnapshot":
        """With the symbols that only `other` has, from the same evening."""
        new = [index for index, symbol in enumerate(other.symbols) if symbol not in self.symbols]

        def joined(own: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
            padded = np.pad(others[:, new], [(max(len(own) - len(others), 0), 0), (0, 0)], mode="edge")
            return np.hstack([own, padded[-len(own) :]])

        symbols = (*self.symbols, *(other.symbols[index] for index in new))
        dates, closes = joined(self.close_dates, other.close_dates), joined(self.closes, other.closes)
        return PriceSnapshot(symbols, dates, closes, self.yield_dates, joined(self.yields, other.yields))

    def to_bytes(self) -> bytes:
        return SNAPSHOT_FORMAT.to_bytes(vars(self))

    @classmethod
    def from_bytes(cls, content: bytes) -> "PriceSnapshot":
        stored = SNAPSHOT_FORMAT.from_bytes(content)
        arrays = (stored[name] for name in ("close_dates", "closes", "yield_dates", "yields"))
        return cls(tuple(stored["symbols"].tolist()), *arrays)
