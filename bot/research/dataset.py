"""The bars that an evaluation or a search works on, split by date into training days and test years."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from bot.core.errors import BadInput
from bot.forecast.inputs.series import has_bar
from bot.market.bars import Bars
from bot.market.market import Market

TEST_SHARE = 0.2  # of the days, unless the user gives --train-until


@dataclass(frozen=True)
class Selection:
    """The symbols and days that the user asked for. Anything left out has a default."""

    symbols: tuple[str, ...] = ()
    first_day: date | None = None
    train_until: date | None = None
    last_day: date | None = None


@dataclass(frozen=True)
class Dataset:
    """Bars from the first to the last day on which any of `symbols` traded."""

    bars: Bars  # of `symbols`, and of any others that models take as inputs
    symbols: tuple[str, ...]  # those to forecast
    train_until: date  # the days after this one are the test years
    notes: tuple[str, ...]  # a line for each symbol that failed to refresh, or whose latest bar is suspect


def load_dataset(market: Market, selection: Selection, input_symbols: Sequence[str]) -> Dataset:
    """Refresh and load the selected bars, with those of `input_symbols`, which models read but do not forecast.

    An unknown symbol is an error if it was selected by name or a model needs it. One that only comes from the config
    gets a note, so that a single failing stock does not stop the study of a whole market.
    """
    symbols = selection.symbols or market.symbols()
    bars, problems = market.refresh_and_load(
        symbols,
        input_symbols,
        required=[*selection.symbols, *input_symbols],
        since=selection.first_day,
        until=selection.last_day,
    )
    # An input symbol's history may begin earlier than that of any symbol to forecast.
    first_traded_row = int(has_bar(bars.select(symbols)).any(axis=1).argmax())
    bars = bars.rows(first_traded_row, None)
    train_until = selection.train_until or _default_train_until(bars)
    if not bars.dates[0].item() <= train_until < bars.last_day:
        raise BadInput(
            f"--train-until {train_until} must leave days to train on and days to test on, but the bars run from "
            f"{bars.dates[0]} to {bars.last_day}. Choose a day between them."
        )
    return Dataset(bars, symbols, train_until, tuple(f"{symbol}: {why}" for symbol, why in problems.items()))


def _default_train_until(bars: Bars) -> date:
    """The last end of a quarter before the newest TEST_SHARE of the days.

    Rounding to a quarter keeps the day from moving with each new bar, which would make every cached fit useless.
    A short history is not rounded if that would leave less than half of it to train on.
    """
    day: date = bars.dates[int((1 - TEST_SHARE) * len(bars.dates))].item()
    quarter_start = date(day.year, day.month - (day.month - 1) % 3, 1)
    previous_quarter_end = quarter_start - timedelta(days=1)
    return previous_quarter_end if bars.row(previous_quarter_end) >= len(bars.dates) // 2 else day
