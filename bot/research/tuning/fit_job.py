"""The unit of work in a search: fit a model once, and measure its losses on one period."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.series import has_bar
from bot.forecast.lifecycle.tasks import fit_at_lengths
from bot.forecast.models.catalog import ModelSpec
from bot.forecast.scoring.scorecard import pinball, realised_returns
from bot.market.bars import Bars
from bot.research.tuning.folds import Period

# The last axis of a job's losses. "count" is no loss, but the number of outcomes that were scored. "no_change" is the
# squared error of forecasting a return of zero. The others are the measures that a search can rank by.
LOSS_COLUMNS = ("count", "no_change", "squared_error", "quantile_loss", "brier")


@dataclass(frozen=True)
class FitJob:
    """A model to fit on some symbols, and the period to score it on."""

    spec: ModelSpec
    symbols: tuple[str, ...]
    period: Period
    length: int  # a network's epochs or steps; 0 for any other model
    # A hash of the bars and of all the above but the length. Jobs that differ only in length share one training run.
    training_key: str

    @property
    def key(self) -> str:
        return f"{self.training_key}-{self.length}"


def fit_and_measure(
    spec: ModelSpec, bars: Bars, symbols: Sequence[str], period: Period, lengths: Sequence[int]
) -> list[Floats]:
    """Runs in a worker. Trains once, and returns the losses as they were at each of `lengths`, which ascend."""
    at_lengths = fit_at_lengths(spec, bars, symbols, period.train_until, [length for length in lengths if length])
    scored = bars.select(symbols).since(period.first_day)
    # The forecasts begin right after `train_until`, so those made in the gap before `first_day` are dropped.
    return [_losses(forecasts.rows(-len(scored.dates), None), scored, period) for _, forecasts in at_lengths]


def _losses(forecasts: Forecasts, bars: Bars, period: Period) -> Floats:
    """Losses shaped (day, symbol, LOSS_COLUMNS), summed over the days ahead, with returns in percent.

    Unless `period.by_day`, the days are summed into one row. A loss is NaN if the model gave no forecast for an outcome
    that is known, so that it cannot win by skipping the hard days.
    """
    horizon = period.horizon
    prices = np.where(has_bar(bars), bars.adj_close, np.nan)
    realised = 100 * np.stack([realised_returns(prices, ahead) for ahead in range(1, horizon + 1)], axis=-1)
    losses = {  # each shaped (day, symbol, days ahead)
        "count": np.ones_like(realised),
        "no_change": realised**2,
        "squared_error": (realised - 100 * forecasts.expected_return[:, :, :horizon]) ** 2,
        "quantile_loss": pinball(realised, 100 * forecasts.quantiles[:, :, :horizon]),
        "brier": (forecasts.p_up[:, :, :horizon] - (realised > 0)) ** 2,
    }
    is_known = np.isfinite(realised)
    sums = np.stack([np.where(is_known, losses[name], 0).sum(axis=-1) for name in LOSS_COLUMNS], axis=-1)
    return sums if period.by_day else sums.sum(axis=0, keepdims=True)
