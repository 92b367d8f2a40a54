"""How the simulator fills orders, for the service and for backtests."""

import numpy as np

from bot.core.arrays import Flags, Floats
from bot.core.config import Config
from bot.portfolio.book import Book, Fills
from bot.portfolio.sizing import fit_to_cash

DAYS_UNTIL_DELISTED = 10


def starting_cash(config: Config) -> float:
    return min(config.broker.cash, config.limits.capital or np.inf)


def has_stopped_trading(book: Book, close: Floats) -> Flags:
    """Symbols whose run of days without a bar has reached the limit, today included."""
    return np.isnan(close) & (book.days_unpriced >= DAYS_UNTIL_DELISTED - 1)


def delisted(book: Book, close: Floats) -> Flags:
    """The holdings that the simulator turns into cash today."""
    return has_stopped_trading(book, close) & (book.shares > 0)


def fill_orders(book: Book, sell: Floats, buy: Floats, price: Floats, close: Floats, cost_bps: float) -> Fills:
    """Sell `sell` shares at `price`, then spend `buy` in money, as far as the cash allows.

    A symbol with no bar does not trade, until it counts as delisted and is sold at its last close, free of charge.
    """
    rate = cost_bps / 10_000
    sold = np.minimum(sell, book.shares)
    sell_rate: float | Floats = rate
    if (no_bar := np.isnan(price + close)).any():
        # A symbol that has never had a price gets 1, which only keeps the division below finite.
        price = np.where(no_bar, np.where(book.price > 0, book.price, 1.0), price)
        sell_rate = np.where(no_bar, 0.0, rate)
        sold = np.where(no_bar, book.shares * delisted(book, close), sold)
        buy = np.where(no_bar, 0.0, buy)
    sold_value = sold * price
    sell_costs = sold_value * sell_rate
    spent = fit_to_cash(buy, book.cash + float((sold_value - sell_costs).sum()))
    bought_value = spent / (1 + rate)
    return Fills(bought_value / price, bought_value, sold, sold_value, sell_costs + (spent - bought_value))
