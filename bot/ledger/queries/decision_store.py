"""Decisions, and the strategy versions that made them. A new decision never erases an old one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

from sqlalchemy import delete, insert, select, update

from bot.core.secrets import redact
from bot.ledger.database import Database, SqlRow
from bot.ledger.schema import decisions, rules
from bot.portfolio.decision import Decision
from bot.strategy.loader import StrategySpec


@dataclass(frozen=True)
class StoredDecision:
    id: int
    book_id: int
    day: date  # made from this close, for the next trading day
    made_at: str
    strategy: str
    rule: str
    setup: str
    failure: str  # why the strategy gave no weights, if it did not
    before_open: bool  # the simulator cannot fill one that was not
    traded: bool  # its orders have been recorded
    arrays: bytes

    @cached_property
    def decision(self) -> Decision:
        return Decision.from_bytes(self.arrays)


class DecisionStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(
        self, book_id: int, day: date, decision: Decision, spec: StrategySpec, rule: str, now: datetime, **more: Any
    ) -> None:
        """`more` gives `setup`, `failure` and `before_open`."""
        self._db.put(rules, {"rule": rule, "file": spec.file, "source": spec.source, "settings": spec.settings})
        made = {"book_id": book_id, "day": day, "made_at": now.isoformat(), "strategy": spec.name, "rule": rule}
        self._db.run(
            insert(decisions).values(
                made | more | {"failure": redact(more["failure"]), "traded": False, "arrays": decision.to_bytes()}
            )
        )

    def latest(self, book_id: int, day: date) -> StoredDecision | None:
        """The one that counts, of those made from `day`'s close."""
        return self._newest(decisions.c.book_id == book_id, decisions.c.day == day)

    def in_force(self, book_id: int, day: date) -> StoredDecision | None:
        """The one whose positions the book held on `day`."""
        return self._newest(decisions.c.book_id == book_id, decisions.c.day < day, decisions.c.traded)

    def carry_over(self, made: StoredDecision, day: date) -> None:
        """Let a decision stand for `day` too, on which the market did not open."""
        copy = {column.name: getattr(made, column.name) for column in decisions.c if column.name != "id"}
        self._db.run(insert(decisions).values(copy | {"day": day, "traded": False, "before_open": True}))

    def mark_traded(self, decision_id: int) -> None:
        self._db.run(update(decisions).where(decisions.c.id == decision_id).values(traded=True))

    def mark_outdated(self, decision_id: int) -> None:
        """Have the decision made again, because its book has changed."""
        self._db.run(update(decisions).where(decisions.c.id == decision_id).values(setup=""))

    def forget(self, day: date) -> None:
        """Only for a dry run's copy of the ledger."""
        self._db.run(delete(decisions).where(decisions.c.day == day))

    def rules(self) -> Sequence[SqlRow]:
        """Rows of `rule, file, settings`."""
        return self._db.run(select(rules.c.rule, rules.c.file, rules.c.settings))

    def _newest(self, *conditions: Any) -> StoredDecision | None:
        newest = select(decisions).where(*conditions).order_by(decisions.c.day.desc(), decisions.c.id.desc())
        row = self._db.first(newest.limit(1))
        return StoredDecision(**row._asdict()) if row else None
