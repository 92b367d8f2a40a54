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
WEIGHTS = {  # at those horizons
    "range_3": (0.23, 0.07, 0.03),
    "range_40": (0.36, 0.26, 0.18),
    "range_250": (0.28, 0.49, 0.57),
    "trend_40": (-0.24, -0.43, -0.49),
    "market_unrest": (0.28, 0.23, 0.16),
    "market_trend": (-0.35, -0.38, -0.31),
    "earnings": (0.37, 0.22, 0.19),
}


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
    return [series.closed_up(due.take(each.astype(int), axis=0), np.float32) for each in later]


def likely_move(series: Series, horizon: int, rows: Any = slice(None)) -> Floats:
    """The scale of the log return over each of 1 to `horizon` days, on a last axis. `rows` picks from (bar, symbol)."""
    days = np.arange(1, horizon + 1)

    ranges = {f"range_{span}": usual_range(series, span) for span in (3, 40, 250)}
    signs = ranges | {
        "trend_40": trend(series, 40),
        "market_unrest": series.market(ranges["range_3"] - ranges["range_250"]),
        "market_trend": series.market(trend(series, 10)),
    }
    weights = {name: np.interp(days, HORIZONS, each).astype(np.float32) for name, each in WEIGHTS.items()}
    due = np.stack([each[rows] for each in earnings_due(series)[1 : horizon + 1]], axis=-1)
    logs = np.sqrt((due**2).cumsum(axis=-1)) * weights["earnings"]
    for name, values in signs.items():
        logs += np.nan_to_num(values[rows]).clip(-3, 3).astype(np.float32)[..., None] * weights[name]
    move: Floats = np.exp(logs) * series.volatility[rows][..., None].astype(np.float32) * np.sqrt(days, dtype="f")
    return move
