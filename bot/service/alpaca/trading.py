"""The morning at Alpaca: read the account, sell, wait for the fills, buy."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, datetime

import numpy as np

from bot.core.errors import BotError
from bot.ledger.books import StoredBook
from bot.service.alpaca.orders import AlpacaOrders
from bot.service.context import Context
from bot.service.desk import record_plan
from bot.service.timetable import trading_ends
from bot.trade.alpaca import Alpaca, Position
from bot.trade.book import DUST
from bot.trade.orders import AT_BROKER, UNSENT, Order, Purpose, State
from bot.trade.sizing import fit_to_cash

SELL_WAIT_SECONDS = 60
FILL_WAIT_SECONDS = 15
LAG_SECONDS = 12  # positions and cash can trail a fill by 10 s
LIMIT_MARGIN = 0.02
MOST_ASSET_LOOKUPS = 50
SAME_SHARES = 1e-6


def own_shares(stored: StoredBook, pending: Sequence[Order]) -> dict[str, float]:
    """What the bot has bought and not sold, today's fills included."""
    shares = defaultdict(float, zip(stored.book.symbols, stored.book.shares.tolist(), strict=True))
    for order in pending:
        shares[order.symbol] += order.sign * order.unbooked_quantity
    return {symbol: count for symbol, count in shares.items() if count > DUST}


class Trading:
    def __init__(self, context: Context, api: Alpaca, stored: StoredBook, day: date) -> None:
        self._context, self._api, self._stored, self._day = context, api, stored, day
        self._ledger = context.ledger
        self.orders = AlpacaOrders(context, api, stored)

    def trade(self) -> None:
        self.orders.sync()
        self.orders.give_up_unsent(self._stored.day, "the trading day ended first")
        if not self._is_open():
            return
        stale = [order for order in self.orders.pending() if order.state == State.OPEN and order.day < self._day]
        self.orders.cancel([order for order in stale if order.purpose == Purpose.TRADE], FILL_WAIT_SECONDS)
        positions = self._api.positions()
        self._report_differences(positions)
        record_plan(self._context, self._stored, self._day, State.PLANNED, self._ledger.journal.halted())
        self.sell(self._unsent("sell"), positions)
        self.orders.wait([order for order in self.orders.pending() if order.side == "sell"], SELL_WAIT_SECONDS)
        self._size_buys()
        self._send(self._unsent("buy"))
        self.orders.wait([order for order in self.orders.pending() if order.side == "buy"], FILL_WAIT_SECONDS)

    def sell(self, sells: Sequence[Order], positions: Mapping[str, Position]) -> None:
        """Never more than the bot bought, nor more than the broker holds."""
        own = own_shares(self._stored, self.orders.pending())
        whole = self._not_fractionable(sells, positions)
        for order in sells:
            wanted = min(order.quantity or math.inf, own.get(order.symbol, 0.0))
            available = positions.get(order.symbol, Position()).available
            order.state, order.quantity = State.READY, round(min(wanted, available), 9)
            if available < wanted - SAME_SHARES:
                order.note = f"the broker has only {max(available, 0):g} shares free"
            if order.quantity <= 0:
                order.end(State.SKIPPED, order.note or "nothing held")
            elif order.symbol in whole:
                _in_whole_shares(order)
        self._ledger.orders.save(*sells)
        self._send([order for order in sells if order.state == State.READY])

    def settled_positions(self) -> dict[str, Position]:
        """The broker's positions, once they have had time to show the latest fills."""
        positions, own = self._api.positions(), own_shares(self._stored, self.orders.pending())
        if all(positions.get(symbol, Position()).available >= shares - SAME_SHARES for symbol, shares in own.items()):
            return positions
        self._context.clock.sleep(LAG_SECONDS)
        return self._api.positions()

    def _is_open(self) -> bool:
        """A closed market would queue the orders. The broker may know of a closure that the calendar does not."""
        clock = self._api.clock()
        if clock["is_open"]:
            return True
        opens = clock.get("next_open")
        if opens and datetime.fromisoformat(opens) < trading_ends(self._context.calendar, self._day):
            raise BotError(f"Alpaca's clock says that the market is closed until {opens}. Trading waits for it.")
        self._context.note(self._day, "warning", "Alpaca's clock says that the market is closed today: no orders")
        return False

    def _report_differences(self, positions: Mapping[str, Position]) -> None:
        pending = self.orders.pending()
        in_flux = {order.symbol for order in pending if order.state not in UNSENT}
        for symbol, shares in own_shares(self._stored, pending).items():
            held = positions.get(symbol, Position()).shares
            if symbol not in in_flux and held < shares - SAME_SHARES:
                text = f"{symbol}: the ledger has {shares:g} shares and the broker {held:g}; the bot sells no more"
                self._context.note(self._day, "warning", text, self._stored.name)

    def _unsent(self, side: str) -> list[Order]:
        return [
            each
            for each in self.orders.pending()
            if each.state in UNSENT and (each.side, each.day) == (side, self._day)
        ]

    def _size_buys(self) -> None:
        """Fit all buys to the cash in one write, so that a restart midway goes on with the same amounts."""
        buys = [order for order in self._unsent("buy") if order.state == State.PLANNED]
        if not buys:
            return
        wanted = np.array([order.amount for order in buys])
        amounts = fit_to_cash(wanted, self._cash(float(wanted.sum())))
        whole = self._not_fractionable(buys, self._api.positions())
        for order, amount in zip(buys, amounts.tolist(), strict=True):
            order.state, order.amount = State.READY, amount
            if not amount:
                order.end(State.SKIPPED, "no cash left")
            elif order.symbol in whole:
                _in_whole_shares(order)
        self._ledger.orders.save(*buys)

    def _cash(self, wanted: float) -> float:
        """The bot's own cash, and no more than the account has: never buying power."""
        pending = self.orders.pending()
        reserved = sum(
            _unspent(each) for each in pending if each.side == "buy" and each.state in (State.READY, *AT_BROKER)
        )
        own = self._stored.book.cash - sum(order.sign * order.unbooked_value for order in pending) - reserved
        there = float(self._api.account().get("cash") or 0) - reserved
        if there < min(own, wanted) - 1 and any(order.side == "sell" and order.filled_quantity for order in pending):
            self._context.clock.sleep(LAG_SECONDS)
            there = float(self._api.account().get("cash") or 0) - reserved
        return min(own, there)

    def _not_fractionable(self, orders: Sequence[Order], positions: Mapping[str, Position]) -> set[str]:
        """With many symbols to ask about, it costs fewer requests to let a refusal tell."""
        unproven = [order.symbol for order in orders if positions.get(order.symbol, Position()).shares % 1 == 0]
        if len(unproven) > MOST_ASSET_LOOKUPS:
            return set()
        return {symbol for symbol in unproven if not self._api.is_fractionable(symbol)}

    def _send(self, orders: Sequence[Order]) -> None:
        busy = {order.symbol for order in self.orders.pending() if order.state in AT_BROKER}
        for order in orders:
            if obstacle := "another order is still open" if order.symbol in busy else self._obstacle(order):
                order.end(State.SKIPPED, obstacle)
                self._ledger.orders.save(order)
                continue
            self.orders.send(order)
            if order.state == State.REJECTED and order.attempt == 1 and "fractionable" in order.note:
                self._send_in_whole_shares(order)

    def _send_in_whole_shares(self, refused: Order) -> None:
        order = self.orders.ids.order(refused.day, refused.symbol, refused.side, refused.purpose, refused.attempt + 1)
        order.state, order.quantity, order.amount = State.READY, refused.quantity, refused.amount
        order.last_close, order.reason = refused.last_close, refused.reason
        _in_whole_shares(order)
        self._ledger.orders.save(order)
        if order.state == State.READY:
            self._send([order])

    def _obstacle(self, order: Order) -> str:
        if order.purpose == Purpose.FLATTEN:
            return ""
        if self._ledger.journal.is_halted(order.symbol):
            return "halted"
        return (
            "too near the close" if self._context.clock.now() >= trading_ends(self._context.calendar, order.day) else ""
        )


def _in_whole_shares(order: Order) -> None:
    """A buy gets a limit price, since an opening gap could otherwise spend more than its amount."""
    if order.amount is not None and order.last_close:
        limit = order.last_close * (1 + LIMIT_MARGIN)
        order.limit_price = round(limit, 2 if limit >= 1 else 4)
        order.quantity, order.amount = order.amount / order.limit_price, None
    order.quantity = float(math.floor((order.quantity or 0) + DUST))
    if not order.quantity:
        order.end(State.SKIPPED, "not fractionable, and less than one share")


def _unspent(order: Order) -> float:
    most = order.amount or (order.quantity or 0) * (order.limit_price or order.last_close or order.fill_price)
    return max(most - order.filled_quantity * order.fill_price, 0.0)
