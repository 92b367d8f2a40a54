"""The SQLite file: durability, transactions and migrations."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Executable, NullPool, Row, Table, create_engine
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DBAPIError, IntegrityError

from bot.core.errors import BotError
from bot.ledger.schema import VERSION

SqlRow = Row[*tuple[Any, ...]]


class LedgerError(BotError):
    """The ledger could not be read or written. What was committed before is intact."""


class Database:
    def __init__(self, path: Path | None) -> None:
        """With no path, an empty ledger in memory."""
        self.path = path
        engine = create_engine(
            URL.create("sqlite", database=str(path or ":memory:")),
            poolclass=NullPool,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            connect_args={"timeout": 60, "check_same_thread": False},
        )
        self._in_transaction = False
        with self._explained():
            self.connection = engine.connect()
        # Held open, so that only `transaction` commits: Alembic would otherwise do so midway.
        self.connection.begin()
        self._sql("PRAGMA journal_mode = WAL")
        self._sql("PRAGMA synchronous = FULL")
        if self._version() != VERSION:
            self._migrate()

    def run(self, statement: Executable, rows: Sequence[Mapping[str, Any]] | None = None) -> Sequence[SqlRow]:
        with self._explained():
            result = self.connection.execute(statement, rows)
            return result.all() if result.returns_rows else ()

    def first(self, statement: Executable) -> SqlRow | None:
        return next(iter(self.run(statement)), None)

    def put(self, table: Table, *rows: Mapping[str, Any]) -> None:
        """Insert rows, replacing those with the same key."""
        if rows:
            with self.transaction():
                self.run(insert(table).prefix_with("OR REPLACE"), rows)

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        """All or nothing; one inside another joins it. With `writing=False`, a steady view beside the service."""
        if self._in_transaction:
            yield
            return
        self._sql("BEGIN IMMEDIATE" if writing else "BEGIN")
        self._in_transaction = True
        try:
            yield
            self._sql("COMMIT")
        finally:
            self._in_transaction = False
            self._driver.rollback()

    def copy_to(self, path: Path) -> None:
        """A consistent copy, even while another process writes."""
        with self._explained(), closing(sqlite3.connect(path)) as copy:
            self._driver.backup(copy)

    def is_sound(self) -> bool:
        return self._sql("PRAGMA quick_check") == [("ok",)]

    def close(self) -> None:
        self.connection.close()

    @property
    def _driver(self) -> sqlite3.Connection:
        driver: Any = self.connection.connection.driver_connection
        return driver  # type: ignore[no-any-return]

    def _sql(self, text: str) -> list[Any]:
        with self._explained():
            return self._driver.execute(text).fetchall()

    def _version(self) -> str | None:
        if not self._sql("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"):
            return None
        return str(self._sql("SELECT version_num FROM alembic_version")[0][0])

    def _migrate(self) -> None:
        from alembic import command, config, util

        settings = config.Config(attributes={"connection": self.connection})
        settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        try:
            with self.transaction(), self._explained():
                command.upgrade(settings, "head")
        except util.CommandError:
            raise LedgerError(f"{self.path} was written by a newer paperbot. Upgrade paperbot to open it.") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            cure = "Check the disk's free space; if the file is damaged, restore a backup."
            raise LedgerError(f"The ledger {self.path} cannot be used: {cause}. {cure}") from None
