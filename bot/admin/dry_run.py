"""The orders that would be placed, worked out on a copy of the ledger."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import delete

from bot.brokers.planning import orders_of
from bot.core.clock import Clock
from bot.core.config import ACCOUNT
from bot.core.errors import BotError
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.ledger.ledger import Ledger, open_ledger
from bot.ledger.queries.decision_store import StoredDecision
from bot.ledger.queries.journal import EVERYTHING
from bot.ledger.queries.step_store import Step, Task
from bot.ledger.schema import decisions, steps
from bot.portfolio.orders import Order
from bot.service.context import Context
from bot.service.cycle import Cycle
from bot.service.daily_cycle import evening_tasks
from bot.service.runner import run_step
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
            context = Context(workspace, ledger, clock, executor, setup)
            day, account = context.market.last_complete_day(), ledger.books.active(ACCOUNT)
            if account is None:  # price files may have ended long ago
                day = context.market.load(context.market.symbols()).last_day
            elif account.day > day:
                raise BotError(f"The ledger has reached {account.day}, which is after the clock's time.")
            earlier = account and ledger.decisions.latest(account.id, day)
            return _orders(context, _decide_again(context, day), placed=bool(earlier and earlier.ordered))


def _decide_again(context: Context, day: date) -> StoredDecision:
    """Run the evening's steps on the copy, as if the account had not decided or traded from that close."""
    ledger, cycle = context.ledger, Cycle(context, day, is_dry_run=True)
    ledger.database.run(delete(decisions).where(decisions.c.day == day))
    ledger.database.run(delete(steps).where(steps.c.day == day, steps.c.step == Step.TRADE))
    # A run with no fingerprint makes `decide` due again, while its earlier runs still tell `refresh` not to wait.
    ledger.steps.begin(Task(day, Step.DECIDE, ACCOUNT), context.clock.now())
    while True:
        runs = ledger.steps.latest(day)
        task = next((task for task in evening_tasks(runs, day, context.setup) if not runs.is_done(task)), None)
        if task is None:
            break
        if failure := run_step(cycle, task):
            raise failure
    account = ledger.books.active(ACCOUNT)
    made = account and ledger.decisions.latest(account.id, day)
    assert made
    return made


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
