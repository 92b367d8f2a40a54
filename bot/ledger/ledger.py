"""Opening a workspace's ledger."""

import secrets
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sqlalchemy import select

from bot.core.clock import Clock, RehearsalClock
from bot.core.config import Config
from bot.core.workspace import Workspace
from bot.ledger.database import Database
from bot.ledger.queries.book_store import BookStore
from bot.ledger.queries.decision_store import DecisionStore
from bot.ledger.queries.forecast_store import ForecastStore
from bot.ledger.queries.journal import Fact, Journal
from bot.ledger.queries.order_store import OrderStore
from bot.ledger.schema import models

if TYPE_CHECKING:
    from bot.forecast.lifecycle.manager import ServedModel


class Ledger:
    def __init__(self, path: Path | None) -> None:
        self.database = Database(path)
        self.transaction = self.database.transaction
        self.journal = Journal(self.database)
        self.books = BookStore(self.database)
        self.decisions = DecisionStore(self.database)
        self.orders = OrderStore(self.database)
        self.forecasts = ForecastStore(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def config(self) -> Config | None:
        """The config in force: the last good one that the service read."""
        setup = self.journal.fact(Fact.SETUP)
        return Config.model_validate(setup["config"]) if setup else None

    def clock(self) -> Clock:
        """The wall clock, or in a rehearsal's workspace the time that it has reached."""
        reached = self.journal.fact(Fact.REHEARSAL_TIME)
        return RehearsalClock(datetime.fromisoformat(reached)) if reached else Clock()

    def models_in_service(self) -> "dict[str, ServedModel]":
        from bot.forecast.lifecycle.manager import ServedModel

        return {row.name: ServedModel.from_json(row.record) for row in self.database.run(select(models))}

    def put_in_service(self, records: "Mapping[str, ServedModel]") -> None:
        self.database.put(models, *({"name": name, "record": each.to_json()} for name, each in records.items()))


def ledger_path(workspace: Workspace) -> Path:
    return workspace.state / "ledger.sqlite"


def open_ledger(workspace: Workspace, *, create: bool = False) -> Ledger:
    """Where there is none, and `create` is off, an empty one in memory: reading stores nothing."""
    path = ledger_path(workspace)
    if not create:
        return Ledger(path if path.exists() else None)
    workspace.state.mkdir(parents=True, exist_ok=True)
    ledger = Ledger(path)
    with ledger.transaction():
        if not ledger.journal.fact(Fact.WORKSPACE_ID):
            ledger.journal.set_fact(Fact.WORKSPACE_ID, secrets.token_hex(5))
    return ledger
