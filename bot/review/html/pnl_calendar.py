"""Each day's return laid out as months, for templates/pnl_calendar.html."""

from typing import NamedTuple

import numpy as np

from bot.portfolio.metrics import compounded_return
from bot.review.html.page import Tone, tone_of
from bot.review.views.pnl_history import PnlHistory, periods
from bot.review.wording import gain, percent, signed_percent

_MONTHS_SHOWN = 3
_MONTHS_KEPT = 27
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONDAY_TO_FRIDAY = range(5)
_FIRST_WEEK_ROW = 2  # CSS grids count from 1, and the first row names the weekdays
# A day's colour deepens with the size of its return, up to this strength for the largest 5% of days.
_FULL_STRENGTH, _LARGE_QUANTILE = 0.45, 0.95


class CalendarDay(NamedTuple):
    number: int
    change: str
    tooltip: str
    tone: Tone
    strength: str
    row: int
    column: int


class CalendarMonth(NamedTuple):
    name: str
    change: str
    tone: Tone
    days: list[CalendarDay]


class PnlCalendar(NamedTuple):
    weekdays: list[str]
    recent: list[CalendarMonth]
    earlier: list[CalendarMonth]  # folded away at first


def pnl_calendar(book: PnlHistory) -> PnlCalendar:
    """For a book that has traded. Saturday and Sunday get a column only if it traded on one."""
    traded = book.after_opening()
    weekdays = sorted({*_MONDAY_TO_FRIDAY, *(day.weekday() for day in traded.days.tolist())})
    large_return = float(np.quantile(np.abs(traded["pnl_pct"]), _LARGE_QUANTILE)) or 1.0
    months = [_month(month, weekdays, large_return) for month in periods(traded, "month")[-_MONTHS_KEPT:]]
    return PnlCalendar([_WEEKDAYS[weekday] for weekday in weekdays], months[-_MONTHS_SHOWN:], months[:-_MONTHS_SHOWN])


def _month(month: PnlHistory, weekdays: list[int], large_return: float) -> CalendarMonth:
    first = month.day(0)  # its week is the top row
    days = [
        CalendarDay(
            number=day.day,
            change=signed_percent(change),
            tooltip=f"{day}: {gain(pnl)}",
            tone=tone_of(pnl),
            strength=percent(min(abs(change) / large_return, 1) * _FULL_STRENGTH),
            row=_FIRST_WEEK_ROW + ((day - first).days + first.weekday()) // 7,
            column=1 + weekdays.index(day.weekday()),
        )
        for day, pnl, change in zip(month.days.tolist(), month["pnl"], month["pnl_pct"], strict=True)
    ]
    total = compounded_return(month["pnl_pct"])
    return CalendarMonth(f"{first:%B %Y}", signed_percent(total), tone_of(total), days)
