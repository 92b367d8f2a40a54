"""The mean of several models' forecasts."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from bot.core.arrays import Floats
from bot.core.config import Name
from bot.core.settings import Settings
from bot.forecast.forecasts import ARRAYS, Forecasts


class Ensemble(Settings):
    """The settings of an ensemble. It is no `Estimator`: its members are trained, and it is not."""

    members: tuple[Name, ...] = Field(default=("lstm", "gru", "naive_bayes"), min_length=1)


def combine(members: Sequence[Forecasts]) -> Forecasts:
    """Each figure is the mean over the members that give it. All have the same days and symbols."""
    means = {name: _mean([getattr(member, name) for member in members]) for name in ARRAYS}
    names = dict.fromkeys(name for member in members for name in member.columns)
    columns = {name: _mean([member.columns[name] for member in members if name in member.columns]) for name in names}
    return Forecasts(members[0].dates, members[0].symbols, **means, columns=columns)


def _mean(arrays: Sequence[Floats]) -> Floats:
    """Like `np.nanmean` over the arrays, without stacking them into one large copy."""
    total, count = np.zeros_like(arrays[0]), np.zeros(arrays[0].shape, np.uint8)
    for values in arrays:
        known = ~np.isnan(values)
        np.add(total, values, out=total, where=known)
        count += known
    with np.errstate(invalid="ignore"):
        total /= count
    return total
