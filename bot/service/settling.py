"""Bringing a book up to the last close: splits, distributions, fills and a P&L line for every day."""

from collections.abc import Sequence

import numpy as np

from bot.brokers.broker import Broker, TradingDay
from bot.core.arrays import Floats, Ints, fill_forward, reorder
from bot.ledger.queries.book_store import StoredBook
from bot.market.bars import Bars
from bot.market.corporate_actions import PriceSnapshot, distribution_yields
from bot.portfolio.orders import Order
from bot.service.context import Context


def settle(context: Context, stored: StoredBook, desk: Broker, bars: Bars) -> None:
    """One transaction, so that a change of share basis is recorded together with the rescaled shares."""
    if stored.day >= bars.last_day:
        return
    desk.collect(stored)
    ledger = context.ledger
    with ledger.transaction():
        pending = ledger.orders.pending(stored.id)
        # A decision that was not traded in the morning may still name symbols that have left the config since.
        decided = () if (made := ledger.decisions.latest(stored.id, stored.day)) is None else made.decision.symbols
        stored.book = stored.book.over([*context.market.symbols(), *decided, *(order.symbol for order in pending)])
        own, benchmark = bars.select(stored.book.symbols), benchmark_changes(context, bars)
        first = own.row(stored.day) + 1
        splits = stored.basis.splits_since(own)
        ex_rows = _ex_rows(own, first, splits, pending)
        yields, late = distribution_yields(own), _late_distributions(context, stored, own)
        for row in range(first, len(own.dates)):
            split, basis = np.where(ex_rows == row, splits, 1.0), np.where(ex_rows > row, splits, 1.0)
            stored.book.split(split)
            dividends = yields[row] * stored.book.values + late * (row == first)
            day, is_latest = own.dates[row].item(), row == len(own.dates) - 1
            today = TradingDay(day, own.open[row] * basis, own.close[row] * basis, split, dividends, is_latest)
            _settle_day(context, stored, desk, today, benchmark[row])
        stored.basis = PriceSnapshot.of(bars)
        ledger.books.save(stored)


def benchmark_changes(context: Context, bars: Bars) -> list[float | None]:
    prices = bars.select([context.config.benchmark]).adj_close
    changes = prices[1:, 0] / fill_forward(prices)[:-1, 0] - 1
    return [None, *(None if np.isnan(change) else change for change in changes.tolist())]


def _settle_day(context: Context, stored: StoredBook, desk: Broker, today: TradingDay, benchmark: float | None) -> None:
    book = stored.book
    for index in np.flatnonzero((today.split != 1) & (book.shares > 0)):
        text = f"{book.symbols[index]}: split, {today.split[index]:g} new shares for each old one"
        context.note(today.day, "info", text, stored.name)
    dealings = desk.dealings(stored, today)
    result = book.settle(dealings.fills, today.dividends, today.close)
    book.withhold(dealings.unpaid)
    in_force = context.ledger.decisions.in_force(stored.id, today.day)
    if in_force is None:
        last = context.ledger.books.lines(stored.id, stored.day)[0]
        strategy, rule = last.strategy, last.rule
    else:
        strategy, rule = in_force.strategy, in_force.rule
        if book.rule != rule and not in_force.failure and in_force.decision.took_effect(dealings.fills):
            book.rule = rule
    stored.day = today.day
    context.ledger.books.record_day(
        stored,
        result,
        dealings.fills._asdict() | {"dividends": today.dividends, "split": today.split},
        strategy=strategy,
        rule=rule,
        broker_equity=desk.equity(stored) if today.is_latest or stored.is_simulated else None,
        benchmark_pct=benchmark,
    )


def _ex_rows(bars: Bars, first: int, splits: Floats, pending: Sequence[Order]) -> Ints:
    """When each split took effect: as the source says, or a fill's price shows, or else on the last day."""
    rows = np.full(len(splits), len(bars.dates) - 1)
    for index in np.flatnonzero(splits != 1):
        if (reported := np.flatnonzero(bars.split[first:, index] > 0)).size:
            rows[index] = first + reported[0]
        for order in pending:
            if order.symbol == bars.symbols[index] and order.filled_quantity:
                row = max(bars.row(order.day), first)
                gap = order.fill_price / bars.close[row, index]
                if abs(np.log(gap)) < abs(np.log(gap / splits[index])):
                    rows[index] = min(rows[index], row)
    return rows


def _late_distributions(context: Context, stored: StoredBook, bars: Bars) -> Floats:
    """What is due for days already settled, on the shares held then, because the vendor has since adjusted them."""
    due = np.zeros(len(bars.symbols))
    for row, change in stored.basis.late_yields(bars).items():
        eve = bars.dates[row - 1].item()
        days, symbols, table = context.ledger.books.holdings(stored.id, eve, eve)
        if days:
            due += change * reorder(table["shares"][0] * table["price"][0], symbols, bars.symbols, fill=0)
    # Taking one back must not overdraw the book, nor leave the day's buys without their cash.
    return due if due.sum() >= 0 else due.clip(min=0)
