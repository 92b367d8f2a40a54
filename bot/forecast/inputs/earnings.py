"""Earnings announcements, guessed from bars alone.

The bot has no earnings calendar. But an announcement shows as an overnight gap on high volume, and companies tend to
announce on the same weekday every 13 weeks, so past shocks point to the next one. All arrays are (bar, symbol) scores
that are near 0 on ordinary days.
"""

from collections.abc import Iterator

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import MAX_HORIZON
from bot.forecast.inputs.running import decayed_sum
from bot.forecast.inputs.series import PriceSeries

# The weight of a shock that came one to four quarters ago, by calendar days. Each lag is whole weeks.
QUARTER_WEIGHTS = {91: 0.25, 182: 0.2, 273: 0.15, 364: 0.4}
DAILY_FADE = 0.93  # a squared shock counts half after about ten trading days


def recent_earnings(series: PriceSeries) -> Floats:
    """How much the last few weeks seem to have held an announcement, whose move will not be repeated soon."""
    return np.sqrt(decayed_sum(series.earnings_shock**2, DAILY_FADE))


def earnings_due(series: PriceSeries) -> list[Floats]:
    """How strongly an announcement is expected today (item 0), and on each of the next MAX_HORIZON weekdays."""
    dates = series.bars.dates
    shocks = np.nan_to_num(series.to_day_rows(series.earnings_shock))
    calendar_days = (dates - dates[0]).astype(int)
    # (calendar day, symbol), reaching a year past the last bar: each shock is copied forward to the next four quarters.
    expected = np.zeros((calendar_days[-1] + max(QUARTER_WEIGHTS) + 1, shocks.shape[1]), np.float32)
    for lag, weight in QUARTER_WEIGHTS.items():
        expected[calendar_days + lag] += weight * shocks
    due = []
    for weekdays_ahead in range(MAX_HORIZON + 1):
        later_days = (np.busday_offset(dates, weekdays_ahead, roll="backward") - dates[0]).astype(int)
        due.append(series.to_bar_rows(expected.take(later_days, axis=0), np.float32))
    return due


def earnings_features(series: PriceSeries) -> Iterator[Floats]:
    """The eight features of the input named "earnings"."""
    today, *coming = earnings_due(series)
    tomorrow, day_after = coming[:2]
    yield tomorrow
    yield tomorrow * series.volume_surge.clip(-0.3, 1)  # due tomorrow, and volume is already rising
    yield day_after
    for week in (coming[:5], coming[5:]):
        yield np.sqrt(np.add.reduce([day**2 for day in week]))
    yield series.earnings_shock
    yield today * series.earnings_shock  # a shock on the day that one was due
    yield recent_earnings(series)
