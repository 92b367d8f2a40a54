"""A first estimate of how far a price will move, which the default networks then correct.

A few years of a few symbols are too little to learn it from, so its weights are fixed. They were fitted once, to large
US stocks from 2000 to 2011.
"""

from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import MAX_HORIZON
from bot.forecast.series import Series, recent_mean

QUARTERS = {91: 0.25, 182: 0.2, 273: 0.15, 364: 0.4}  # calendar days back, all to the same weekday, and their weights
HORIZONS = (1, 5, 10)
RANGE_WEIGHTS = {3: (0.39, 0.22, 0.13), 40: (0.37, 0.27, 0.2), 250: (0.06, 0.31, 0.47)}  # by span, at those horizons
TREND_WEIGHTS = (-0.46, -0.63, -0.62)
EARNINGS_WEIGHTS = (0.35, 0.21, 0.16)


def usual_range(series: Series, span: int) -> Floats:
    """The log of the day's typical range over volatility. It is a geometric mean, which one wild day hardly moves."""
    return recent_mean(series.log_range, span) - np.log(series.volatility)


def trend(series: Series, span: int) -> Floats:
    return recent_mean(series.returns, span) / series.volatility


def earnings_due(series: Series) -> list[Floats]:
    """How much today, and each of the next 10 weekdays, looks like a day of results, from the four quarters before."""
    dates, shocks = series.bars.dates, np.nan_to_num(series.by_day(series.shock))
    days = (dates - dates[0]).astype(int)
    due = np.zeros((days[-1] + max(QUARTERS) + 1, shocks.shape[1]), np.float32)
    for back, weight in QUARTERS.items():
        due[days + back] += weight * shocks
    later = (np.busday_offset(dates, ahead, roll="backward") - dates[0] for ahead in range(MAX_HORIZON + 1))
    return [series.closed_up(due.take(each.astype(int), axis=0)) for each in later]


def likely_move(series: Series, horizon: int, rows: Any = slice(None)) -> Floats:
    """The scale of the log return over each of 1 to `horizon` days, on a last axis. `rows` picks from (bar, symbol)."""
    days = np.arange(1, horizon + 1)

    def weighted(values: Floats, weights: tuple[float, ...]) -> Floats:
        return np.nan_to_num(values).clip(-3, 3).astype(np.float32) * np.interp(days, HORIZONS, weights).astype("f")

    due = np.stack([each[rows].astype(np.float32) for each in earnings_due(series)[1 : horizon + 1]], axis=-1)
    logs = weighted(np.sqrt((due**2).cumsum(axis=-1)), EARNINGS_WEIGHTS)
    logs += weighted(trend(series, 40)[rows][..., None], TREND_WEIGHTS)
    for span, weights in RANGE_WEIGHTS.items():
        logs += weighted(usual_range(series, span)[rows][..., None], weights)
    return np.exp(logs) * series.volatility[rows][..., None].astype(np.float32) * np.sqrt(days, dtype=np.float32)
