"""Lags and exponentially weighted means. Each runs down the first axis, which is time."""

import numpy as np

from bot.core.arrays import Floats


def lagged(values: Floats, days: int) -> Floats:
    """The value `days` rows earlier, or later if negative; NaN where there is none."""
    shifted = np.full_like(values, np.nan)
    kept = max(len(values) - abs(days), 0)
    if days >= 0:
        shifted[days:] = values[:kept]
    else:
        shifted[:kept] = values[-days:]
    return shifted


def decayed_sum(values: Floats, decay: float | Floats) -> Floats:
    """The running sum in which older rows fade: sums[t] = values[t] + decay * sums[t - 1].

    `decay` is one number, or one for each column.
    """
    sums = values.copy()
    for earlier, row in zip(sums, sums[1:], strict=False):  # noqa: RUF007
        row += decay * earlier
    return sums


def ema(values: Floats, span: float) -> Floats:
    """The exponential moving average of charting, which starts at the first value: pandas' `ewm(adjust=False)`."""
    rate = 2 / (span + 1)
    return decayed_sum(np.concatenate([values[:1], rate * values[1:]]), 1 - rate)


def recent_mean(values: Floats, span: float) -> Floats:
    """An exponentially weighted mean that skips NaN and gives the first value no extra weight: pandas' `ewm()`."""
    known = np.isfinite(values)
    # The weighted sums of the values and of their weights, stacked so that one pass over the rows gives both.
    sums = decayed_sum(np.stack([np.where(known, values, 0), known], axis=1), 1 - 2 / (span + 1))
    total, weight = sums[:, 0], sums[:, 1]
    return total / np.where(weight > 0, weight, np.nan)
