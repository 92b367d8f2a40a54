"""Whether the day's steps are done, read from their recorded runs. `status`, `pnl` and the logs all ask here."""

from collections.abc import Collection
from datetime import date, datetime
from typing import Any, NamedTuple

from bot.core.config import ACCOUNT
from bot.ledger.ledger import Ledger
from bot.ledger.queries.step_store import RETRIED_AFTER_A_PAUSE, Outcome, Step
from bot.market.calendar import Calendar
from bot.market.timetable import PartOfDay, last_due


class LastDue(NamedTuple):
    """The latest evening or morning whose time has come."""

    day: date
    part: PartOfDay
    is_done: bool


def check_last_due(ledger: Ledger, calendar: Calendar, books: Collection[str], now: datetime) -> LastDue:
    day, part = last_due(calendar, now)
    runs = ledger.steps.latest(calendar.last_complete(now))
    is_decided = all(runs.has_finished(Step.DECIDE, book) for book in books)
    return LastDue(day, part, runs.has_finished(Step.TRADE, ACCOUNT) or (part == "evening" and is_decided))


def was_decided(ledger: Ledger, day: date) -> bool:
    """Whether the evening of a day, however long ago, got as far as the account's decision."""
    return ledger.steps.has_outcome(day, Step.DECIDE)


def broken_edit_problem(cause: str) -> str:
    return f"Broken edit; the last good version goes on trading. {cause}"


def step_problems(ledger: Ledger, books: Collection[str], until: date = date.max) -> list[str]:
    """Why steps of the last cycle up to `until` failed or are waiting. A retry that is under way changes nothing."""
    if (day := ledger.steps.last_cycle(until)) is None:
        return []
    runs = ledger.steps.latest(day, ended_only=True)
    problems = []
    for run in runs:
        # An edit can make a failed step needless, and the book then gets further without it.
        later_steps = (runs.get(step, run.book) for step in (Step.DECIDE, Step.TRADE))
        is_overtaken = any(later and later.is_finished and later.id > run.id for later in later_steps)
        if (
            run.outcome in RETRIED_AFTER_A_PAUSE
            and run.step != Step.PUBLISH
            and run.book in ("", *books)
            and not is_overtaken
        ):
            problems.append(run.detail)
    return list(dict.fromkeys(problems))


def step_rows(ledger: Ledger, *, is_running: bool, until: date = date.max) -> list[dict[str, Any]]:
    """The latest run of each step in the last cycle up to `until`, oldest first."""
    day = ledger.steps.last_cycle(until)
    return [
        {
            "day": run.day,
            "step": run.step.value,
            "book": run.book,
            "outcome": "interrupted" if run.outcome == Outcome.RUNNING and not is_running else run.outcome.value,
            "started_at": run.started_at,
            "seconds": run.ended_at and (run.ended_at - run.started_at).total_seconds(),
            "detail": run.detail,
        }
        for run in (ledger.steps.latest(day) if day else ())
        if run.step != Step.START
    ]
