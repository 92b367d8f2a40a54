"""Each symbol's bars with its empty days closed up, and the running measures that inputs are made of."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from math import log

import numpy as np
from numpy.typing import DTypeLike

from bot.core.arrays import Dates, Flags, Floats, fill_forward
from bot.forecast.forecasts import Forecasts
from bot.market.bars import Bars

LEAST_VOLATILITY = 1e-4  # keeps a price that has stood still from dividing by zero
DRIFT_DOUBT_DAYS = 2500  # it takes ten years for a mean return to be half signal


def has_bar(bars: Bars) -> Flags:
    return (bars.adj_close > 0) & (bars.close > 0)


def lagged(values: Floats, days: int) -> Floats:
    """The value `days` rows earlier, or later if negative; NaN where there is none."""
    shifted = np.full_like(values, np.nan)
    kept = max(len(values) - abs(days), 0)
    if days >= 0:
        shifted[days:] = values[:kept]
    else:
        shifted[:kept] = values[-days:]
    return shifted


def decayed_sum(values: Floats, keep: float | Floats) -> Floats:
    """Row t is values[t] + keep * row t-1."""
    sums = values.copy()
    for earlier, row in zip(sums, sums[1:], strict=False):  # noqa: RUF007
        row += keep * earlier
    return sums


def ema(values: Floats, span: float) -> Floats:
    """The recursive EMA, which starts at the first value."""
    rate = 2 / (span + 1)
    return decayed_sum(np.concatenate([values[:1], rate * values[1:]]), 1 - rate)


def recent_mean(values: Floats, span: float) -> Floats:
    """An exponentially weighted mean that passes over NaN and gives the first value no extra weight."""
    known = np.isfinite(values)
    sums = decayed_sum(np.stack([np.where(known, values, 0), known], axis=1), 1 - 2 / (span + 1))
    return sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan)


class Series:
    """Arrays are (bar, symbol): row n holds each symbol's n-th bar, and NaN follows its last.

    Prices take in dividends. Every measure at a row depends on that row and earlier ones alone.
    """

    def __init__(self, bars: Bars, related: Bars) -> None:
        self.bars = bars
        self.related = related
        self.present = has_bar(bars)
        self.counts = self.present.sum(axis=0)
        self._ragged = np.flatnonzero(self.counts < len(self.present))
        self._order = np.argsort(~self.present[:, self._ragged], axis=0, kind="stable")
        self.close = self.closed_up(bars.adj_close)

    def closed_up(self, by_day: Floats, dtype: DTypeLike = float) -> Floats:
        values: Floats = np.broadcast_to(by_day, self.present.shape).astype(dtype)
        if len(self._ragged):
            ragged = np.where(self.present[:, self._ragged], values[:, self._ragged], np.nan)
            values[:, self._ragged] = np.take_along_axis(ragged, self._order, axis=0)
        return values

    def by_day(self, values: Floats) -> Floats:
        """Undoes `closed_up`."""
        spread, present = values.copy(), self.present[:, self._ragged]
        ragged = values[present.cumsum(axis=0) - 1, self._ragged]
        ragged[~present] = np.nan
        spread[:, self._ragged] = ragged
        return spread

    def market(self, values: Floats) -> Floats:
        """Each day's mean over the symbols that have a value."""
        by_day = self.by_day(values)
        known = np.isfinite(by_day)
        return self.closed_up((by_day.sum(axis=1, where=known) / np.maximum(known.sum(axis=1), 1))[:, None])

    def price(self, column: str) -> Floats:
        """A missing open, high or low counts as the close."""
        if column in ("close", "adj_close"):
            return self.close
        ratio = self.closed_up(getattr(self.bars, column)) / self.closed_up(self.bars.close)
        return self.close * np.where(ratio > 0, ratio, 1)

    def other_close(self, symbol: str) -> Floats:
        closes = np.where(has_bar(self.related), self.related.adj_close, np.nan)
        return self.closed_up(fill_forward(closes[:, [self.related.symbols.index(symbol)]]))

    @cached_property
    def volume(self) -> Floats:
        return self.closed_up(np.nan_to_num(self.bars.volume))

    @cached_property
    def returns(self) -> Floats:
        return np.log(self.close / lagged(self.close, 1))

    @cached_property
    def gap(self) -> Floats:
        return np.log(self.price("open") / lagged(self.close, 1))

    @cached_property
    def day_range(self) -> Floats:
        return np.abs(np.log(self.price("high") / self.price("low")))

    @cached_property
    def log_range(self) -> Floats:
        """The log of the day's range, or of its return if that is more. Unknown for a bar with only one price."""
        return np.log(np.where(self.day_range > 0, np.fmax(self.day_range, np.abs(self.returns)), np.nan))

    @cached_property
    def variance(self) -> Floats:
        """One day's variance, from its return, and from its gap and range, which are less noisy."""
        return (self.returns**2 + self.gap**2 + self.day_range**2 / (4 * log(2))) / 2

    def volatility_over(self, span: float) -> Floats:
        return np.maximum(np.sqrt(recent_mean(self.variance, span)), LEAST_VOLATILITY)

    @cached_property
    def volatility(self) -> Floats:
        """The unit in which returns are measured."""
        return self.volatility_over(40)

    @cached_property
    def log_volume(self) -> Floats:
        return np.log(np.where(self.volume > 0, self.volume, np.nan))

    @cached_property
    def relative_volume(self) -> Floats:
        return self.log_volume - recent_mean(self.log_volume, 40)

    @cached_property
    def surge(self) -> Floats:
        """Log volume against that of the days just before."""
        return np.nan_to_num(self.log_volume - lagged(recent_mean(self.log_volume, 10), 1))

    @cached_property
    def shock(self) -> Floats:
        """A price gap on high volume, which is how a company's results show in its bars."""
        gap: Floats = np.nan_to_num(np.abs(self.gap) / lagged(self.volatility, 1))
        shock: Floats = self.surge.clip(0, 1.5) * gap.clip(0, 3)
        return shock

    def ahead(self, horizon: int, column: str = "close") -> Floats:
        """What a forecast aims at: log returns from the close to `column` 1 to `horizon` bars later, on a last axis."""
        later, now = np.log(self.price(column)), np.log(self.close)
        return np.stack([(lagged(later, -days) - now).astype(np.float32) for days in range(1, horizon + 1)], axis=-1)

    def base_rate(self, horizon: int) -> Floats:
        """Each symbol's share of rises, as (symbol, horizon - 1)."""
        ahead = self.ahead(horizon)
        rate: Floats = (ahead > 0).sum(axis=0) / np.maximum(np.isfinite(ahead).sum(axis=0), 1)
        return rate

    def drift(self) -> Floats:
        """The mean daily log return of all symbols, drawn towards zero as far as a short history calls for."""
        days = self.counts.max()
        return np.array(np.nanmean(self.returns) * days / (days + DRIFT_DOUBT_DAYS))

    def on(self, day: Dates, values: Floats) -> Floats:
        """Each symbol's value at its last bar up to `day`."""
        seen = self.present[self.bars.dates <= day].sum(axis=0)
        return np.where(seen > 0, values[seen - 1, np.arange(len(seen))], np.nan)


class Days:
    """The days to forecast from: takes their rows out of a Series, and lays the results out as Forecasts."""

    def __init__(self, series: Series, start: int, warm_up: int) -> None:
        self._bars = series.bars.rows(start, None)
        rows = (series.present.cumsum(axis=0) - 1)[start:]
        self._answered = series.present[start:] & (rows >= warm_up)
        self.rows = rows[self._answered]
        self.symbols = self._answered.nonzero()[1]

    def of(self, values: Floats) -> Floats:
        chosen: Floats = values[self.rows, self.symbols]
        return chosen

    def forecasts(self, columns: Mapping[str, Floats] | None = None, **arrays: Floats) -> Forecasts:
        """Each array has a row per forecast, then the horizons that the model covers."""
        result = Forecasts.empty(self._bars.dates, self._bars.symbols)
        others = {name: np.full_like(result.p_up, np.nan) for name in columns or {}}
        for name, values in (arrays | dict(columns or {})).items():
            table = others[name] if name in others else getattr(result, name)
            table[self._answered, : values.shape[1]] = values
        return replace(result, columns=others)
