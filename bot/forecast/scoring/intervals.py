"""Intervals for figures that are built from overlapping forecasts of symbols that move together."""

import math
from dataclasses import astuple, dataclass

import numpy as np

from bot.core.arrays import Floats

# A model is judged on five figures at three horizons. Each interval is widened so that all 15 hold together 95% of
# the time.
CONFIDENCE = 1 - 0.05 / 15
_FEWEST_WAVES = 3
_WIDEST = 50  # keeps a bound finite
_ROUNDING = 1e-6  # forecasts are float32


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None = None  # None until there are enough days
    high: float | None = None

    def plus(self, amount: float) -> "Estimate":
        return Estimate(*(None if each is None else each + amount for each in astuple(self)))

    def within(self, least: float, most: float) -> "Estimate":
        return Estimate(*(None if each is None else min(max(each, least), most) for each in astuple(self)))

    def above(self, level: float) -> bool:
        return self.low is not None and self.low > level + _ROUNDING

    def below(self, level: float) -> bool:
        return self.high is not None and self.high < level - _ROUNDING


def _waves(days: int, horizon: int) -> int:
    """How many cosines are slow enough to be blind to the overlap of forecasts and to spells of high volatility."""
    return min(int(0.4 * days ** (2 / 3)), days // (2 * horizon))


def days_needed(horizon: int) -> int:
    return max(math.ceil((_FEWEST_WAVES / 0.4) ** 1.5), _FEWEST_WAVES * 2 * horizon)


def ratio(top: Floats, bottom: Floats, horizon: int, least_variance: float = 0.0) -> Estimate:
    """The sum of one daily series over the sum of another.

    A day is one observation, however many symbols it has. The variance of the sum is measured on the series' slowest
    cosines (the equal-weighted cosine estimator), which gives a t interval that holds for short series too.
    `least_variance`, per unit of `bottom`, keeps a run of equal days from giving an interval of no width.
    """
    total = float(bottom.sum())
    if total <= 0:
        return Estimate(None)
    value = float(top.sum()) / total
    residuals = (top - value * bottom)[(bottom > 0) | (top != 0)]
    days = len(residuals)
    waves = _waves(days, horizon)
    if waves < _FEWEST_WAVES:
        return Estimate(value)
    from scipy.special import stdtrit

    cosines = np.cos(np.pi * np.outer(np.arange(1, waves + 1), np.arange(days) + 0.5) / days)
    variance = max(2 * float(np.mean((cosines @ residuals) ** 2)), least_variance * total)
    margin = float(stdtrit(waves, (1 + CONFIDENCE) / 2)) * math.sqrt(variance) / total
    return Estimate(value, value - margin, value + margin)


def loss_ratio(loss: Floats, rival_loss: Floats, horizon: int) -> Estimate:
    """With its interval on a log scale, where 20 times the rival's loss is as far from it as a 20th."""
    plain = ratio(loss, rival_loss, horizon)
    if not plain.value or plain.high is None:
        return plain
    factor = math.exp(min(plain.high / plain.value - 1, _WIDEST))
    return Estimate(plain.value, plain.value / factor, plain.value * factor)
