"""A book's daily P&L lines as arrays, and their totals by period."""

from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.core.arrays import Dates, Flags, Floats
from bot.ledger.ledger import Ledger
from bot.ledger.queries.book_store import SIMULATOR
from bot.ledger.schema import pnl
from bot.review.text.tables import GAIN, MONEY, RETURN, Row, without_empty
from bot.review.views.order_history import slippage

LINE_COLUMNS = (
    *("date", "book", "strategy", "equity", "cash", "pnl", "pnl_pct", "realised", "unrealised", "dividends"),
    *("costs", "correction", "broker_equity", "benchmark_pct"),
)
FORMATS = (
    dict.fromkeys(("pnl", "market", "selection", "dividends", "costs", "realised", "unrealised", "price_moves"), GAIN)
    | dict.fromkeys(("pnl_pct", "benchmark_pct", "return", "benchmark"), RETURN)
    | dict.fromkeys(("equity", "slippage"), MONEY)
)
DAYS_A_YEAR = 252
_KINDS: dict[str, Any] = {"day": "datetime64[D]", "strategy": object, "rule": object}
_A_MONDAY = np.datetime64("1970-01-05")
# A benchmark with fewer of a period's days than this is no fair comparison.
_BENCHMARK_COVERAGE = 0.9


@dataclass(frozen=True)
class PnlHistory:
    """The columns of the `pnl` table, NaN where empty, with `market` and `opening` (the book's first, zero line)."""

    id: int
    name: str
    venue: str
    status: str
    columns: dict[str, NDArray[Any]]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.days)

    @property
    def days(self) -> Dates:
        return self["day"]

    @property
    def is_simulated(self) -> bool:
        return self.venue == SIMULATOR

    @property
    def archive_name(self) -> str:
        return f"{self.name}-{self.day(0)}-{self.id}"

    def day(self, row: int) -> date:
        day: date = self.days[row].item()
        return day

    def rows(self, chosen: slice | Flags) -> "PnlHistory":
        return replace(self, columns={name: values[chosen] for name, values in self.columns.items()})

    def between(self, first: date = date.min, last: date = date.max) -> "PnlHistory":
        start, stop = self.days.searchsorted(np.datetime64(first)), self.days.searchsorted(np.datetime64(last), "right")
        return self.rows(slice(start, stop))

    def benchmark_returns(self) -> Floats | None:
        """By day, with 0 for the opening line and for the odd day without a bar."""
        traded = self["benchmark_pct"][~self["opening"]]
        if not len(traded) or np.isfinite(traded).mean() < _BENCHMARK_COVERAGE:
            return None
        return np.where(self["opening"], 0.0, np.nan_to_num(self["benchmark_pct"]))


def read_histories(ledger: Ledger) -> list[PnlHistory]:
    """Of every book that has a line, oldest book first."""
    histories = []
    for book in ledger.books.listed(None):
        if lines := ledger.books.lines(book.id):
            values = zip(pnl.c.keys(), zip(*lines, strict=True), strict=True)
            columns = {name: np.array(each, dtype=_KINDS.get(name, float)) for name, each in values}
            # Trades are made at the open, so the day's exposure lies between those of its two closes.
            exposure = (columns["invested"] + np.r_[0, columns["invested"][:-1]]) / 2
            columns["opening"] = np.arange(len(lines)) == 0
            market = (columns["equity"] - columns["pnl"]) * exposure * columns["benchmark_pct"]
            columns["market"] = np.where(columns["opening"], np.nan, market)
            histories.append(PnlHistory(book.id, book.name, book.venue, book.status, columns))
    return histories


def line_rows(histories: list[PnlHistory]) -> list[Row]:
    """The rows of pnl.csv, by date and then book."""
    rows: list[Row] = []
    for book in histories:
        figures = ((book[name].round(10 if "pct" in name else 6) + 0.0).tolist() for name in LINE_COLUMNS[3:])
        columns = (book.days.astype(str).tolist(), [book.name] * len(book), book["strategy"], *figures)
        rows += [dict(zip(LINE_COLUMNS, line, strict=True)) for line in zip(*columns, strict=True)]
    return sorted(rows, key=lambda row: row["date"])


def compounded(returns: Floats) -> float:
    return float(np.prod(1 + returns)) - 1


def drawdowns(returns: Floats) -> Floats:
    """How far below its peak each day ends, as a positive share."""
    growth = np.cumprod(1 + returns)
    below: Floats = 1 - growth / np.maximum.accumulate(np.maximum(growth, 1))
    return below


def sharpe(returns: Floats) -> float | None:
    """Yearly, from daily returns, with cash earning nothing."""
    spread = returns.std(ddof=1) if len(returns) > 1 else 0.0
    return float(returns.mean() / spread * DAYS_A_YEAR**0.5) if spread else None


def totals(book: PnlHistory) -> Row:
    """pnl = market + selection + dividends - costs = realised + unrealised + dividends - costs."""
    sums = {name: float(book[name].sum()) for name in ("pnl", "dividends", "costs", "realised", "unrealised")}
    benchmark = book.benchmark_returns()
    market = float(np.nansum(book["market"]))
    return {
        "pnl": sums.pop("pnl"),
        "return": compounded(book["pnl_pct"]),
        "benchmark": None if benchmark is None else compounded(benchmark),
        "market": market if np.isfinite(book["market"]).any() else None,
        "selection": sums["realised"] + sums["unrealised"] - market,
    } | sums


def for_people(row: Row) -> Row:
    """A row whose parts add up as printed: whole cents, with costs as a negative part."""
    cents = {name: round(row.get(name) or 0, 2) for name in ("pnl", "market", "dividends", "costs", "realised")}
    moves = cents["pnl"] - cents["dividends"] + cents["costs"]
    cents |= {"costs": -cents["costs"], "price_moves": moves}
    cents |= {"selection": moves - cents["market"], "unrealised": moves - cents["realised"]}
    return {name: None if value is None else cents.get(name, value) for name, value in row.items()}


def table_for_people(rows: list[Row]) -> list[Row]:
    """With no benchmark to take out of them, price moves are not called selection."""
    shown = without_empty([for_people(row) for row in rows])
    names = {} if shown and "market" in shown[0] else {"selection": "price_moves"}
    return [{names.get(name, name): value for name, value in row.items()} for row in shown]


def periods(book: PnlHistory, by: str) -> list[PnlHistory]:
    """By day, week, month or strategy. A strategy's period ends when its name, code, settings or symbols change."""
    keys: NDArray[Any] = book.days
    if by == "week":
        keys = (book.days - _A_MONDAY).astype(int) // 7
    elif by == "month":
        keys = book.days.astype("datetime64[M]")
    elif by == "strategy":
        keys = book["strategy"] + ":" + book["rule"]
    changed = keys[1:] != keys[:-1]
    if by == "strategy":
        changed &= ~book["opening"][:-1]
    edges = [0, *(np.flatnonzero(changed) + 1), len(book)] if len(book) else []
    return [book.rows(slice(start, stop)) for start, stop in pairwise(edges)]


def breakdown(ledger: Ledger, book: PnlHistory, by: str) -> list[Row]:
    """The totals of each period, or of each symbol."""
    if by == "symbol":
        return symbol_rows(ledger, book)
    settings = {row.rule: row.settings for row in ledger.decisions.rules()}
    rows = []
    for part in periods(book, by):
        row: Row = {"from": part.day(0), "to": part.day(-1), "days": int((~part["opening"]).sum())}
        figures = totals(part) | {"equity": float(part["equity"][-1])}
        if not book.is_simulated:
            figures["slippage"] = slippage(ledger, book.id, part.day(0), part.day(-1))[0]
        if by == "day":
            row = {"date": part.day(0)}
        if by == "strategy":
            rule = part["rule"][-1]
            row = {"strategy": part["strategy"][-1]} | row
            chosen = ", ".join(f"{key} = {value}" for key, value in settings.get(rule, {}).items())
            figures |= {"version": rule[:6], "settings": chosen}
        rows.append(row | figures)
    return rows


def symbol_rows(ledger: Ledger, book: PnlHistory) -> list[Row]:
    """Each symbol's part of the book's P&L over its days, best first."""
    if not len(book):
        return []
    _, symbols, table = ledger.books.holdings(book.id, book.day(0), book.day(-1))
    gains, dividends, costs = (table[name].sum(axis=0) for name in ("pnl", "dividends", "costs"))
    staked = (table["pnl"] != 0).any(axis=0) | (table["shares"] != 0).any(axis=0)
    columns = {"pnl": gains, "price_moves": gains - dividends + costs, "dividends": dividends, "costs": costs}
    return [
        {"symbol": symbols[index]} | {name: float(values[index]) for name, values in columns.items()}
        for index in np.argsort(-gains, kind="stable")
        if staked[index]
    ]
