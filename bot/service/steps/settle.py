"""Bring one book up to the last close: splits, distributions, fills and a P&L line for every day."""

from collections.abc import Sequence

import numpy as np

from bot.brokers.broker import Broker, SettlementDay
from bot.brokers.choice import broker_for
from bot.core.arrays import Floats, Ints, reorder
from bot.ledger.queries.book_store import StoredBook
from bot.ledger.queries.decision_store import StoredDecision
from bot.ledger.queries.step_store import StepResult, Task
from bot.market.bars import Bars
from bot.market.corporate_actions import PriceSnapshot, distribution_yields
from bot.market.timetable import FillTime
from bot.portfolio.orders import Order
from bot.service.book_opening import benchmark_returns, open_book, rest_unlisted_books
from bot.service.context import Context
from bot.service.cycle import Cycle


def run(cycle: Cycle, task: Task) -> StepResult:
    context, bars = cycle.context, cycle.bars.until(task.through or task.day)
    broker = broker_for(context, task.book)
    with context.trade_lock:
        rest_unlisted_books(context)
        stored = open_book(context, task.book, broker, bars)
        if stored.day < bars.last_day:
            broker.fetch_statement(stored)
            _settle(cycle, stored, broker, bars)
    return StepResult(detail=f"only through {task.through}" if task.through else "")


def _settle(cycle: Cycle, stored: StoredBook, broker: Broker, bars: Bars) -> None:
    """One transaction, so that the new price snapshot is recorded together with the shares that a split rescaled."""
    context, ledger = cycle.context, cycle.context.ledger
    with ledger.transaction():
        ledger.journal.mark_logs_stale(context.calendar.next(stored.day))
        pending = ledger.orders.pending(stored.id)
        # A decision that was not traded in the morning may still name symbols that have left the config since.
        decided = () if (made := ledger.decisions.latest(stored.id, stored.day)) is None else made.decision.symbols
        stored.book = stored.book.with_symbols([*cycle.symbols, *decided, *(order.symbol for order in pending)])
        prices, benchmark = bars.select(stored.book.symbols), benchmark_returns(context, bars)
        first = prices.row(stored.day) + 1
        splits = stored.price_snapshot.splits_since(prices)
        ex_rows = _ex_rows(prices, first, splits, pending)
        yields, late = distribution_yields(prices), _late_distributions(context, stored, prices)
        for row in range(first, len(prices.dates)):
            split = np.where(ex_rows == row, splits, 1.0)
            # The bars are adjusted for every split so far, but a day before one is settled in the old shares.
            unadjust = np.where(ex_rows > row, splits, 1.0)
            stored.book.split(split)
            dividends = yields[row] * stored.book.values + (late if row == first else 0)
            day, is_latest = prices.dates[row].item(), row == len(prices.dates) - 1
            today = SettlementDay(
                day, prices.open[row] * unadjust, prices.close[row] * unadjust, split, dividends, is_latest
            )
            _settle_day(context, stored, broker, today, benchmark[row])
        stored.price_snapshot = PriceSnapshot.of(bars)
        ledger.books.save(stored)


def _settle_day(
    context: Context, stored: StoredBook, broker: Broker, today: SettlementDay, benchmark: float | None
) -> None:
    book = stored.book
    for index in np.flatnonzero((today.split != 1) & (book.shares > 0)):
        text = f"{book.symbols[index]}: split, {today.split[index]:g} new shares for each old one"
        context.note(today.day, "info", text, stored.name)
    activity = broker.day_activity(stored, today)
    result = book.settle(activity.fills, today.dividends, today.close)
    book.move_cash_to_correction(activity.unpaid)
    made = context.ledger.decisions.last_ordered(stored.id, before=today.day)
    is_new_version = made and made.strategy_version != book.strategy_version
    if made and is_new_version and not made.failure and made.decision.took_effect(activity.fills):
        book.strategy_version = made.strategy_version
    strategy, version = _strategy_behind_pnl(context, stored, made)
    stored.day = today.day
    context.ledger.books.record_day(
        stored,
        result,
        activity.fills._asdict() | {"dividends": today.dividends, "split": today.split},
        strategy=strategy,
        strategy_version=version,
        broker_equity=broker.equity(stored) if today.is_latest or stored.is_simulated else None,
        benchmark_pct=benchmark,
    )


def _strategy_behind_pnl(context: Context, stored: StoredBook, made: StoredDecision | None) -> tuple[str, str]:
    """The name and version of the strategy whose positions earned the P&L of the day after `stored.day`."""
    if made and made.day == stored.day and stored.is_simulated and made.fills_at == FillTime.CLOSE:
        made = context.ledger.decisions.last_ordered(stored.id, before=stored.day)  # it only filled as the day ended
    held = made or context.ledger.books.lines(stored.id, stored.day)[0]
    return held.strategy, held.strategy_version


def _ex_rows(bars: Bars, first: int, splits: Floats, pending: Sequence[Order]) -> Ints:
    """The row of each split's ex-date: as the source says, or as a fill's price shows, or else the last row."""
    rows = np.full(len(splits), len(bars.dates) - 1)
    for index in np.flatnonzero(splits != 1):
        if (reported := np.flatnonzero(bars.split[first:, index] > 0)).size:
            rows[index] = first + reported[0]
        for order in pending:
            if order.symbol == bars.symbols[index] and order.filled_quantity:
                row = max(bars.row(order.day), first)
                gap = order.fill_price / bars.close[row, index]
                # A fill nearer to the adjusted price than to the old one came after the split.
                if abs(np.log(gap)) < abs(np.log(gap / splits[index])):
                    rows[index] = min(rows[index], row)
    return rows


def _late_distributions(context: Context, stored: StoredBook, bars: Bars) -> Floats:
    """What is due for days already settled, on the shares held then, because the vendor has since adjusted them."""
    due = np.zeros(len(bars.symbols))
    for row, change in stored.price_snapshot.late_yields(bars).items():
        eve = bars.dates[row - 1].item()
        days, symbols, table = context.ledger.books.holdings(stored.id, eve, eve)
        if days:
            due += change * reorder(table["shares"][0] * table["price"][0], symbols, bars.symbols, fill=0)
    # Taking one back must not overdraw the book, nor leave the day's buys without their cash.
    return due if due.sum() >= 0 else due.clip(min=0)
