"""What the owner can do beside the running service: halt, flatten, adopt and reset."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bot.brokers.broker import Broker, book_entry
from bot.core.config import ACCOUNT
from bot.core.errors import BadInput, BotError, some, suggest
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.ledger.ledger import open_ledger
from bot.ledger.queries.book_store import StoredBook
from bot.ledger.queries.journal import EVERYTHING
from bot.market.corporate_actions import PriceSnapshot
from bot.portfolio.orders import Order, Purpose
from bot.service.books import broker_for
from bot.service.context import Context
from bot.service.publishing import Publisher
from bot.service.setup import Setup


@contextmanager
def operating(workspace: Workspace) -> Iterator[Context]:
    """Works under the last good config, so that a broken edit never stands in the way of a halt."""
    with open_ledger(workspace) as existing:
        setup = Setup.last_good(existing) or Setup.of(workspace.config(), workspace)
    with open_ledger(workspace, create=True) as ledger:
        context = Context(workspace, ledger, ledger.clock(), Executor(), setup)
        yield context
        if ledger.books.listed(None):
            Publisher().write_logs(context)


def halt(context: Context, symbol: str) -> list[Order]:
    """Stop new orders, and return the open ones that were canceled."""
    if symbol != EVERYTHING:
        account = context.ledger.books.active(ACCOUNT)
        known = {*context.market.symbols(), *(account.book.symbols if account else ())}
        if symbol not in known:
            raise BadInput(f"The bot does not trade {symbol}. {suggest(symbol, known)}")
    context.ledger.journal.halt(symbol, context.clock.now())
    _record(context, f"Halted {_in_words(symbol)}")
    with context.trade_lock:
        account = context.ledger.books.active(ACCOUNT)
        if account is None:
            return []
        try:
            return _desk(context, account).cancel(account, symbol)
        except BotError as error:
            raise BotError(f"No new orders will be placed, but open ones may not be canceled. {error}") from None


def resume(context: Context, symbol: str) -> None:
    journal = context.ledger.journal
    if symbol != EVERYTHING and EVERYTHING in journal.halted():
        raise BadInput("Everything is halted. Run `paperbot resume` with no symbol.")
    if symbol != EVERYTHING and symbol not in journal.halted():
        raise BadInput(f"{symbol} is not halted. Halted: {some(sorted(journal.halted())) or 'nothing'}.")
    journal.resume(symbol)
    _record(context, f"Resumed {_in_words(symbol)}")


def flatten(context: Context, symbol: str) -> list[Order]:
    halt(context, symbol)
    with context.trade_lock:
        account = context.ledger.books.active(ACCOUNT)
        return _desk(context, account).flatten(account, symbol) if account else []


def adopt(context: Context, symbol: str) -> float:
    """Hand the owner's shares of `symbol` to the bot, at the book's last close. Returns how many."""
    from bot.brokers.alpaca.account import AlpacaBroker

    ledger = context.ledger
    with context.trade_lock:
        account = ledger.books.active(ACCOUNT)
        if account is None or not isinstance(desk := _desk(context, account), AlpacaBroker):
            raise BadInput("Only an Alpaca account that the bot has run on can hold shares to adopt.")
        if not (shares := desk.owners_shares(account, symbol)):
            raise BadInput(f"The account holds no shares of {symbol} that are not already the bot's.")
        if symbol not in account.book.symbols:
            context.market.refresh([symbol], required=[symbol])
        bars = context.market.load([symbol], until=account.day)
        if not len(bars.dates) or np.isnan(bars.close[-1, 0]):
            raise BadInput(f"{symbol} has no bar for {account.day} to value it at. Try again after the next close.")
        book = account.book = account.book.over([*account.book.symbols, symbol])
        book.take_in(symbol, shares, float(bars.close[-1, 0]))
        account.basis = account.basis.extended(PriceSnapshot.of(bars))
        owners = {each: count for each, count in account.at_broker.get("owners", {}).items() if each != symbol}
        account.at_broker = account.at_broker | {"owners": owners}
        attempt = len(ledger.orders.between(account.id, account.day, account.day, symbol)) + 1
        entry = context.order_ids(account.id).order(account.day, symbol, "buy", Purpose.ADOPTED, attempt)
        price = float(book.price[book.symbols.index(symbol)])
        with ledger.transaction():
            ledger.books.save(account)
            ledger.orders.save(book_entry(entry, shares, price, "adopted from the owner; no cash was paid"))
            if made := ledger.decisions.latest(account.id, account.day):
                ledger.decisions.mark_outdated(made.id)
            ledger.journal.reopen(account.day, "evening")
            _record(context, f"{symbol}: adopted {shares:g} shares at {price:,.2f}")
    return shares


def reset(context: Context, name: str) -> StoredBook:
    """Archive a book. The service starts a new one."""
    ledger = context.ledger
    with context.trade_lock:
        stored = ledger.books.active(name)
        if stored is None:
            raise BadInput(f"There is no book '{name}'. {suggest(name, (row.name for row in ledger.books.listed()))}")
        if not stored.is_simulated and (desk := broker_for(context, name)).venue == stored.venue:
            desk.cancel(stored, EVERYTHING)
        with ledger.transaction():
            ledger.books.set_status(stored.id, "archived")
            ledger.journal.reopen(stored.day, "evening")
            _record(context, f"Archived the book {name}")
    return stored


def _desk(context: Context, account: StoredBook) -> Broker:
    desk = broker_for(context, ACCOUNT)
    if desk.venue != account.venue:
        raise BotError("The broker's account is not the one in the ledger. Run `paperbot run --once` first.")
    return desk


def _record(context: Context, text: str) -> None:
    day = context.day_in_progress
    context.note(day, "info", f"{text} ({context.clock.now().astimezone(context.calendar.zone):%H:%M:%S})")
    context.logs_change_from(min(day, context.market.last_complete_day()))


def _in_words(symbol: str) -> str:
    return "everything" if symbol == EVERYTHING else symbol
