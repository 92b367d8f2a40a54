"""A first estimate of how far a price will move, which the default networks then correct.

A few years of a few symbols are too little to learn it from, so its weights are fixed. They were fitted once, to large
US stocks from 2000 to 2011.
"""

from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import MAX_HORIZON
from bot.forecast.inputs.series import LEAST_VOLATILITY, Series, decayed_sum, lagged, recent_mean

QUARTERS = {91: 0.25, 182: 0.2, 273: 0.15, 364: 0.4}  # calendar days back, all to the same weekday, and their weights
USUAL_VOLATILITY = 0.018  # only centres a sign: the training days' quantiles set the level
HORIZONS = (1, 5, 10)
WEIGHTS = {  # at those horizons
    "range_3": (0.26, 0.06, 0.02),
    "range_40": (0.32, 0.39, 0.44),
    "swing": (0.23, 0.34, 0.37),
    "trend_40": (-0.29, -0.46, -0.52),
    "results_out": (-0.06, -0.07, -0.06),
    "market_unrest": (0.28, 0.25, 0.19),
    "market_trend": (-0.33, -0.37, -0.28),
    "market_level": (-0.05, -0.15, -0.18),  # calm and storm both pass
    "earnings": (0.38, 0.21, 0.17),
}


def usual_range(series: Series, span: int) -> Floats:
    """The log of the day's typical range over volatility. It is a geometric mean, which one wild day hardly moves."""
    return recent_mean(series.log_range, span) - np.log(series.volatility)


def trend(series: Series, span: int) -> Floats:
    return recent_mean(series.returns, span) / series.volatility


def swing(series: Series) -> Floats:
    """The log of the past year's typical 10-day move over volatility. Ranges miss whether days add up or cancel."""
    moves = np.abs(np.log(series.close / lagged(series.close, 10))) / 10**0.5
    return np.log(np.maximum(recent_mean(moves, 250), LEAST_VOLATILITY) / series.volatility)


def results_out(series: Series) -> Floats:
    """How much the last few weeks look to have held a day of results, whose move will not be repeated soon."""
    return np.sqrt(decayed_sum(series.shock**2, 0.93))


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
    range_3 = usual_range(series, 3)
    signs = {
        "range_3": range_3,
        "range_40": usual_range(series, 40),
        "swing": swing(series),
        "trend_40": trend(series, 40),
        "results_out": results_out(series),
        "market_unrest": series.market(range_3 - usual_range(series, 250)),
        "market_trend": series.market(trend(series, 10)),
        "market_level": series.market(np.log(series.volatility / USUAL_VOLATILITY).clip(-1.5, 1.5)),
    }
    weights = {name: np.interp(days, HORIZONS, each).astype(np.float32) for name, each in WEIGHTS.items()}
    due = np.stack([each[rows] for each in earnings_due(series)[1 : horizon + 1]], axis=-1)
    logs = np.sqrt((due**2).cumsum(axis=-1)) * weights["earnings"]
    for name, values in signs.items():
        logs += np.nan_to_num(values[rows]).clip(-3, 3).astype(np.float32)[..., None] * weights[name]
    move: Floats = np.exp(logs) * series.volatility[rows][..., None].astype(np.float32) * np.sqrt(days, dtype="f")
    return move
