"""The evening at Alpaca: book the fills, and account for what the broker did differently from the market."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from bot.brokers.alpaca.client import Json, Position
from bot.brokers.alpaca.trading import SAME_SHARES
from bot.brokers.broker import BrokerContext, DayActivity, SettlementDay
from bot.brokers.planning import book_entry
from bot.core.arrays import Floats
from bot.ledger.queries.book_store import StoredBook
from bot.portfolio.book import Fills
from bot.portfolio.orders import Order, Purpose
from bot.portfolio.simulated_fills import has_stopped_trading

# A fill this far from the last close, on a day with no usable bar, may be on a new share basis.
_SUSPECT_MOVE = 1.2
_PAYOUT_OVERLAP = timedelta(days=10)


@dataclass(frozen=True)
class Statement:
    """What the broker says now."""

    positions: Mapping[str, Position]
    dividends: Sequence[Json] | None  # None if they could not be read


def payouts_from(stored: StoredBook) -> date:
    """The first day whose dividend payments to ask for. Alpaca can list one late, so this goes some days back."""
    return max(stored.day - _PAYOUT_OVERLAP, stored.started)


class Reconciliation:
    """One day of one book, compared with the broker's statement."""

    def __init__(self, context: BrokerContext, stored: StoredBook, today: SettlementDay, statement: Statement) -> None:
        self._context, self._stored, self._today, self._statement = context, stored, today, statement
        self._book = stored.book
        self._column = {symbol: index for index, symbol in enumerate(self._book.symbols)}
        self._price = np.where(np.isnan(today.close), self._book.price, today.close)
        self._awaits_bar = np.isnan(today.close) & ~has_stopped_trading(self._book, today.close)
        self._fills = Fills.none(len(self._column))
        self._owners: dict[str, float] = dict(stored.at_broker.get("owners", {}))

    def day_activity(self) -> DayActivity:
        pending = self._context.ledger.orders.pending(self._stored.id)
        unpaid = self._today.dividends + self._unapplied_splits(pending)
        self._book_fills(pending)
        self._take_in_oversold()
        if self._today.is_latest:
            self._compare_positions(self._context.ledger.orders.pending(self._stored.id))
            unpaid = unpaid - self._paid_dividends(self._book.correction + unpaid)
        self._stored.at_broker = self._stored.at_broker | {"owners": self._owners}
        return DayActivity(self._fills, unpaid)

    def _unapplied_splits(self, pending: Sequence[Order]) -> Floats:
        """Undo each split that Alpaca did not apply, by a made-up fill at the close. Returns the value owed."""
        unpaid = np.zeros(len(self._column))
        for index in np.flatnonzero((self._today.split != 1) & (self._book.shares > 0)).tolist():
            symbol, ratio = self._book.symbols[index], float(self._today.split[index])
            old = float(self._book.shares[index]) / ratio
            traded = sum(order.sign * order.unbooked_quantity for order in pending if order.symbol == symbol)
            before, held = old + self._owners.get(symbol, 0.0), self._held(symbol) - traded
            if abs(held - before * ratio) < abs(held - before):  # the broker did apply it
                self._owners[symbol] = self._owners.get(symbol, 0.0) * ratio
                continue
            missing = old * (ratio - 1)
            unpaid[index] = missing * self._price[index]
            self._fills.add(index, -missing, -unpaid[index])
            self._note(f"{symbol}: Alpaca did not apply the split; the correction is {unpaid[index]:,.2f}")
        return unpaid

    def _book_fills(self, pending: Sequence[Order]) -> None:
        booked = []
        for order in pending:
            index = self._column[order.symbol]
            if order.day > self._today.day or not order.unbooked_quantity:
                continue
            last = self._book.price[index] = self._book.price[index] or order.fill_price
            if self._awaits_bar[index] and max(order.fill_price / last, last / order.fill_price) > _SUSPECT_MOVE:
                continue  # it is booked once a bar shows whether there was a split
            self._fills.add(index, order.sign * order.unbooked_quantity, order.sign * order.unbooked_value)
            order.mark_booked(self._today.day)
            if order.day == self._today.day and not np.isnan(self._today.open[index]):
                order.open_price = float(self._today.open[index])
            booked.append(order)
        self._context.ledger.orders.save(*booked)
        if any((order.day, order.purpose) == (self._today.day, Purpose.TRADE) for order in booked):
            self._mark_decision_ordered()

    def _mark_decision_ordered(self) -> None:
        """A restored ledger may hold the decision behind these fills as one still to be traded."""
        decisions = self._context.ledger.decisions
        if (made := decisions.latest(self._stored.id, self._stored.day)) and not made.ordered:
            decisions.mark_ordered(made.id)

    def _take_in_oversold(self) -> None:
        """A ledger restored from before an `adopt` finds sales of shares that it never had. They are no profit."""
        excess = self._fills.sold - self._fills.bought - self._book.shares
        for index in np.flatnonzero(excess > SAME_SHARES).tolist():
            symbol, shares = self._book.symbols[index], float(excess[index])
            self._book.take_in(symbol, shares, float(self._price[index]))
            self._note(f"{symbol}: {shares:g} shares were sold that this ledger never bought; taken as adopted")

    def _compare_positions(self, unsettled: Sequence[Order]) -> None:
        """The broker's extra shares are the owner's. Shares that it no longer holds leave the book at the close."""
        shares = self._book.shares + self._fills.bought - self._fills.sold
        has_orders = {order.symbol for order in unsettled if order.unbooked_quantity or order.day >= self._today.day}
        for symbol in sorted({*self._statement.positions, *self._book.symbols, *self._owners} - has_orders):
            index = self._column.get(symbol)
            own, held = 0.0 if index is None else float(shares[index]), self._held(symbol)
            if index is not None and own and self._awaits_bar[index]:
                continue  # a difference may be a split that the bars do not show yet
            missing = own - max(held, 0.0)
            if index is not None and missing > SAME_SHARES:
                self._write_off(index, missing)
                own -= missing
            if abs(held - own - self._owners.get(symbol, 0.0)) > SAME_SHARES:
                text = f"{symbol}: {held - own:g} shares in the account are not the bot's, and are left alone"
                self._context.note(self._today.day, "info", text, self._stored.name)
            self._owners[symbol] = round(held - own, 9)
        self._owners = {symbol: count for symbol, count in self._owners.items() if abs(count) > SAME_SHARES}

    def _write_off(self, index: int, missing: float) -> None:
        symbol, price = self._book.symbols[index], float(self._price[index])
        reason = f"the broker no longer holds {missing:g} of the bot's shares; booked as sold at the close"
        order = self._context.order_ids(self._stored.id).order(self._today.day, symbol, "sell", Purpose.MISSING)
        self._context.ledger.orders.save(book_entry(order, missing, price, reason))
        self._fills.add(index, -missing, -missing * price)
        self._note(f"{symbol}: {reason}")

    def _paid_dividends(self, owed: Floats) -> Floats:
        """A dividend that the broker does pay turns the correction back into cash."""
        paid, counted = np.zeros(len(owed)), self._stored.at_broker.get("payouts", [])
        if self._statement.dividends is None:
            return paid
        for payout in self._statement.dividends:
            index = self._column.get(payout.get("symbol", ""))
            if index is not None and payout["id"] not in counted:
                paid[index] += float(payout.get("net_amount") or 0)
        self._stored.at_broker = self._stored.at_broker | {
            "payouts": [each["id"] for each in self._statement.dividends]
        }
        return np.clip(paid, 0, np.maximum(owed, 0))

    def _held(self, symbol: str) -> float:
        return self._statement.positions.get(symbol, Position()).shares

    def _note(self, text: str) -> None:
        self._context.note(self._today.day, "warning", text, self._stored.name)
