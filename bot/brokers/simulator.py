"""The simulator as a broker: orders fill at the open, and are booked when the day's bar arrives."""

from datetime import date

import numpy as np

from bot.brokers.broker import DayActivity, TradingDay, book_entry, flatten_orders, record_plan
from bot.core.config import ACCOUNT
from bot.ledger.queries.book_store import SIMULATOR, StoredBook
from bot.ledger.queries.journal import EVERYTHING
from bot.portfolio.book import Fills
from bot.portfolio.orders import Order, Purpose, State
from bot.portfolio.simulated_fills import DAYS_UNTIL_DELISTED, delisted, fill_at_open, starting_cash
from bot.service.context import Context


class Simulator:
    venue = SIMULATOR

    def __init__(self, context: Context) -> None:
        self._context, self._ledger = context, context.ledger

    def starting_cash(self) -> float:
        return starting_cash(self._context.config)

    def shares_held(self) -> dict[str, float]:
        return {}

    def trade(self, stored: StoredBook, day: date) -> None:
        self._plan(stored, day, self._ledger.journal.halted())

    def collect(self, stored: StoredBook) -> None:
        """The bars are all that a simulated fill needs."""

    def dealings(self, stored: StoredBook, today: TradingDay) -> DayActivity:
        # In case the service was off that morning.
        self._plan(stored, today.day, self._ledger.journal.halted(at=self._context.calendar.open(today.day)))
        book = stored.book
        column = {symbol: index for index, symbol in enumerate(book.symbols)}
        orders = [order for order in self._ledger.orders.pending(stored.id) if order.day <= today.day]
        sell, buy = np.zeros((2, len(column)))
        for order in orders:
            index = column[order.symbol]
            if order.side == "buy":
                buy[index] = order.amount
            else:
                sell[index] = np.inf if order.quantity is None else order.quantity * today.split[index]
        fills = fill_at_open(book, sell, buy, today.open, today.close, self._context.config.broker.cost_bps)
        for order in orders:
            _fill(order, fills, column[order.symbol], today)
        for index in np.flatnonzero(delisted(book, today.close)).tolist():
            reason = f"no bar for {DAYS_UNTIL_DELISTED} days, so it became cash at its last close"
            order = self._context.order_ids(stored.id).order(today.day, book.symbols[index], "sell", Purpose.DELISTED)
            orders.append(book_entry(order, float(book.shares[index]), float(book.price[index]), reason))
            self._context.note(today.day, "warning", f"{order.symbol}: {reason}", stored.name)
        self._ledger.orders.save(*orders)
        return DayActivity(fills, np.zeros(len(column)))

    def equity(self, stored: StoredBook) -> float:
        return stored.book.equity

    def cancel(self, stored: StoredBook, symbol: str) -> list[Order]:
        """An order whose open has come has filled, though the price is not known until the evening."""
        waiting = [order for order in self._pending(stored, symbol) if order.day >= self._next_open()]
        for order in waiting:
            order.end(State.CANCELED, "halted")
        self._ledger.orders.save(*waiting)
        return waiting

    def flatten(self, stored: StoredBook, symbol: str) -> list[Order]:
        held = [each for each in stored.book.held if symbol in (each, EVERYTHING)]
        symbols = dict.fromkeys([*held, *(order.symbol for order in self._pending(stored, symbol))])
        orders = flatten_orders(self._context, stored, self._next_open(), list(symbols))
        for order in orders:
            order.state = State.OPEN  # with no quantity: whatever is held by then
        self._ledger.orders.save(*orders)
        return orders

    def _plan(self, stored: StoredBook, day: date, halted: set[str]) -> None:
        record_plan(self._context, stored, day, State.OPEN, halted if stored.name == ACCOUNT else ())

    def _pending(self, stored: StoredBook, symbol: str) -> list[Order]:
        return [order for order in self._ledger.orders.pending(stored.id) if symbol in (order.symbol, EVERYTHING)]

    def _next_open(self) -> date:
        calendar, now = self._context.calendar, self._context.clock.now()
        day = calendar.next(calendar.last_closed(now))
        return day if now < calendar.open(day) else calendar.next(day)


def _fill(order: Order, fills: Fills, index: int, today: TradingDay) -> None:
    shares = float((fills.bought if order.side == "buy" else fills.sold)[index])
    if np.isnan(today.open[index] + today.close[index]):
        order.end(State.EXPIRED, "no bar that day")
    elif not shares:
        order.end(State.SKIPPED, "no cash left" if order.side == "buy" else "nothing held")
    else:
        order.state, order.filled_quantity, order.cost = State.FILLED, shares, float(fills.costs[index])
        order.fill_price = order.open_price = float(today.open[index])
        order.mark_booked(today.day)
