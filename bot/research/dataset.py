"""The bars that an evaluation or a search works on, and where their test years begin."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from bot.core.errors import BadInput, some
from bot.forecast.inputs.series import has_bar
from bot.market.bars import Bars
from bot.market.market import Market

TEST_SHARE = 0.2


@dataclass(frozen=True)
class Selection:
    """What the user asked for. Anything left out has a default."""

    symbols: tuple[str, ...] = ()
    first_day: date | None = None
    train_until: date | None = None
    last_day: date | None = None


@dataclass(frozen=True)
class Dataset:
    bars: Bars  # of `symbols`, and of those that models take as inputs
    symbols: tuple[str, ...]
    train_until: date
    notes: tuple[str, ...]


def load_history(market: Market, selection: Selection, extra_symbols: Sequence[str]) -> Dataset:
    symbols = selection.symbols or market.symbols()
    needed = tuple(dict.fromkeys([*symbols, *extra_symbols]))
    problems = market.refresh(needed, required=[*selection.symbols, *extra_symbols])
    bars = market.load(needed, since=selection.first_day)
    bars = bars.until(selection.last_day) if selection.last_day else bars
    rows = np.flatnonzero(has_bar(bars.select(symbols)).any(axis=1))
    if not len(rows):
        cause = next(iter(problems.values()), "Check --from and --to, or see `paperbot data check`.")
        raise BadInput(f"There are no bars for {some(symbols)} in this period. {cause}")
    bars = bars.rows(int(rows[0]), int(rows[-1]) + 1)
    train_until = selection.train_until or _usual_cut(bars)
    if not bars.dates[0].item() <= train_until < bars.last_day:
        raise BadInput(
            f"--train-until {train_until} must leave days to train on and days to test on, but the bars run from "
            f"{bars.dates[0]} to {bars.last_day}. Choose a day between them."
        )
    return Dataset(bars, symbols, train_until, tuple(f"{symbol}: {why}" for symbol, why in problems.items()))


def _usual_cut(bars: Bars) -> date:
    """The end of a quarter, so that tomorrow's bar does not move it and stored work stays useful."""
    day: date = bars.dates[int((1 - TEST_SHARE) * len(bars.dates))].item()
    quarter_end = date(day.year, day.month - (day.month - 1) % 3, 1) - timedelta(days=1)
    return quarter_end if bars.row(quarter_end) >= len(bars.dates) // 2 else day
