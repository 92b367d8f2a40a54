"""Past orders as rows, what the next ones will be, and why others were not made."""

from datetime import date
from typing import NamedTuple

import numpy as np
from sqlalchemy import case, func, select

from bot.core.errors import short_list
from bot.ledger.ledger import Ledger
from bot.ledger.schema import orders
from bot.portfolio.decision import Decision
from bot.portfolio.orders import Purpose
from bot.portfolio.reasons import WORDS
from bot.review.views.rows import Row
from bot.review.wording import upper_first

ORDER_COLUMNS = (
    *("client_order_id", "date", "symbol", "side", "status", "quantity", "amount", "filled_quantity", "fill_price"),
    *("cost", "reason", "note", "purpose", "limit_price", "open_price", "booked_on"),
)
_STORED_AS = {"client_order_id": "client_id", "date": "day", "status": "state"}


class Slippage(NamedTuple):
    """Two sums of money over some fills."""

    lost: float  # against filling at the day's open with no costs
    traded: float  # the fills' value at those opens


def order_rows(
    ledger: Ledger,
    book_id: int,
    first: date = date.min,
    last: date = date.max,
    symbol: str | None = None,
    latest: int | None = None,
) -> list[Row]:
    """Rows of `ORDER_COLUMNS`, oldest first, with each day's sells before its buys. `latest` keeps that many."""
    query = select(*(orders.c[_STORED_AS.get(name, name)] for name in ORDER_COLUMNS))
    query = query.where(orders.c.book_id == book_id, orders.c.day.between(first, last))
    if symbol:
        query = query.where(orders.c.symbol == symbol)
    newest_first = (orders.c.day.desc(), orders.c.side, orders.c.symbol.desc(), orders.c.attempt.desc())
    found = ledger.database.run(query.order_by(*newest_first).limit(latest))
    rows = [dict(zip(ORDER_COLUMNS, values, strict=True)) for values in reversed(found)]
    for row in rows:
        if not row["filled_quantity"]:
            row["fill_price"] = None
    return rows


def filled_value(order: Row) -> float:
    return float(order["filled_quantity"] * (order["fill_price"] or 0))


def condensed_order(order: Row) -> Row:
    """An order in few enough columns to read: what filled or, until then, what was asked for."""
    is_filled = order["filled_quantity"] > 0
    purpose = order["purpose"] if order["purpose"] != Purpose.TRADE else ""
    return {
        "date": order["date"],
        "symbol": order["symbol"],
        "side": order["side"],
        "status": order["status"],
        "shares": order["filled_quantity"] if is_filled else order["quantity"],
        "price": order["fill_price"],
        "value": filled_value(order) if is_filled else order["amount"],
        "cost": order["cost"] if is_filled else None,
        "reason": "; ".join(filter(None, [order["reason"] or purpose, order["note"]])),
    }


def slippage(ledger: Ledger, book_id: int, first: date, last: date) -> Slippage:
    """How much worse the strategy's fills of those days were than the opens, at which the simulator fills."""
    sign = case((orders.c.side == "buy", 1), else_=-1)
    lost = func.total(sign * (orders.c.fill_price - orders.c.open_price) * orders.c.filled_quantity + orders.c.cost)
    traded = func.total(orders.c.open_price * orders.c.filled_quantity)
    query = select(lost.label("lost"), traded.label("traded")).where(
        orders.c.book_id == book_id,
        orders.c.day.between(first, last),
        orders.c.purpose == Purpose.TRADE,
        orders.c.filled_quantity > 0,
        orders.c.open_price > 0,
    )
    sums = ledger.database.run(query)[0]
    return Slippage(sums.lost, sums.traded)


def plan_rows(decision: Decision, most: int | None = None) -> list[Row]:
    """The orders that a decision calls for, largest first. `about` is an order's value at the decision's close."""
    values = decision.sell * decision.price + decision.buy
    largest_first = np.argsort(-values, kind="stable")[: np.count_nonzero(values)]
    return [
        {
            "symbol": decision.symbols[index],
            "side": "sell" if decision.sell[index] else "buy",
            "about": float(values[index]),
            "reason": decision.explain(index),
        }
        for index in largest_first[:most]
    ]


def limits_applied(decision: Decision) -> list[str]:
    """A sentence for each limit that changed the strategy's wishes, with a few of its symbols."""
    applied = {words: np.flatnonzero(decision.reasons & reason) for reason, words in WORDS.items()}
    return [
        f"{upper_first(words)}: {short_list(decision.symbols[index] for index in indexes)}."
        for words, indexes in applied.items()
        if len(indexes)
    ]
