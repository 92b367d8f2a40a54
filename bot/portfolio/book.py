"""A book's cash and positions, and the accounting of one day."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from bot.core.arrays import Floats, Ints, reorder
from bot.core.formats import Fields, Format

# Less than this is rounding: Alpaca counts shares to nine decimals.
DUST = 1e-9


def _rename_fields(stored: Fields) -> None:
    for old, new in (
        ("rule", "strategy_version"),
        ("cost", "cost_basis"),
        ("tripped", "new_cool_off"),
        ("cool_off_all", "drawdown_cool_off"),
        ("tripped_all", "new_drawdown_cool_off"),
    ):
        stored[new] = stored.pop(old)


BOOK_FORMAT = Format("A book", [_rename_fields])


class Fills(NamedTuple):
    """A day's trades by symbol. `costs` are the fees, which the values leave out."""

    bought: Floats
    bought_value: Floats
    sold: Floats
    sold_value: Floats
    costs: Floats

    @classmethod
    def none(cls, count: int) -> "Fills":
        return cls(*np.zeros((5, count)))

    def add(self, index: int, shares: float, value: float) -> None:
        """Add a purchase of one symbol or, for negative `shares`, a sale."""
        counts, values = (self.bought, self.bought_value) if shares > 0 else (self.sold, self.sold_value)
        counts[index] += abs(shares)
        values[index] += abs(value)

    def plus(self, other: "Fills") -> "Fills":
        return Fills(*np.add(self, other))


class DayResult(NamedTuple):
    """What a day did to a book: pnl = realised + unrealised + dividends - costs."""

    pnl: float
    realised: float
    unrealised: float
    dividends: float
    costs: float
    by_symbol: Floats


@dataclass
class Book:
    """Long positions and cash, as of the last close. Arrays follow `symbols`."""

    symbols: tuple[str, ...]
    cash: float
    shares: Floats
    price: Floats  # the last close seen, or 0
    cost_basis: Floats  # what the shares held were bought for
    income: Floats  # distributions received on the shares held
    correction: Floats  # what the broker owes for splits and dividends: counted, never spent
    days_held: Ints
    days_unpriced: Ints  # trading days since the last bar
    cool_off: Ints  # days until a stopped-out symbol may be bought again
    # The cooling-off days that a stop-loss began at this close. They join `cool_off` only at the next close, because
    # until then the day may be decided again under other limits.
    new_cool_off: Ints
    peak: float = 0.0  # the highest equity, which the drawdown brake measures from
    drawdown_cool_off: int = 0  # like `cool_off`, for the drawdown brake, which covers every symbol
    new_drawdown_cool_off: int = 0  # like `new_cool_off`, for the drawdown brake
    strategy_version: str = ""  # the last one that traded this book

    @classmethod
    def open(cls, symbols: Sequence[str], cash: float) -> "Book":
        shares, price, basis, income, owed = np.zeros((5, len(symbols)))
        held, unpriced, cool_off, new = np.zeros((4, len(symbols)), dtype=int)
        return cls(tuple(symbols), cash, shares, price, basis, income, owed, held, unpriced, cool_off, new, peak=cash)

    @property
    def values(self) -> Floats:
        return self.shares * self.price

    @property
    def cash_and_positions(self) -> float:
        """Equity without the correction. Weights are shares of this."""
        return self.cash + float(self.shares @ self.price)

    @property
    def equity(self) -> float:
        return self.cash_and_positions + float(self.correction.sum())

    @property
    def weights(self) -> Floats:
        return self.values / (self.cash_and_positions or 1.0)

    @property
    def held(self) -> tuple[str, ...]:
        return tuple(self.symbols[index] for index in np.flatnonzero(self.shares))

    @property
    def symbols_in_use(self) -> tuple[str, ...]:
        """Those that are held, owed a correction or cooling off, and so stay in the book even out of the config."""
        in_use = np.flatnonzero((self.shares != 0) | (self.correction != 0) | (self.cool_off != 0))
        return tuple(self.symbols[index] for index in in_use)

    def with_symbols(self, symbols: Sequence[str]) -> "Book":
        """A copy that lists `symbols` first, and then any other that is still in use."""
        wanted = tuple(dict.fromkeys([*symbols, *self.symbols_in_use]))
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        moved: dict[str, Any] = {
            name: reorder(value, self.symbols, wanted, fill=0).copy() for name, value in arrays.items()
        }
        return replace(self, symbols=wanted, **moved)

    def split(self, ratio: Floats) -> None:
        """Move to a new share basis, of `ratio` new shares per old."""
        self.shares = self.shares * ratio
        self.price = self.price / ratio

    def move_cash_to_correction(self, amounts: Floats) -> None:
        """Turn cash that the broker never paid into a correction; negative amounts turn it back."""
        self.cash -= float(amounts.sum())
        self.correction = self.correction + amounts

    def take_in(self, symbol: str, shares: float, price: float) -> None:
        """Add shares from outside. They raise equity and are no profit."""
        index = self.symbols.index(symbol)
        self.price[index] = self.price[index] or price
        self.shares[index] += shares
        self.cost_basis[index] += shares * self.price[index]
        self.peak += shares * float(self.price[index])

    def settle(self, fills: Fills, dividends: Floats, close: Floats) -> DayResult:
        """Book a day's fills and distributions, and mark to its close. A NaN close keeps the last one."""
        self._cool_off_a_day()
        value_before, cost_before = self.values, self.cost_basis
        owned = self.shares + fills.bought
        left = owned - fills.sold
        is_held = left > DUST
        self.shares = left * is_held
        kept = self.shares / np.maximum(owned, DUST)  # a sale takes its share of the average cost with it
        self.cost_basis = (cost_before + fills.bought_value) * kept
        self.income = (self.income + dividends) * kept
        unpriced = np.isnan(close)
        self.price = np.where(unpriced, self.price, close)
        self.days_unpriced = (self.days_unpriced + 1) * unpriced
        self.days_held = (self.days_held + 1) * is_held

        traded = fills.sold_value - fills.bought_value
        flow = traded + dividends - fills.costs
        gain = self.values - value_before
        by_symbol = gain + flow
        cost_change = self.cost_basis - cost_before
        parts = [by_symbol, traded + cost_change, gain - cost_change, dividends, fills.costs, flow]
        pnl, realised, unrealised, received, costs, cash_change = np.array(parts).sum(axis=1).tolist()
        self.cash += cash_change
        self.peak = max(self.peak, self.equity)
        return DayResult(pnl, realised, unrealised, received, costs, by_symbol)

    def _cool_off_a_day(self) -> None:
        if self.new_drawdown_cool_off:  # after the drawdown brake, the peak starts again
            self.peak = self.equity
        self.cool_off, self.new_cool_off = np.maximum(self.cool_off + self.new_cool_off - 1, 0), self.new_cool_off * 0
        self.drawdown_cool_off, self.new_drawdown_cool_off = (
            max(self.drawdown_cool_off + self.new_drawdown_cool_off - 1, 0),
            0,
        )

    def to_bytes(self) -> bytes:
        return BOOK_FORMAT.to_bytes(vars(self))

    @classmethod
    def from_bytes(cls, content: bytes) -> "Book":
        stored = BOOK_FORMAT.from_bytes(content)
        arrays = {field.name: stored[field.name] for field in fields(cls)}
        values: dict[str, Any] = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        values["symbols"] = tuple(values["symbols"].tolist())
        return cls(**values)
