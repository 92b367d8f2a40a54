"""Books, and each one's daily P&L and holdings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import insert, select, update

from bot.core.formats import Format
from bot.ledger.database import Database, SqlRow
from bot.ledger.schema import books, holdings, pnl
from bot.market.corporate_actions import PriceSnapshot
from bot.portfolio.book import Book, DayResult, Fills
from bot.portfolio.round_trips import Holdings

SIMULATOR = "simulator"
# A resting book has left the config, or the broker's account has changed under it. It carries on if that is undone.
# An archived one never does.
Status = Literal["active", "resting", "archived"]
HOLDING_COLUMNS = ("shares", "price", "cost_basis", "pnl", "dividends", "split", *Fills._fields)
# One day's holdings: `symbols`, and a `table` with a row for each of HOLDING_COLUMNS.
HOLDINGS_FORMAT = Format("A day's holdings")
AT_BROKER_FORMAT = Format("A book's record of its broker")


@dataclass
class StoredBook:
    """A row of the `books` table: a book, with where it trades and how far it has been settled."""

    id: int
    name: str
    venue: str  # SIMULATOR, or "alpaca:" and the account's id
    started: date
    day: date  # settled through this close
    book: Book
    price_snapshot: PriceSnapshot  # the last closes as they stood then, to find later splits and dividends
    at_broker: dict[str, Any]  # `owners`: the owner's shares by symbol. `payouts`: ids of dividends already counted

    @property
    def is_simulated(self) -> bool:
        return self.venue == SIMULATOR


class BookStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def listed(self, status: Status | None = "active") -> Sequence[SqlRow]:
        """Rows of `id, name, venue, status, started, day`, oldest first."""
        columns = select(books.c.id, books.c.name, books.c.venue, books.c.status, books.c.started, books.c.day)
        return self._db.run((columns.where(books.c.status == status) if status else columns).order_by(books.c.id))

    def active(self, name: str) -> StoredBook | None:
        return next((self.get(row.id) for row in self.listed() if row.name == name), None)

    def get(self, book_id: int) -> StoredBook:
        row = self._db.run(select(books).where(books.c.id == book_id))[0]
        book, snapshot = Book.from_bytes(row.state), PriceSnapshot.from_bytes(row.price_snapshot)
        at_broker = AT_BROKER_FORMAT.from_json(row.at_broker)
        return StoredBook(row.id, row.name, row.venue, row.started, row.day, book, snapshot, at_broker)

    def create(self, name: str, venue: str, day: date, book: Book, snapshot: PriceSnapshot) -> StoredBook:
        stored = StoredBook(0, name, venue, day, day, book, snapshot, {})
        values = {"name": name, "venue": venue, "status": "active", "started": day} | _changing_columns(stored)
        stored.id = self._db.run(insert(books).values(values).returning(books.c.id))[0].id
        return stored

    def save(self, stored: StoredBook) -> None:
        self._db.run(update(books).where(books.c.id == stored.id).values(_changing_columns(stored)))

    def set_status(self, book_id: int, status: Status) -> None:
        self._db.run(update(books).where(books.c.id == book_id).values(status=status))

    def record_day(
        self, stored: StoredBook, result: DayResult, by_symbol: Mapping[str, NDArray[Any]], **line: Any
    ) -> None:
        """Add the P&L line and the holdings of `stored.day`.

        `by_symbol` gives the HOLDING_COLUMNS that a book does not keep, and `line` the remaining columns of `pnl`.
        """
        book = stored.book
        key = {"book_id": stored.id, "day": stored.day}
        before = book.equity - result.pnl
        totals = {name: getattr(result, name) for name in ("pnl", "realised", "unrealised", "dividends", "costs")}
        levels = {"equity": book.equity, "cash": book.cash, "correction": float(book.correction.sum())}
        ratios = {
            "pnl_pct": result.pnl / before if before > 0 else 0.0,
            "invested": float(book.values.sum()) / book.equity if book.equity > 0 else 0.0,
        }
        self._db.run(insert(pnl).values(key | totals | levels | ratios | line))
        columns = {
            "shares": book.shares,
            "price": book.price,
            "cost_basis": book.cost_basis,
            "pnl": result.by_symbol,
            **by_symbol,
        }
        table = np.array([columns[name] for name in HOLDING_COLUMNS])
        self._db.run(
            insert(holdings).values(
                key | {"arrays": HOLDINGS_FORMAT.to_bytes({"symbols": book.symbols, "table": table})}
            )
        )

    def lines(self, book_id: int, since: date = date.min, until: date = date.max) -> Sequence[SqlRow]:
        """Rows of the `pnl` table, oldest first."""
        return self._db.run(
            select(pnl).where(pnl.c.book_id == book_id, pnl.c.day.between(since, until)).order_by("day")
        )

    def holdings(
        self, book_id: int, since: date = date.min, until: date = date.max
    ) -> tuple[list[date], tuple[str, ...], dict[str, NDArray[Any]]]:
        """Days, symbols, and an array of (day, symbol) for each of HOLDING_COLUMNS, on each day's own share basis."""
        chosen = select(holdings).where(holdings.c.book_id == book_id, holdings.c.day.between(since, until))
        rows = self._db.run(chosen.order_by("day"))
        unpacked = (HOLDINGS_FORMAT.from_bytes(row.arrays) for row in rows)
        days = [(stored["symbols"].tolist(), stored["table"]) for stored in unpacked]
        column = {symbol: index for index, symbol in enumerate(dict.fromkeys(s for day in days for s in day[0]))}
        table = np.zeros((len(HOLDING_COLUMNS), len(days), len(column)))
        table[HOLDING_COLUMNS.index("split")] = 1
        for row, (symbols, values) in enumerate(days):
            table[:, row, [column[symbol] for symbol in symbols]] = values
        return [row.day for row in rows], tuple(column), dict(zip(HOLDING_COLUMNS, table, strict=True))

    def trading_history(self, book_id: int) -> Holdings:
        """The book's whole life on today's share basis, for round trips."""
        days, symbols, table = self.holdings(book_id)
        later_splits = table["split"].prod(axis=0) / table["split"].cumprod(axis=0)
        shares, bought, sold = (table[name] * later_splits for name in ("shares", "bought", "sold"))
        dates = np.array(days, dtype="datetime64[D]")
        return Holdings(dates, symbols, shares, table["pnl"], bought, table["bought_value"], sold, table["sold_value"])


def _changing_columns(stored: StoredBook) -> dict[str, Any]:
    return {
        "day": stored.day,
        "state": stored.book.to_bytes(),
        "price_snapshot": stored.price_snapshot.to_bytes(),
        "at_broker": AT_BROKER_FORMAT.to_json(stored.at_broker),
    }
