"""Each symbol's bars without its missing days, and the daily measures that inputs are made of."""

from functools import cached_property
from math import log

import numpy as np
from numpy.typing import DTypeLike

from bot.core.arrays import Dates, Flags, Floats, fill_forward
from bot.forecast.inputs.running import lagged, recent_mean
from bot.market.bars import Bars

MIN_VOLATILITY = 1e-4  # keeps a price that has stood still from causing a division by zero
USUAL_SPAN = 40  # days in the weighted means that give a symbol's current volatility and its usual volume
DRIFT_PRIOR_DAYS = 2500  # a mean return is mostly noise: with this much history, ten years, half of it is believed


def has_bar(bars: Bars) -> Flags:
    """(day, symbol): whether the symbol has a usable close."""
    return (bars.adj_close > 0) & (bars.close > 0)


class PriceSeries:
    """Each symbol's bars without its missing days, so that row n is its n-th traded day.

    Lags and moving averages can then ignore halts and late listings. Arrays in this layout are called (bar, symbol).
    They have as many rows as the (day, symbol) arrays of `Bars`, with NaN after a symbol's last bar. One row may be
    different days for different symbols, so comparing symbols needs `to_day_rows`.

    Prices are adjusted for splits and dividends. Returns and volatilities are daily, in log units.
    """

    def __init__(self, bars: Bars, related: Bars) -> None:
        """`related` holds the other symbols that inputs name, on the same days as `bars`."""
        self.bars = bars
        self.related = related
        self.present = has_bar(bars)  # (day, symbol)
        self.bar_counts = self.present.sum(axis=0)  # (symbol,)
        # Only the symbols that miss a day differ between the two layouts.
        self._incomplete = np.flatnonzero(self.bar_counts < len(self.present))
        self._traded_days_first = np.argsort(~self.present[:, self._incomplete], axis=0, kind="stable")
        self.close = self.to_bar_rows(bars.adj_close)

    def to_bar_rows(self, by_day: Floats, dtype: DTypeLike = float) -> Floats:
        """(day, symbol) or (day, 1) to (bar, symbol): drops each symbol's missing days and moves later rows up."""
        values: Floats = np.broadcast_to(by_day, self.present.shape).astype(dtype)
        if len(self._incomplete):
            incomplete = np.where(self.present[:, self._incomplete], values[:, self._incomplete], np.nan)
            values[:, self._incomplete] = np.take_along_axis(incomplete, self._traded_days_first, axis=0)
        return values

    def to_day_rows(self, by_bar: Floats) -> Floats:
        """(bar, symbol, ...) to (day, symbol, ...), with NaN on the days that a symbol missed."""
        by_day, present = by_bar.copy(), self.present[:, self._incomplete]
        incomplete = by_bar[present.cumsum(axis=0) - 1, self._incomplete]
        incomplete[~present] = np.nan
        by_day[:, self._incomplete] = incomplete
        return by_day

    def market_mean(self, values: Floats) -> Floats:
        """Each day's mean of `values` over the symbols that have one, given back to every symbol as (bar, symbol).

        The "market" is only the symbols of this series, which are those of one fit. A symbol that is fitted alone is
        its own market.
        """
        by_day = self.to_day_rows(values)
        known = np.isfinite(by_day)
        mean = by_day.sum(axis=1, where=known) / np.maximum(known.sum(axis=1), 1)
        return self.to_bar_rows(mean[:, None])

    def value_on(self, day: Dates, values: Floats) -> Floats:
        """(symbol,): the entry of `values` at each symbol's last bar up to `day`, which is an array of one date."""
        bars_so_far = self.present[self.bars.dates <= day].sum(axis=0)
        return np.where(bars_so_far > 0, values[bars_so_far - 1, np.arange(len(bars_so_far))], np.nan)

    def price(self, column: str) -> Floats:
        """The adjusted open, high, low or close. A missing open, high or low counts as the close."""
        if column in ("close", "adj_close"):
            return self.close
        ratio = self.to_bar_rows(getattr(self.bars, column)) / self.to_bar_rows(self.bars.close)
        return self.close * np.where(ratio > 0, ratio, 1)

    def related_close(self, symbol: str) -> Floats:
        """A related symbol's latest adjusted close, as of each bar of each of our own symbols."""
        closes = np.where(has_bar(self.related), self.related.adj_close, np.nan)
        return self.to_bar_rows(fill_forward(closes[:, [self.related.symbols.index(symbol)]]))

    @cached_property
    def volume(self) -> Floats:
        return self.to_bar_rows(np.nan_to_num(self.bars.volume))

    @cached_property
    def returns(self) -> Floats:
        """The log return from the previous close to this one."""
        return np.log(self.close / lagged(self.close, 1))

    @cached_property
    def gap(self) -> Floats:
        """The overnight log return, from the previous close to the open."""
        return np.log(self.price("open") / lagged(self.close, 1))

    @cached_property
    def day_range(self) -> Floats:
        """The log of the high over the low."""
        return np.abs(np.log(self.price("high") / self.price("low")))

    @cached_property
    def log_range(self) -> Floats:
        """The log of `day_range`, or of the size of the return if that is more. NaN for a bar with only one price."""
        return np.log(np.where(self.day_range > 0, np.fmax(self.day_range, np.abs(self.returns)), np.nan))

    @cached_property
    def variance(self) -> Floats:
        """One day's variance, as the mean of two estimates.

        One is the squared return. The other, which is less noisy, is the squared overnight gap plus Parkinson's
        high-low estimator for the trading hours.
        """
        parkinson = self.day_range**2 / (4 * log(2))
        return (self.returns**2 + self.gap**2 + parkinson) / 2

    def volatility_over(self, span: float) -> Floats:
        """The daily standard deviation of returns, exponentially weighted over `span` days."""
        return np.maximum(np.sqrt(recent_mean(self.variance, span)), MIN_VOLATILITY)

    @cached_property
    def volatility(self) -> Floats:
        """The current volatility. Inputs are divided by it, so that calm and wild symbols can share one model."""
        return self.volatility_over(USUAL_SPAN)

    @cached_property
    def log_volume(self) -> Floats:
        return np.log(np.where(self.volume > 0, self.volume, np.nan))

    @cached_property
    def relative_volume(self) -> Floats:
        """Log volume less its recent mean."""
        return self.log_volume - recent_mean(self.log_volume, USUAL_SPAN)

    @cached_property
    def volume_surge(self) -> Floats:
        """Log volume less its mean over the ten or so days before; 0 where either is unknown."""
        return np.nan_to_num(self.log_volume - lagged(recent_mean(self.log_volume, 10), 1))

    @cached_property
    def earnings_shock(self) -> Floats:
        """How much a day looks like an earnings announcement, from 0 to 4.5: an overnight gap on high volume."""
        gap_in_deviations: Floats = np.nan_to_num(np.abs(self.gap) / lagged(self.volatility, 1))
        shock: Floats = self.volume_surge.clip(0, 1.5) * gap_in_deviations.clip(0, 3)
        return shock

    def future_returns(self, horizon: int, column: str = "close") -> Floats:
        """(bar, symbol, horizon): the log return from the close to the price `column`, 1 to `horizon` bars later.

        These are the targets of training. They look ahead, and are NaN where the later bar has not come.
        """
        later, now = np.log(self.price(column)), np.log(self.close)
        return np.stack([(lagged(later, -days) - now).astype(np.float32) for days in range(1, horizon + 1)], axis=-1)

    def base_rate(self, horizon: int) -> Floats:
        """(symbol, horizon): the share of all bars after which the price rose."""
        future = self.future_returns(horizon)
        rate: Floats = (future > 0).sum(axis=0) / np.maximum(np.isfinite(future).sum(axis=0), 1)
        return rate

    def drift(self) -> Floats:
        """One number: the mean daily log return of all symbols, shrunk towards zero, the more so on a short history."""
        days = self.bar_counts.max()
        return np.array(np.nanmean(self.returns) * days / (days + DRIFT_PRIOR_DAYS))
