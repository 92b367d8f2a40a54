"""What a book holds now."""

import numpy as np

from bot.ledger.ledger import Ledger
from bot.portfolio.book import Book, Fills
from bot.portfolio.orders import Order
from bot.review.text.tables import GAIN, MONEY, RETURN, SHARE, Row, plural

POSITION_COLUMNS = (
    *("symbol", "quantity", "entry_price", "price", "value", "weight", "unrealised", "unrealised_pct"),
    *("days_held", "correction", "owners_quantity"),
)
RARE_COLUMNS = ("correction", "owners_quantity")
FORMATS = dict.fromkeys(("entry_price", "price", "value", "correction"), MONEY) | {
    "quantity": ",.4f",
    "owners_quantity": ",.4f",
    "weight": SHARE,
    "unrealised": GAIN,
    "unrealised_pct": RETURN,
}


def _with_fills(book: Book, filled: list[Order]) -> Book:
    """A symbol that has traded since the close is priced at its fill."""
    column = {symbol: index for index, symbol in enumerate(book.symbols)}
    fills, prices = Fills.none(len(column)), np.full(len(column), np.nan)
    for order in filled:
        shares, value = (fills.bought, fills.bought_value) if order.side == "buy" else (fills.sold, fills.sold_value)
        shares[column[order.symbol]] += order.unbooked_quantity
        value[column[order.symbol]] += order.unbooked_value
        prices[column[order.symbol]] = order.fill_price
    days_held = book.days_held
    book.settle(fills, np.zeros(len(column)), prices)
    book.days_held = days_held
    return book


def _rows(book: Book, owners: dict[str, float]) -> list[Row]:
    """Largest first. `owners` are the shares that the account's owner holds beside the bot's."""
    with np.errstate(divide="ignore", invalid="ignore"):
        gain = book.values - book.cost
        priced = np.where(book.price > 0, book.price, np.nan)
        figures = (book.shares, book.cost / book.shares, priced, book.values, book.weights, gain, gain / book.cost)
    theirs = [float(owners.get(symbol, 0)) for symbol in book.symbols]
    columns = (book.symbols, *(each.tolist() for each in (*figures, book.days_held, book.correction)), theirs)
    rows = [dict(zip(POSITION_COLUMNS, values, strict=True)) for values in zip(*columns, strict=True)]
    staked = [row for row in rows if row["quantity"] or row["correction"] or row["owners_quantity"]]
    return sorted(staked, key=lambda row: -row["value"])


def holdings(ledger: Ledger, book_id: int) -> tuple[list[Row], str]:
    """The rows, and a sentence that adds them up."""
    stored = ledger.books.get(book_id)
    pending, owners = ledger.orders.pending(book_id), stored.at_broker.get("owners", {})
    filled = [order for order in pending if order.unbooked_quantity]
    book = _with_fills(stored.book.over([*stored.book.symbols, *(order.symbol for order in filled), *owners]), filled)
    correction = float(book.correction.sum())
    owed = f" + correction {correction:,.2f}" * bool(correction)
    parts = f"positions {book.values.sum():,.2f} + cash {book.cash:z,.2f}{owed}"
    words = f"Equity {stored.book.equity:,.2f} = {parts}, at the close of {stored.day}."
    if filled:
        since = f"With {plural(len(filled), 'fill')} since, and those symbols at their fill prices"
        words = f"Equity was {stored.book.equity:,.2f} at the close of {stored.day}. {since}: {parts}."
    if waiting := len(pending) - len(filled):
        until = "be filled from the day's bar" if stored.is_simulated else "be filled"
        words += f" {plural(waiting, 'order')} {'has' if waiting == 1 else 'have'} yet to {until}."
    if any(owners.values()):
        words += " Your own shares are left alone, and out of the equity, until `paperbot adopt SYMBOL`."
    return _rows(book, owners), words
