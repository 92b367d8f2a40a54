"""The decisions of each book. Deciding a day again adds a row, and never erases the earlier one."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any

from sqlalchemy import insert, select, update

from bot.core.secrets import redact
from bot.ledger.database import Database
from bot.ledger.schema import decisions
from bot.market.calendar import Calendar
from bot.market.timetable import FillTime, fill_moment
from bot.portfolio.decision import Decision


@dataclass(frozen=True)
class StoredDecision:
    book_id: int
    day: date  # made from this close, for the next trading day
    made_at: datetime
    strategy: str
    strategy_version: str
    fingerprint: str  # of the inputs of the `decide` step that made it
    failure: str  # why the strategy gave no weights, if it did not
    fills_at: FillTime  # when the simulator fills it
    cost_bps: float  # what the simulator charges for it, whatever the config says by the time that it is booked
    arrays: bytes
    ordered: bool = False  # whether its orders have been recorded
    id: int = 0  # given by the ledger

    @cached_property
    def decision(self) -> Decision:
        return Decision.from_bytes(self.arrays)

    def has_simulated_fill(self, calendar: Calendar, now: datetime) -> bool:
        """Whether the price at which the simulator fills it lies in the past, even if no order is recorded yet."""
        at_close = self.fills_at == FillTime.CLOSE
        return self.fills_at.is_next_day and now >= fill_moment(calendar, calendar.next(self.day), at_close=at_close)


class DecisionStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, made: StoredDecision) -> None:
        row = {column.name: getattr(made, column.name) for column in decisions.c if column.name != "id"}
        as_stored = {"made_at": made.made_at.isoformat(), "failure": redact(made.failure)}
        self._db.run(insert(decisions).values(row | as_stored))

    def latest(self, book_id: int, day: date) -> StoredDecision | None:
        """The one that counts, of those made from `day`'s close."""
        return self._newest(decisions.c.book_id == book_id, decisions.c.day == day)

    def last_ordered(self, book_id: int, before: date) -> StoredDecision | None:
        """The latest one that became orders, of those made from a close before that day."""
        return self._newest(decisions.c.book_id == book_id, decisions.c.day < before, decisions.c.ordered)

    def mark_ordered(self, decision_id: int) -> None:
        self._db.run(update(decisions).where(decisions.c.id == decision_id).values(ordered=True))

    def _newest(self, *conditions: Any) -> StoredDecision | None:
        newest = select(decisions).where(*conditions).order_by(decisions.c.day.desc(), decisions.c.id.desc())
        row = self._db.first(newest.limit(1))
        if row is None:
            return None
        stored = StoredDecision(**row._asdict())
        return replace(stored, made_at=datetime.fromisoformat(row.made_at), fills_at=FillTime(row.fills_at))
