"""The embedded broker's fills."""

import numpy as np

from bot.core.arrays import Flags, Floats
from bot.core.config import Config
from bot.portfolio.book import Book, Fills
from bot.portfolio.sizing import fit_to_cash

DAYS_UNTIL_DELISTED = 10


def starting_cash(config: Config) -> float:
    return min(config.broker.cash, config.limits.capital or np.inf)


def delisted(book: Book, close: Floats) -> Flags:
    """Holdings whose run of days without a bar reaches the limit today."""
    return np.isnan(close) & (book.days_unpriced >= DAYS_UNTIL_DELISTED - 1) & (book.shares > 0)


def fill_at_open(book: Book, sell: Floats, buy: Floats, opening: Floats, close: Floats, cost_bps: float) -> Fills:
    """Sell, then buy with the cash there is. A symbol with no bar does not trade, until it counts as delisted."""
    rate = cost_bps / 10_000
    sold = np.minimum(sell, book.shares)
    price, charged = opening, 1.0
    if (shut := np.isnan(opening + close)).any():
        price, charged = np.where(shut, np.where(book.price > 0, book.price, 1.0), opening), ~shut  # type: ignore[assignment]
        sold = np.where(shut, book.shares * delisted(book, close), sold)
        buy = buy * ~shut
    sold_value = sold * price
    sell_costs = sold_value * (rate * charged)
    spent = fit_to_cash(buy, book.cash + float((sold_value - sell_costs).sum()))
    bought_value = spent / (1 + rate)
    return Fills(bought_value / price, bought_value, sold, sold_value, sell_costs + (spent - bought_value))
