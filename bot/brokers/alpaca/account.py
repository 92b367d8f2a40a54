"""An Alpaca paper account behind the Broker interface."""

from datetime import date

from bot.brokers.alpaca.client import AlpacaClient, Json, Position
from bot.brokers.alpaca.placement import OrderPlacer
from bot.brokers.alpaca.reconciling import Reconciliation, Statement, payouts_from
from bot.brokers.alpaca.trading import FILL_WAIT_SECONDS, SAME_SHARES, WRONG_CLOCK, Rebalancing, bot_shares
from bot.brokers.broker import BrokerContext, DayActivity, SettlementDay
from bot.brokers.planning import flatten_orders
from bot.core.errors import BadInput, BotError, short_list
from bot.ledger.queries.book_store import StoredBook
from bot.ledger.queries.journal import EVERYTHING
from bot.portfolio.orders import UNSENT, Order, OrderState


class AlpacaBroker:
    def __init__(self, context: BrokerContext) -> None:
        self._context = context
        self._api = AlpacaClient(context.config.broker, context.workspace.secrets().alpaca_keys(), context.clock)
        self._account = self._api.account()
        self._statement = Statement({}, ())
        self.venue = f"alpaca:{self._account['id']}"

    def starting_cash(self) -> float:
        cash = float(self._account.get("cash") or 0)
        if cash < 0:
            raise BadInput(f"The Alpaca account's cash is {cash:,.2f}. The bot never borrows: free some cash first.")
        return cash

    def shares_held(self) -> dict[str, float]:
        return {symbol: position.shares for symbol, position in self._api.positions().items()}

    def trade(self, stored: StoredBook, day: date) -> None:
        Rebalancing(self._context, self._api, stored, day).trade()

    def fetch_statement(self, stored: StoredBook) -> None:
        context, day = self._context, self._context.calendar.last_complete(self._context.clock.now())
        # On a clock that runs ahead, the vendor's unfinished bar would pass for the close.
        if not context.clock.rehearsal and self._api.hours().now < context.calendar.close(day):
            raise BotError(WRONG_CLOCK)
        orders = OrderPlacer(context, self._api, stored)
        orders.sync()
        orders.give_up_unsent(day, "the trading day ended first")
        self._statement = Statement(self._api.positions(), self._dividends(stored, day))

    def _dividends(self, stored: StoredBook, day: date) -> list[Json] | None:
        """None if they cannot be read. They only turn a correction back into cash, which can wait for a day."""
        try:
            return self._api.dividends_since(payouts_from(stored))
        except BotError as error:
            self._context.note(
                day, "info", f"The dividends that Alpaca has paid could not be read. {error}", stored.name
            )
            return None

    def day_activity(self, stored: StoredBook, today: SettlementDay) -> DayActivity:
        return Reconciliation(self._context, stored, today, self._statement).day_activity()

    def equity(self, stored: StoredBook) -> float | None:
        equity = self._account.get("equity")
        return float(equity) if equity else None

    def cancel(self, stored: StoredBook, symbol: str) -> list[Order]:
        orders = OrderPlacer(self._context, self._api, stored)
        orders.sync()
        chosen = [order for order in orders.pending() if symbol in (order.symbol, EVERYTHING)]
        unsent = [order for order in chosen if order.state in UNSENT]
        for order in unsent:
            order.end(OrderState.SKIPPED, "halted")
        self._context.ledger.orders.save(*unsent)
        working = [order for order in chosen if order.state == OrderState.OPEN]
        orders.cancel(working, FILL_WAIT_SECONDS)
        if left := [order.symbol for order in orders.working() if symbol in (order.symbol, EVERYTHING)]:
            raise BotError(f"Alpaca has not yet canceled the orders for {short_list(left)}. Run the command again.")
        asked = {order.client_id for order in working}  # some may have filled first
        ended = self._context.ledger.orders.between(stored.id, min((order.day for order in working), default=date.max))
        return [order for order in ended if order.client_id in asked and order.state == OrderState.CANCELED]

    def flatten(self, stored: StoredBook, symbol: str) -> list[Order]:
        """With the market closed, Alpaca holds the orders until it opens."""
        calendar, now = self._context.calendar, self._context.clock.now()
        day = calendar.next(calendar.last_closed(now))
        trading = Rebalancing(self._context, self._api, stored, day)
        held = [each for each in bot_shares(stored, trading.orders.pending()) if symbol in (each, EVERYTHING)]
        sells = flatten_orders(self._context, stored, day, held)
        trading.sell(sells, trading.positions_after_lag())
        if now >= calendar.open(day):
            trading.orders.wait(sells, FILL_WAIT_SECONDS)
        sent = {order.client_id for order in sells}
        return [order for order in self._context.ledger.orders.between(stored.id, day) if order.client_id in sent]

    def owners_shares(self, stored: StoredBook, symbol: str) -> float:
        """Shares in the account that the bot did not buy."""
        trading = Rebalancing(self._context, self._api, stored, stored.day)
        trading.orders.sync()
        pending = trading.orders.pending()
        if any(order.symbol == symbol for order in trading.orders.working()):
            raise BotError(f"The bot has an open order for {symbol}. Try again when it has ended.")
        extra = self._api.positions().get(symbol, Position()).shares - bot_shares(stored, pending).get(symbol, 0.0)
        return round(extra, 9) if extra > SAME_SHARES else 0.0
