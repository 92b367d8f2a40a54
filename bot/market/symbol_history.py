"""One symbol's daily bars, and what was found wrong with them."""

from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from bot.core.arrays import Dates, Flags, Floats, Ints
from bot.market.bars import FIELDS

COLUMNS = (*FIELDS, "dividend")
OPEN, HIGH, LOW, CLOSE, ADJ_CLOSE, VOLUME, SPLIT, DIVIDEND = range(len(COLUMNS))


class FindingKind(StrEnum):
    BAD_PRICE = "bad price"
    BAD_RANGE = "impossible high or low"
    CONFLICT = "conflicting duplicates"
    SPLIT_ERROR = "split error"
    UNIT_ERROR = "unit error"
    JUMP = "unconfirmed jump"
    DUPLICATE = "duplicate"
    NO_PRICES = "no prices"
    UNFINISHED = "unfinished bar"
    DIVIDEND_ADDED = "dividend added"
    KEPT = "stored bar kept"
    NEW_SOURCE = "new source"
    MISSING = "missing days"
    CLOSED = "exchange closed"
    REFUSED = "refresh refused"


SUSPECT = frozenset(
    {
        FindingKind.BAD_PRICE,
        FindingKind.BAD_RANGE,
        FindingKind.CONFLICT,
        FindingKind.SPLIT_ERROR,
        FindingKind.UNIT_ERROR,
        FindingKind.JUMP,
    }
)


class Finding(NamedTuple):
    """Bars under a finding of a SUSPECT kind are never loaded. The other kinds only inform."""

    first: date
    last: date
    kind: FindingKind
    detail: str

    def __str__(self) -> str:
        days = self.first if self.first == self.last else f"{self.first} to {self.last}"
        return f"{self.kind}, {days}: {self.detail}"


@dataclass(frozen=True)
class SymbolHistory:
    dates: Dates  # datetime64[D], oldest first once tidied
    values: Floats  # [COLUMNS, day]; NaN where the source gave nothing
    findings: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return len(self.dates)

    def day(self, row: int) -> date:
        day: date = self.dates[row].item()
        return day

    def take(self, rows: Flags | Ints | slice) -> "SymbolHistory":
        return replace(self, dates=self.dates[rows], values=self.values[:, rows])

    def between(self, first: date, last: date) -> slice:
        """The rows from `first` to `last`, both included."""
        return slice(
            self.dates.searchsorted(np.datetime64(first)), self.dates.searchsorted(np.datetime64(last), "right")
        )

    def until(self, day: date) -> "SymbolHistory":
        kept = self.take(self.between(date.min, day))
        return replace(kept, findings=tuple(each for each in self.findings if each.first <= day))

    def noting(self, findings: list[Finding]) -> "SymbolHistory":
        return replace(self, findings=(*self.findings, *findings))

    def under(self, kinds: frozenset[FindingKind] | set[FindingKind]) -> Flags:
        """The rows that a finding of these kinds covers."""
        covered = np.zeros(len(self), dtype=bool)
        for each in self.findings:
            if each.kind in kinds:
                covered[self.between(each.first, each.last)] = True
        return covered


def from_columns(dates: Dates, columns: dict[str, Floats]) -> SymbolHistory:
    """Rows as a source gave them. A split of 0 or 1 and a dividend of 0 mean that there was none."""
    values = np.full((len(COLUMNS), len(dates)), np.nan)
    for name, column in columns.items():
        values[COLUMNS.index(name)] = column
    values[np.isinf(values)] = np.nan
    values[SPLIT, (values[SPLIT] <= 0) | (values[SPLIT] == 1)] = np.nan
    values[DIVIDEND, values[DIVIDEND] <= 0] = np.nan
    return SymbolHistory(dates.astype("datetime64[D]"), values)


def joined(*parts: SymbolHistory) -> SymbolHistory:
    """Every row of the parts, in order of date."""
    whole = SymbolHistory(
        np.concatenate([part.dates for part in parts]),
        np.concatenate([part.values for part in parts], axis=1),
        tuple(dict.fromkeys(each for part in parts for each in part.findings)),
    )
    return whole if (whole.dates[1:] > whole.dates[:-1]).all() else whole.take(whole.dates.argsort(kind="stable"))


def runs(dates: Dates, marked: Flags, kind: FindingKind, detail: str) -> list[Finding]:
    """A finding for each unbroken run of marked days."""
    if not marked.any():
        return []
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    return [Finding(dates[start].item(), dates[stop - 1].item(), kind, detail) for start, stop in edges]


def tidy(*parts: SymbolHistory) -> SymbolHistory:
    """One row a day, oldest first, each with a close."""
    rows = joined(*parts)
    priced = ~np.isnan(rows.values[CLOSE])
    bars = rows if priced.all() else rows.take(priced)
    repeated = np.append(bars.dates[:-1] == bars.dates[1:], False)[: len(bars)]
    if repeated.any():
        agree = np.isclose(bars.values, np.roll(bars.values, -1, axis=1), rtol=1e-6, equal_nan=True)
        differs = repeated & ~agree[: ADJ_CLOSE + 1].all(axis=0)
        found = runs(bars.dates, differs, FindingKind.CONFLICT, "the day has several rows with different prices")
        found += runs(bars.dates, repeated & ~differs, FindingKind.DUPLICATE, "the same row came twice; one was kept")
        bars = bars.take(~repeated).noting(found)
    if priced.all():
        return bars
    for row in np.flatnonzero(~priced):  # an action on a row without prices belongs to the next bar
        if (target := bars.dates.searchsorted(rows.dates[row])) < len(bars):
            actions = bars.values[SPLIT:, target]
            np.copyto(actions, rows.values[SPLIT:, row], where=np.isnan(actions))
    hollow = (rows.values[VOLUME] > 0) & ~np.isin(rows.dates, bars.dates)
    return bars.noting(
        runs(rows.dates, hollow, FindingKind.NO_PRICES, "the row has volume but no close, and was left out")
    )
