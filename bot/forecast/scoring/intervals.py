"""Confidence intervals for figures that are built from overlapping forecasts of symbols that move together.

Such forecasts are not independent, so the usual standard error would be far too small. Here a whole day is one
observation, and the dependence between days is allowed for by the equal-weighted cosine (EWC) estimator of long-run
variance.
"""

import math
from dataclasses import astuple, dataclass
from functools import lru_cache

import numpy as np

from bot.core.arrays import Floats

# The Bonferroni correction widens each interval, so that 15 hold together 95% of the time. Those are five of the
# scorecard's six figures, at three horizons: the five that compare the model with a rival forecast. The sixth, the 80%
# band's coverage, has no rival and claims no skill. Its interval is at the same level, but is not counted.
CONFIDENCE = 1 - 0.05 / 15
_EWC_FACTOR = 0.4  # the estimator's rule of thumb takes this many cosines, times days ** (2 / 3)
_MIN_DEGREES_OF_FREEDOM = 3
_MAX_LOG_MARGIN = 50  # keeps the bounds of a loss ratio finite
_ROUNDING = 1e-6  # forecasts are float32, so a smaller difference means nothing


@dataclass(frozen=True)
class Estimate:
    """A figure and its confidence interval."""

    value: float | None  # None if there is nothing to measure
    low: float | None = None  # None until there are enough days
    high: float | None = None

    def plus(self, amount: float) -> "Estimate":
        return Estimate(*(None if each is None else each + amount for each in astuple(self)))

    def clipped(self, least: float, most: float) -> "Estimate":
        return Estimate(*(None if each is None else min(max(each, least), most) for each in astuple(self)))

    def above(self, level: float) -> bool:
        """Whether the whole interval is above `level`."""
        return self.low is not None and self.low > level + _ROUNDING

    def below(self, level: float) -> bool:
        """Whether the whole interval is below `level`."""
        return self.high is not None and self.high < level - _ROUNDING


def _degrees_of_freedom(days: int, horizon: int) -> int:
    """How many cosines the EWC estimator uses: at most one for every two horizons of data.

    Faster cosines would be distorted by the overlap of forecasts, and by spells of high volatility.
    """
    return min(int(_EWC_FACTOR * days ** (2 / 3)), days // (2 * horizon))


@lru_cache(maxsize=4)
def _cosines(count: int, days: int) -> Floats:
    """The slowest cosines over that many days, shaped (cosine, day). A scorecard needs the same ones many times."""
    return np.cos(np.pi * np.outer(np.arange(1, count + 1), np.arange(days) + 0.5) / days)


def days_needed(horizon: int) -> int:
    """The fewest scored days that give an interval."""
    return max(math.ceil((_MIN_DEGREES_OF_FREEDOM / _EWC_FACTOR) ** 1.5), _MIN_DEGREES_OF_FREEDOM * 2 * horizon)


def ratio(numerator: Floats, denominator: Floats, horizon: int, min_variance: float = 0.0) -> Estimate:
    """The sum of one daily series over the sum of another, with a t interval that holds for short series too.

    Both are shaped (day,). `min_variance`, per unit of `denominator`, keeps a run of equal days from giving an
    interval of no width.
    """
    total = float(denominator.sum())
    if total <= 0:
        return Estimate(None)
    value = float(numerator.sum()) / total
    # By the delta method, the ratio's error is the sum of these residuals over `total`. Empty days are left out.
    residuals = (numerator - value * denominator)[(denominator > 0) | (numerator != 0)]
    days = len(residuals)
    degrees = _degrees_of_freedom(days, horizon)
    if degrees < _MIN_DEGREES_OF_FREEDOM:
        return Estimate(value)
    from scipy.special import stdtrit  # the quantile of Student's t, without the slow import of scipy.stats

    variance_of_sum = max(2 * float(np.mean((_cosines(degrees, days) @ residuals) ** 2)), min_variance * total)
    margin = float(stdtrit(degrees, (1 + CONFIDENCE) / 2)) * math.sqrt(variance_of_sum) / total
    return Estimate(value, value - margin, value + margin)


def loss_ratio(loss: Floats, baseline_loss: Floats, horizon: int) -> Estimate:
    """The `ratio` of two daily losses, with its interval taken on a log scale, as such a ratio is skewed."""
    linear = ratio(loss, baseline_loss, horizon)
    if not linear.value or linear.high is None:
        return linear
    relative_margin = linear.high / linear.value - 1
    factor = math.exp(min(relative_margin, _MAX_LOG_MARGIN))
    return Estimate(linear.value, linear.value / factor, linear.value * factor)
