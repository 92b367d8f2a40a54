"""The SQLite file: durability, transactions and migrations."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Executable, NullPool, Row, Table, create_engine
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DBAPIError, IntegrityError

from bot.core.errors import BotError
from bot.core.formats import NewerFormat
from bot.ledger.schema import REVISION

SqlRow = Row[*tuple[Any, ...]]


class LedgerError(BotError):
    """The ledger could not be read or written. What was committed before is intact."""


class Database:
    def __init__(self, path: Path | None, before_upgrade: Callable[[], None] = lambda: None) -> None:
        """With no path, an empty ledger in memory. `before_upgrade` may raise to leave an old ledger as it is."""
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
        try:
            if (revision := self._revision()) > REVISION:
                raise NewerFormat(f"The ledger {path}")
            self._sql("PRAGMA journal_mode = WAL")
            self._sql("PRAGMA synchronous = FULL")
            if revision < REVISION:
                self._migrate(before_upgrade)
        except BotError:
            self.close()
            raise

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
        """All or nothing. One inside another joins it. With `writing=False`, a snapshot for reading."""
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

    def _revision(self) -> int:
        """0 for a ledger that has no tables yet."""
        if not self._sql("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"):
            return 0
        return int(self._sql("SELECT version_num FROM alembic_version")[0][0])

    def _migrate(self, before_upgrade: Callable[[], None]) -> None:
        """One transaction, so a kill or a full disk leaves the old ledger."""
        from alembic import command, config

        settings = config.Config(attributes={"connection": self.connection})
        settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.transaction(), self._explained():
            revision = self._revision()  # read again: another process may have migrated it meanwhile
            if self.path and 0 < revision < REVISION:
                before_upgrade()
                _keep_copy(self.path, revision)
            command.upgrade(settings, "head")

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


def _keep_copy(path: Path, revision: int) -> None:
    """Save the ledger beside itself, as the earlier release left it. The caller holds the write lock."""
    draft = path.with_name(f".{path.name}.copy")
    try:
        draft.unlink(missing_ok=True)
        # SQLite cannot copy from a connection that is writing, so a second one reads.
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(draft)) as copy:
            draft.chmod(path.stat().st_mode)
            source.backup(copy)
        draft.replace(path.with_name(f"{path.stem}-revision-{revision}-{datetime.now(UTC):%Y%m%d-%H%M%S}.sqlite"))
    finally:
        draft.unlink(missing_ok=True)
