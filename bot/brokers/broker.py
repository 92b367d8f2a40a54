"""The one interface to a broker, and what its two forms share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Protocol

import numpy as np

from bot.core.arrays import Floats
from bot.ledger.queries.book_store import StoredBook
from bot.ledger.queries.journal import EVERYTHING
from bot.portfolio.book import Fills
from bot.portfolio.decision import Decision
from bot.portfolio.orders import Order, OrderIds, Purpose, State
from bot.service.context import Context


@dataclass(frozen=True)
class TradingDay:
    """A day being settled. Arrays follow the book's symbols, on that day's share basis."""

    day: date
    open: Floats
    close: Floats
    split: Floats  # new shares per old, already applied to the book
    dividends: Floats
    is_latest: bool


@dataclass(frozen=True)
class DayActivity:
    """What happened at the broker that day."""

    fills: Fills
    unpaid: Floats  # cash that the fills and dividends imply, and that the broker did not move


class Broker(Protocol):
    venue: str

    def starting_cash(self) -> float: ...

    def shares_held(self) -> dict[str, float]:
        """What the account holds. When a book starts, all of it is the owner's."""

    def trade(self, stored: StoredBook, day: date) -> None:
        """The morning: place the orders of the decision made from the last close."""

    def collect(self, stored: StoredBook) -> None:
        """The evening: ask the broker for whatever `dealings` will need."""

    def dealings(self, stored: StoredBook, today: TradingDay) -> DayActivity:
        """Marks the day's orders as booked. Runs inside a transaction, so uses no network."""

    def equity(self, stored: StoredBook) -> float | None:
        """The broker's own figure, now."""

    def cancel(self, stored: StoredBook, symbol: str) -> list[Order]:
        """Cancel the bot's open orders in `symbol`, or in EVERYTHING. Returns those that it canceled."""

    def flatten(self, stored: StoredBook, symbol: str) -> list[Order]:
        """Sell the bot's holding of `symbol`, or of EVERYTHING."""


def orders_of(decision: Decision, ids: OrderIds, day: date) -> list[Order]:
    orders = []
    for index in [*np.flatnonzero(decision.sell), *np.flatnonzero(decision.buy)]:
        sell, buy = float(decision.sell[index]), float(decision.buy[index])
        order = ids.order(day, decision.symbols[index], "sell" if sell else "buy", Purpose.TRADE)
        order.quantity, order.amount = sell or None, buy or None
        order.last_close, order.reason = float(decision.price[index]), decision.explain(index)
        orders.append(order)
    return orders


def record_plan(context: Context, stored: StoredBook, day: date, state: State, halted: Collection[str]) -> None:
    """Turn the decision made from the close before `day` into recorded orders, once."""
    ledger = context.ledger
    with ledger.transaction():
        made = ledger.decisions.latest(stored.id, context.calendar.previous(day))
        if made is None or made.traded or (stored.is_simulated and not made.before_open):
            return
        # Orders taken in from the broker, as after a restored backup, stand in for the plan's.
        taken = {order.symbol for order in ledger.orders.between(stored.id, day, day) if order.purpose == Purpose.TRADE}
        leaving = {order.symbol for order in ledger.orders.pending(stored.id) if order.purpose == Purpose.FLATTEN}
        plan = [
            each for each in orders_of(made.decision, context.order_ids(stored.id), day) if each.symbol not in taken
        ]
        for order in plan:
            order.state = state
            if order.symbol in halted or EVERYTHING in halted:
                order.end(State.SKIPPED, "halted")
            elif order.symbol in leaving:
                order.end(State.SKIPPED, "being flattened")
        ledger.orders.save(*plan)
        ledger.decisions.mark_traded(made.id)


def flatten_orders(context: Context, stored: StoredBook, day: date, symbols: Sequence[str]) -> list[Order]:
    """New orders, numbered after any earlier attempt of that day."""
    earlier = [each.symbol for each in context.ledger.orders.between(stored.id, day, day) if each.purpose == "flatten"]
    ids = context.order_ids(stored.id)
    orders = [ids.order(day, symbol, "sell", Purpose.FLATTEN, earlier.count(symbol) + 1) for symbol in symbols]
    for order in orders:
        order.reason = "flatten"
    return orders


def book_entry(order: Order, shares: float, price: float, reason: str) -> Order:
    """Shares that enter or leave a book without an order being placed."""
    order.state, order.reason = State.FILLED, reason
    order.quantity = order.filled_quantity = shares
    order.fill_price = price
    order.mark_booked(order.day)
    return order
