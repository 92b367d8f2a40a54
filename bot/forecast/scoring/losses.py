"""The daily losses of two fits of one model, for comparing them on days that neither trained on."""

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import Forecasts
from bot.forecast.scoring.scorecard import pinball, realised_returns
from bot.market.bars import Bars


def daily_losses(bars: Bars, first: Forecasts, second: Forecasts) -> tuple[Floats, Floats]:
    """The loss of each one's next-day forecasts as (day,), summed over the symbols that both forecast.

    `first` and `second` have the same days and symbols. Days with no symbol to compare are left out.
    """
    closes = bars.since(first.dates[0].item()).select(first.symbols).adj_close
    realised = realised_returns(closes, 1)[: len(first.dates)]
    first_loss, second_loss = _next_day_loss(first, realised), _next_day_loss(second, realised)
    in_both = ~np.isnan(first_loss + second_loss)
    compared_days = in_both.any(axis=1)
    return first_loss.sum(axis=1, where=in_both)[compared_days], second_loss.sum(axis=1, where=in_both)[compared_days]


def _next_day_loss(forecasts: Forecasts, realised: Floats) -> Floats:
    """(day, symbol): pinball loss if the model gives quantiles, or else squared error, or else the Brier score."""
    rose = np.heaviside(realised, 0)  # 1 or 0, and NaN where the outcome is unknown
    candidates = (
        pinball(realised, forecasts.quantiles[:, :, 0]),
        (realised - forecasts.expected_return[:, :, 0]) ** 2,
        (rose - forecasts.p_up[:, :, 0]) ** 2,
    )
    return next((loss for loss in candidates if np.isfinite(loss).any()), candidates[0])
