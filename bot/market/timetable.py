"""When each of the two daily steps falls due."""

from datetime import date, datetime, timedelta

from bot.ledger.queries.journal import Step
from bot.market.calendar import SETTLE_TIME, Calendar

AFTER_OPEN = timedelta(minutes=1)
BEFORE_CLOSE = timedelta(minutes=15)
LATE_DATA_WAIT = timedelta(hours=1)


def evening_time(calendar: Calendar, day: date) -> datetime:
    return calendar.close(day) + SETTLE_TIME


def morning_time(calendar: Calendar, day: date) -> datetime:
    return calendar.open(day) + AFTER_OPEN


def trading_ends(calendar: Calendar, day: date) -> datetime:
    return calendar.close(day) - BEFORE_CLOSE


def last_due(calendar: Calendar, now: datetime) -> tuple[date, Step]:
    complete = calendar.last_complete(now)
    following = calendar.next(complete)
    return (following, "morning") if now >= morning_time(calendar, following) else (complete, "evening")


def next_due(calendar: Calendar, now: datetime) -> tuple[datetime, Step]:
    day, step = last_due(calendar, now)
    if step == "morning":
        return evening_time(calendar, day), "evening"
    return morning_time(calendar, calendar.next(day)), "morning"
