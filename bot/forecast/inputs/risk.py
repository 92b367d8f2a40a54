"""A fixed formula for how far a price will move, which the default networks then correct.

It is a log-linear volatility model: current volatility, times the square root of the horizon, times the exponential of
a weighted sum of predictors. A few years of a few symbols are too little to learn the weights from, so they are fixed.
They were fitted once, to large US stocks from 2000 to 2011.
"""

from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.inputs.earnings import earnings_due, recent_earnings
from bot.forecast.inputs.running import lagged, recent_mean
from bot.forecast.inputs.series import MIN_VOLATILITY, PriceSeries

# Volatility is divided by this so that "market_volatility" is near 0 in a typical market. The level of a forecast does
# not rest on it: that comes from the quantiles of the training days.
TYPICAL_VOLATILITY = 0.018
PREDICTOR_LIMIT = 3
WEIGHT_HORIZONS = (1, 5, 10)
WEIGHTS = {  # at each of WEIGHT_HORIZONS, and interpolated in between
    "range_3": (0.26, 0.06, 0.02),
    "range_40": (0.32, 0.39, 0.44),
    "ten_day_move": (0.23, 0.34, 0.37),
    "trend_40": (-0.29, -0.46, -0.52),  # falling prices are more volatile: the leverage effect
    "recent_earnings": (-0.06, -0.07, -0.06),
    "market_range": (0.28, 0.25, 0.19),
    "market_trend": (-0.33, -0.37, -0.28),
    "market_volatility": (-0.05, -0.15, -0.18),  # negative, as volatility reverts to its mean
    "earnings_due": (0.38, 0.21, 0.17),
}


def typical_range(series: PriceSeries, span: int) -> Floats:
    """The log of the typical daily range over volatility. It is a geometric mean, which one wild day hardly moves."""
    return recent_mean(series.log_range, span) - np.log(series.volatility)


def trend(series: PriceSeries, span: int) -> Floats:
    """The exponentially weighted mean daily return, over volatility."""
    return recent_mean(series.returns, span) / series.volatility


def ten_day_move(series: PriceSeries) -> Floats:
    """The log of the past year's typical 10-day move, scaled to one day, over volatility.

    Daily ranges ignore autocorrelation, so the size of 10-day returns is measured directly.
    """
    moves = np.abs(np.log(series.close / lagged(series.close, 10))) / 10**0.5
    return np.log(np.maximum(recent_mean(moves, 250), MIN_VOLATILITY) / series.volatility)


def likely_move(series: PriceSeries, horizon: int, index: Any = slice(None)) -> Floats:
    """(bar, symbol, horizon): the scale of the log return over each of 1 to `horizon` days.

    With `index`, a pair of arrays of bar numbers and symbol indices, only those are computed, as (point, horizon).
    """
    days = np.arange(1, horizon + 1)
    range_3 = typical_range(series, 3)
    predictors = {
        "range_3": range_3,
        "range_40": typical_range(series, 40),
        "ten_day_move": ten_day_move(series),
        "trend_40": trend(series, 40),
        "recent_earnings": recent_earnings(series),
        "market_range": series.market_mean(range_3 - typical_range(series, 250)),
        "market_trend": series.market_mean(trend(series, 10)),
        "market_volatility": series.market_mean(np.log(series.volatility / TYPICAL_VOLATILITY).clip(-1.5, 1.5)),
    }
    weights = {name: np.interp(days, WEIGHT_HORIZONS, each).astype(np.float32) for name, each in WEIGHTS.items()}
    # An announcement counts for every horizon that includes its day. Variances add, hence the root of a sum of squares.
    due = np.stack([day[index] for day in earnings_due(series)[1 : horizon + 1]], axis=-1)
    log_factor = np.sqrt((due**2).cumsum(axis=-1)) * weights["earnings_due"]
    for name, values in predictors.items():
        bounded = np.nan_to_num(values[index]).clip(-PREDICTOR_LIMIT, PREDICTOR_LIMIT).astype(np.float32)
        log_factor += bounded[..., None] * weights[name]
    volatility = series.volatility[index][..., None].astype(np.float32)
    move: Floats = np.exp(log_factor) * volatility * np.sqrt(days, dtype=np.float32)
    return move
