"""The periods on which fits are scored: walk-forward validation folds, and the test years."""

from dataclasses import dataclass
from datetime import date

from bot.forecast.inputs.series import has_bar
from bot.market.bars import Bars
from bot.research.tuning.search_settings import TuneSettings

MIN_FOLD_DAYS = 10  # the fewest days in a fold whose outcome is known at every horizon


@dataclass(frozen=True)
class Period:
    """Train up to `train_until`, then score the forecasts from `first_day` on whose outcome is known by `last_day`.

    The names and values of these fields go into cache keys, so renaming one discards every stored result.
    """

    train_until: date
    first_day: date
    last_day: date
    horizon: int  # forecasts from 1 up to this many days ahead are scored
    by_day: bool = False  # keep each day's losses apart, as a confidence interval needs, rather than summing them


def walk_forward_folds(bars: Bars, horizon: int, settings: TuneSettings) -> list[Period]:
    """Cut the newest days of `bars` into equal folds, oldest first. Empty if there are too few days.

    Each fold trains on all earlier days (an expanding window), less a gap of one horizon:

        fold 0   |train.....|gap|score|
        fold 1   |train...........|gap|score|
    """
    days = bars.dates[has_bar(bars).any(axis=1)].tolist()
    fold_days = int(settings.validation * len(days)) // settings.folds
    first_start = len(days) - fold_days * settings.folds
    if fold_days < horizon + MIN_FOLD_DAYS or first_start <= horizon:
        return []
    return [
        Period(days[start - horizon - 1], days[start], days[start + fold_days - 1], horizon)
        for start in range(first_start, len(days), fold_days)
    ]


def held_out_period(bars: Bars, train_until: date, horizon: int) -> Period:
    """The test years: every day of `bars` after `train_until`."""
    first_day = bars.dates[bars.row(train_until) + 1].item()
    return Period(train_until, first_day, bars.last_day, horizon, by_day=True)
