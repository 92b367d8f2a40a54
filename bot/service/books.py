"""Keeping the ledger's books in step with the config and the broker's account."""

import numpy as np

from bot.brokers.broker import Broker
from bot.brokers.simulator import Simulator
from bot.core.config import ACCOUNT
from bot.core.errors import some
from bot.ledger.queries.book_store import StoredBook
from bot.market.bars import Bars
from bot.market.corporate_actions import PriceSnapshot
from bot.portfolio.book import Book, Fills
from bot.service.context import Context
from bot.service.settling import benchmark_changes


def broker_for(context: Context, book: str) -> Broker:
    if book == ACCOUNT and context.config.broker.kind == "alpaca":
        from bot.brokers.alpaca.account import AlpacaBroker

        return AlpacaBroker(context)
    return Simulator(context)


def rest_unlisted_books(context: Context) -> None:
    for row in context.ledger.books.listed():
        if row.name not in context.config.books:
            context.ledger.books.set_status(row.id, "resting")
            context.logs_change_from(row.day)


def open_book(context: Context, name: str, desk: Broker, bars: Bars) -> StoredBook:
    """The book of that name at that broker's account: each pair has a history of its own."""
    books = context.ledger.books
    current = books.active(name)
    if current and current.venue == desk.venue:
        return current
    owners = desk.shares_held()  # before the transaction, which must not wait on the network
    with context.ledger.transaction():
        if current:
            books.set_status(current.id, "resting")
            text = f"the broker's account changed from {current.venue} to {desk.venue}; the old history is kept apart"
            context.note(bars.last_day, "warning", text, name)
        for row in books.listed("resting"):
            if (row.name, row.venue) == (name, desk.venue):
                books.set_status(row.id, "active")
                return books.get(row.id)
        stored = _start(context, name, desk, bars)
        if owners:
            stored.at_broker = stored.at_broker | {"owners": owners}
            books.save(stored)
            text = f"shares of {some(owners)} in the account are not the bot's, and are left alone"
            context.note(bars.last_day, "info", text, name)
        return stored


def _start(context: Context, name: str, desk: Broker, bars: Bars) -> StoredBook:
    symbols, spec = context.market.symbols(), context.setup.spec_of(name)
    book = Book.open(symbols, min(desk.starting_cash(), context.config.limits.capital or np.inf))
    fills, nothing = Fills.none(len(symbols)), np.zeros(len(symbols))
    result = book.settle(fills, nothing, bars.rows(-1, None).select(symbols).close[0])
    stored = context.ledger.books.create(name, desk.venue, bars.last_day, book, PriceSnapshot.of(bars))
    context.ledger.books.record_day(
        stored,
        result,
        fills._asdict() | {"dividends": nothing, "split": nothing + 1},
        strategy=spec.name,
        rule=spec.rule(symbols),
        broker_equity=desk.equity(stored),
        benchmark_pct=None if benchmark_changes(context, bars)[-1] is None else 0.0,
    )
    return stored
