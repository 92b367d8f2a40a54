"""What the owner can do beside the running service: halt, flatten, adopt and reset."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

import numpy as np

from bot.brokers.broker import Broker
from bot.brokers.choice import broker_for
from bot.brokers.planning import book_entry
from bot.core.config import ACCOUNT
from bot.core.errors import BadInput, BotError, short_list, suggest
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.ledger.ledger import open_ledger
from bot.ledger.queries.book_store import StoredBook
from bot.ledger.queries.journal import EVERYTHING, Fact
from bot.ledger.queries.step_store import Step, StepResult, Task
from bot.market.corporate_actions import PriceSnapshot
from bot.portfolio.orders import Order, Purpose
from bot.review.log_files import write_logs
from bot.service.context import Context
from bot.service.setup import Setup


@contextmanager
def operating(workspace: Workspace) -> Iterator[Context]:
    """Works under the last good config, so that a broken edit never stands in the way of a halt."""
    with open_ledger(workspace) as existing:
        setup = Setup.last_good(existing) or Setup.of(workspace.config(), workspace)
    with open_ledger(workspace, create=True) as ledger:
        context = Context(workspace, ledger, ledger.clock(), Executor(), setup)
        yield context
        # The logs stay marked as stale, so the service writes any file that cannot be written now.
        if ledger.books.listed(None) and (stale := ledger.journal.fact(Fact.LOGS_STALE_SINCE)):
            write_logs(ledger, workspace, context.calendar, date.fromisoformat(stale))


def halt(context: Context, symbol: str) -> list[Order]:
    """Stop new orders, and return the open ones that were canceled."""
    if symbol != EVERYTHING:
        account = context.ledger.books.active(ACCOUNT)
        known = {*context.market.symbols(), *(account.book.symbols if account else ())}
        if symbol not in known:
            raise BadInput(f"The bot does not trade {symbol}. {suggest(symbol, known)}")
    with context.ledger.transaction():
        context.ledger.journal.halt(symbol, context.clock.now())
        _record(context, Step.HALT, ACCOUNT, f"Halted {_in_words(symbol)}")
    with context.trade_lock:
        account = context.ledger.books.active(ACCOUNT)
        if account is None:
            return []
        try:
            return _broker_of(context, account).cancel(account, symbol)
        except BotError as error:
            raise BotError(f"No new orders will be placed, but open ones may not be canceled. {error}") from None


def resume(context: Context, symbol: str) -> None:
    journal = context.ledger.journal
    if symbol != EVERYTHING and EVERYTHING in journal.halted():
        raise BadInput("Everything is halted. Run `paperbot resume` with no symbol.")
    if symbol != EVERYTHING and symbol not in journal.halted():
        raise BadInput(f"{symbol} is not halted. Halted: {short_list(sorted(journal.halted())) or 'nothing'}.")
    with context.ledger.transaction():
        journal.resume(symbol, context.clock.now())
        _record(context, Step.RESUME, ACCOUNT, f"Resumed {_in_words(symbol)}")


def flatten(context: Context, symbol: str) -> list[Order]:
    halt(context, symbol)
    with context.trade_lock:
        account = context.ledger.books.active(ACCOUNT)
        orders = _broker_of(context, account).flatten(account, symbol) if account else []
    _record(context, Step.FLATTEN, ACCOUNT, f"Asked to sell {_in_words(symbol)}")
    return orders


def adopt(context: Context, symbol: str) -> float:
    """Hand the owner's shares of `symbol` to the bot, at the book's last close. Returns how many."""
    from bot.brokers.alpaca.account import AlpacaBroker

    ledger = context.ledger
    with context.trade_lock:
        account = ledger.books.active(ACCOUNT)
        if account is None or not isinstance(broker := _broker_of(context, account), AlpacaBroker):
            raise BadInput("Only an Alpaca account that the bot has run on can hold shares to adopt.")
        if not (shares := broker.owners_shares(account, symbol)):
            raise BadInput(f"The account holds no shares of {symbol} that are not already the bot's.")
        if symbol not in account.book.symbols:
            context.market.refresh([symbol], required=[symbol])
        bars = context.market.load([symbol], until=account.day)
        if not len(bars.dates) or np.isnan(bars.close[-1, 0]):
            raise BadInput(f"{symbol} has no bar for {account.day} to value it at. Try again after the next close.")
        book = account.book = account.book.with_symbols([*account.book.symbols, symbol])
        book.take_in(symbol, shares, float(bars.close[-1, 0]))
        account.price_snapshot = account.price_snapshot.extended(PriceSnapshot.of(bars))
        owners = {each: count for each, count in account.at_broker.get("owners", {}).items() if each != symbol}
        account.at_broker = account.at_broker | {"owners": owners}
        attempt = len(ledger.orders.between(account.id, account.day, account.day, symbol)) + 1
        entry = context.order_ids(account.id).order(account.day, symbol, "buy", Purpose.ADOPTED, attempt)
        price = float(book.price[book.symbols.index(symbol)])
        with ledger.transaction():
            ledger.books.save(account)
            ledger.orders.save(book_entry(entry, shares, price, "adopted from the owner; no cash was paid"))
            _record(context, Step.ADOPT, ACCOUNT, f"{symbol}: adopted {shares:g} shares at {price:,.2f}")
    return shares


def reset(context: Context, name: str) -> StoredBook:
    """Archive a book. The service starts a new one."""
    ledger = context.ledger
    with context.trade_lock:
        stored = ledger.books.active(name)
        if stored is None:
            raise BadInput(f"There is no book '{name}'. {suggest(name, (row.name for row in ledger.books.listed()))}")
        if not stored.is_simulated and (broker := broker_for(context, name)).venue == stored.venue:
            broker.cancel(stored, EVERYTHING)
        with ledger.transaction():
            ledger.books.set_status(stored.id, "archived")
            _record(context, Step.RESET, name, f"Archived the book {name}")
    return stored


def _broker_of(context: Context, account: StoredBook) -> Broker:
    broker = broker_for(context, ACCOUNT)
    if broker.venue != account.venue:
        raise BotError("The broker's account is not the one in the ledger. Run `paperbot run --once` first.")
    return broker


def _record(context: Context, step: Step, book: str, text: str) -> None:
    """Record the owner's command. `adopt` and `reset` change a book, so they also ask for it to be settled again."""
    needs = Step.SETTLE if step in (Step.ADOPT, Step.RESET) else None
    now, evening = context.clock.now(), context.market.last_complete_day()
    with context.ledger.transaction():
        context.ledger.steps.record(Task(evening, step, book), StepResult(detail=text, needs=needs), now)
        context.note(context.day_in_progress, "info", f"{text} ({now.astimezone(context.calendar.zone):%H:%M:%S})")
        context.ledger.journal.mark_logs_stale(min(context.day_in_progress, evening))


def _in_words(symbol: str) -> str:
    return "everything" if symbol == EVERYTHING else symbol
