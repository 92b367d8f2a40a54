"""The interface that every broker has, and what it is handed."""

from dataclasses import dataclass
from datetime import date
from typing import Protocol

from bot.core.arrays import Floats
from bot.core.clock import Clock
from bot.core.config import Config
from bot.core.workspace import Workspace
from bot.ledger.ledger import Ledger
from bot.ledger.queries.book_store import StoredBook
from bot.ledger.queries.journal import Level
from bot.market.calendar import Calendar
from bot.portfolio.book import Fills
from bot.portfolio.orders import Order, OrderIds


class BrokerContext(Protocol):
    """The part of the service's `Context` that a broker uses."""

    @property
    def workspace(self) -> Workspace: ...

    @property
    def ledger(self) -> Ledger: ...

    @property
    def clock(self) -> Clock: ...

    @property
    def config(self) -> Config: ...

    @property
    def calendar(self) -> Calendar: ...

    def order_ids(self, book_id: int) -> OrderIds: ...

    def note(self, day: date, level: Level, text: str, book: str = "") -> None: ...


class MarketClosed(Exception):
    """The broker says that the market does not open on a day that the calendar has as a trading day."""


@dataclass(frozen=True)
class SettlementDay:
    """The market's side of a day that is being settled. Arrays follow the book's symbols, in that day's shares."""

    day: date
    open: Floats
    close: Floats
    split: Floats  # new shares per old, already applied to the book
    dividends: Floats  # the money that the book is due
    is_latest: bool  # false for a missed day that is being caught up: the broker's positions say nothing about it


@dataclass(frozen=True)
class DayActivity:
    """The broker's side of that day."""

    fills: Fills
    unpaid: Floats  # cash that the fills and dividends imply, and that the broker did not move


class Broker(Protocol):
    """Call any method that changes orders with the trade lock held."""

    venue: str  # names the account. A book belongs to one venue for life

    def starting_cash(self) -> float:
        """The most that a new book could start with, before `limits.capital`."""

    def shares_held(self) -> dict[str, float]:
        """What the account holds. When a book starts, all of it is the owner's."""

    def trade(self, stored: StoredBook, day: date) -> None:
        """Place the orders of the decision made from the close before `day`. May raise MarketClosed."""

    def fetch_statement(self, stored: StoredBook) -> None:
        """Ask the broker for whatever `day_activity` will need."""

    def day_activity(self, stored: StoredBook, today: SettlementDay) -> DayActivity:
        """Also marks the day's orders as booked. Runs inside a transaction, so uses no network."""

    def equity(self, stored: StoredBook) -> float | None:
        """The broker's own figure, now."""

    def cancel(self, stored: StoredBook, symbol: str) -> list[Order]:
        """Cancel the bot's open orders in `symbol`, or in EVERYTHING. Returns those that it canceled."""

    def flatten(self, stored: StoredBook, symbol: str) -> list[Order]:
        """Sell the bot's holding of `symbol`, or of EVERYTHING."""
