"""Comparing two fits of one model on days that neither trained on."""

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import Forecasts
from bot.forecast.scoring.scorecard import pinball, realised_returns
from bot.market.bars import Bars


def daily_losses(bars: Bars, first: Forecasts, second: Forecasts) -> tuple[Floats, Floats]:
    """Each one's next-day loss, summed over the symbols that both forecast, on the days that have any."""
    realised = realised_returns(bars.since(first.dates[0].item()).select(first.symbols).adj_close, 1)
    one, other = (_losses(made, realised[: len(made.dates)]) for made in (first, second))
    both = ~np.isnan(one + other)
    return one.sum(axis=1, where=both)[both.any(axis=1)], other.sum(axis=1, where=both)[both.any(axis=1)]


def _losses(made: Forecasts, realised: Floats) -> Floats:
    """Quantile loss if the model gives quantiles, or else squared error, or else the Brier score."""
    measures = (
        pinball(realised, made.quantiles[:, :, 0]),
        (realised - made.expected_return[:, :, 0]) ** 2,
        (np.heaviside(realised, 0) - made.p_up[:, :, 0]) ** 2,
    )
    return next((losses for losses in measures if np.isfinite(losses).any()), measures[0])
