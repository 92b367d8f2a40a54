"""What the service has done and noticed: finished steps, events, halts and single facts."""

from collections.abc import Sequence
from datetime import date, datetime
from enum import StrEnum
from typing import Any, Literal

from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.sqlite import insert

from bot.core.secrets import redact
from bot.ledger.database import Database, SqlRow
from bot.ledger.schema import events, facts, halts, steps

Step = Literal["evening", "morning"]
Level = Literal["info", "warning", "error"]
EVERYTHING = "*"


class Fact(StrEnum):
    WORKSPACE_ID = "workspace_id"
    REHEARSAL_TIME = "rehearsal_time"  # how far a rehearsal has come; absent in real time
    SETUP = "setup"  # the last good config and strategy files
    BROKEN_EDIT = "broken_edit"  # why the files on disk are not in force
    REJECTED_SETUP = "rejected_setup"  # their fingerprint, if they could be read
    PROBLEM = "problem"  # why the step that is due is not done
    BROKER = "broker"  # the broker, in words
    CLOSED_DAY = "closed_day"  # the last trading day on which the broker's clock said that the market was closed
    LOGS_STALE_SINCE = "logs_stale_since"
    PING_SENT = "ping_sent"
    SUMMARY_SENT = "summary_sent"


class Journal:
    def __init__(self, database: Database) -> None:
        self._db = database

    def fact(self, name: Fact) -> Any:
        row = self._db.first(select(facts.c.value).where(facts.c.name == name))
        return row and row.value

    def set_fact(self, name: Fact, value: Any) -> None:
        if self.fact(name) != value:
            self._db.put(facts, {"name": name, "value": value})

    def finished(self, day: date, step: Step) -> SqlRow | None:
        """Has `finished_at`, and `setup`, the fingerprint of the files in force."""
        return self._db.first(select(steps).where(steps.c.day == day, steps.c.step == step))

    def finish(self, day: date, step: Step, now: datetime, setup: str) -> None:
        self._db.put(steps, {"day": day, "step": step, "finished_at": now.isoformat(), "setup": setup})

    def reopen(self, day: date, step: Step) -> None:
        """Have a finished step run again, because a book has changed."""
        self._db.run(update(steps).where(steps.c.day == day, steps.c.step == step).values(setup=""))

    def last_finished_at(self) -> str:
        return str(self._db.run(select(func.max(steps.c.finished_at)))[0][0] or "")

    def last_finished(self, step: Step) -> date | None:
        day: date | None = self._db.run(select(func.max(steps.c.day)).where(steps.c.step == step))[0][0]
        return day

    def note(self, day: date, now: datetime, level: Level, text: str, book: str = "") -> bool:
        """Record an event, once a day. Returns whether it is new."""
        event = {"day": day, "at": now.isoformat(), "level": level, "book": book, "text": redact(text)}
        statement = insert(events).values(event | {"alerted": level == "info"}).on_conflict_do_nothing()
        return bool(self._db.run(statement.returning(events.c.id)))

    def events(self, day: date) -> Sequence[SqlRow]:
        return self._db.run(select(events).where(events.c.day == day).order_by(events.c.id))

    def unalerted(self) -> Sequence[SqlRow]:
        return self._db.run(select(events).where(events.c.alerted.is_(False)).order_by(events.c.id))

    def mark_alerted(self, last_id: int) -> None:
        self._db.run(update(events).where(events.c.alerted.is_(False), events.c.id <= last_id).values(alerted=True))

    def halted(self, at: datetime | None = None) -> set[str]:
        """Halted symbols, or those of them that were so `at` that time. EVERYTHING stands for the whole account."""
        return {row.symbol for row in self._db.run(select(halts)) if not at or datetime.fromisoformat(row.since) < at}

    def is_halted(self, symbol: str) -> bool:
        return self._db.first(select(halts).where(halts.c.symbol.in_([symbol, EVERYTHING]))) is not None

    def halt(self, symbol: str, now: datetime) -> None:
        self._db.put(halts, {"symbol": symbol, "since": now.isoformat()})

    def resume(self, symbol: str) -> None:
        self._db.run(delete(halts) if symbol == EVERYTHING else delete(halts).where(halts.c.symbol == symbol))
