"""The orders that would be placed, worked out on a copy of the ledger."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.brokers.broker import orders_of
from bot.core.clock import Clock
from bot.core.config import ACCOUNT
from bot.core.errors import BotError
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.ledger.ledger import Ledger, open_ledger
from bot.ledger.queries.decision_store import StoredDecision
from bot.ledger.queries.journal import EVERYTHING
from bot.portfolio.orders import Order
from bot.service.context import Context
from bot.service.evening import run_evening
from bot.service.setup import Setup, check_clock, verify


def dry_run(workspace: Workspace, clock: Clock | None = None, strategy: str | None = None) -> tuple[list[Order], str]:
    """The account's orders under the files as they are now, or with `strategy` swapped in; and a remark on them."""
    config = workspace.config()
    setup = Setup.of(config.model_copy(update={"strategy": strategy or config.strategy, "shadows": ()}), workspace)
    with TemporaryDirectory() as folder, Executor() as executor:
        with open_ledger(workspace) as real:
            real.database.copy_to(copy := Path(folder) / "ledger.sqlite")
        with Ledger(copy) as ledger:
            before = Setup.last_good(ledger)
            clock = clock or ledger.clock()
            check_clock(ledger, clock)
            verify(setup, before, workspace, clock, executor)
            context = Context(
                workspace, ledger, clock, executor, replace(setup, edited_at=datetime.min.replace(tzinfo=UTC))
            )
            day, account = context.market.last_complete_day(), ledger.books.active(ACCOUNT)
            if account is None:  # price files may have ended long ago
                day = context.market.load(context.market.symbols()).last_day
            placed = account and (made := ledger.decisions.latest(account.id, day)) and made.traded
            if account and account.day > day:
                raise BotError(f"The ledger has reached {account.day}, which is after the clock's time.")
            ledger.decisions.forget(day)
            run_evening(context, day)
            account = ledger.books.active(ACCOUNT)
            assert account
            made = ledger.decisions.latest(account.id, day)
            assert made
            return _orders(context, made, bool(placed))


def _orders(context: Context, made: StoredDecision, placed: bool) -> tuple[list[Order], str]:
    if made.failure:
        raise BotError(f"{made.strategy} failed, so the book would be held: {made.failure}")
    tomorrow, halted = context.calendar.next(made.day), context.ledger.journal.halted()
    orders = orders_of(made.decision, context.order_ids(made.book_id), tomorrow)
    allowed = [order for order in orders if not {order.symbol, EVERYTHING} & halted]
    remark = f"{made.strategy} would place {len(allowed)} orders on {tomorrow}, sized from the close of {made.day}."
    if len(allowed) < len(orders):
        remark += f" A halt holds back {len(orders) - len(allowed)} more."
    if placed:
        remark += " That day's orders have already been placed, so the next decision comes after its close."
    return allowed, remark
