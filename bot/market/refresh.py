"""Bringing the store up to date with a source."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta

from bot.core.errors import BadInput
from bot.market.bar_store import IMPORT, BarFile, BarStore
from bot.market.cleaning.checks import checked
from bot.market.cleaning.merge import RevisionRefused, agrees, merge
from bot.market.sources.source import FetchError, Source, UnknownSymbol, UnreadableFile
from bot.market.symbol_history import SUSPECT, Finding, FindingKind, SymbolHistory

_OVERLAP = timedelta(days=14)
_RECHECK = timedelta(days=45)  # a suspect bar this recent is fetched again, in case the vendor has mended it


class Refresh:
    """One pass over some symbols. `until` is the last complete day."""

    def __init__(self, store: BarStore, source: Source, until: date, advance: Callable[[int, int], None]) -> None:
        self._store, self._source, self._until, self._advance = store, source, until, advance
        self._problems: dict[str, str] = {}
        self._done = self._total = 0

    def run(self, symbols: Sequence[str], required: Sequence[str]) -> dict[str, str]:
        """Why each symbol failed or is suspect."""
        starts: dict[str, date | None] = {}
        untried, needed = [], set(required)
        for symbol in dict.fromkeys([*symbols, *required]):
            entry = self._store.get(symbol)
            if entry is None and symbol in needed:
                untried.append(symbol)
            elif entry is None or self._is_due(symbol, entry):
                starts[symbol] = self._start(symbol, entry)
        self._total = len(untried) + len(starts)
        self._first_fetch(untried, alone=len(untried) == len(needed))
        rewritten = self._fetch(starts)
        self._fetch(dict.fromkeys(rewritten))
        return self._problems

    def _is_due(self, symbol: str, entry: BarFile) -> bool:
        origin = self._source.origin(symbol)
        if entry.origin.source == IMPORT:
            self._report(symbol, entry.findings, entry.last)
            if entry.last < self._until and (origin.stamp or origin.source != "files"):
                self._problems[symbol] = (
                    f"Its imported bars end on {entry.last}. Import newer ones, "
                    f"or run `paperbot data remove {symbol}` to take its bars from {origin.source}."
                )
            return False
        if origin.stamp and origin == entry.origin:
            self._report(symbol, entry.findings, entry.last)
            return False
        return True

    def _start(self, symbol: str, entry: BarFile | None) -> date | None:
        """Where a vendor's answer may begin, or None if the whole history is needed."""
        origin = self._source.origin(symbol)
        if entry is None or origin.stamp or origin != entry.origin:
            return None
        last = min(entry.last, self._until)
        doubtful = any(
            each.kind in {*SUSPECT, FindingKind.REFUSED} and each.last > last - _RECHECK for each in entry.findings
        )
        return None if doubtful else last - _OVERLAP

    def _first_fetch(self, symbols: list[str], *, alone: bool) -> None:
        """A misspelt symbol leaves the store as it was. `alone`: no required symbol has bars yet."""
        stored, unreadable = [], []
        try:
            for symbol, answer in self._source.fetch(dict.fromkeys(symbols), self._until) if symbols else ():
                if isinstance(answer, UnknownSymbol):
                    raise BadInput(str(answer))
                if isinstance(answer, UnreadableFile):
                    unreadable.append(answer)
                if isinstance(answer, SymbolHistory) and len(answer):
                    stored.append(symbol)
                self._take(symbol, answer, None)
        except BadInput:
            for symbol in stored:
                self._store.remove(symbol)
            raise
        if alone and unreadable and not stored:
            raise BadInput(str(unreadable[0]))

    def _fetch(self, starts: dict[str, date | None]) -> list[str]:
        """Returns the symbols whose overlap shows that their history has been rewritten."""
        rewritten = []
        for symbol, answer in self._source.fetch(starts, self._until) if starts else ():
            entry = self._store.get(symbol)
            if entry and entry.origin.source == IMPORT:  # imported while this was being fetched
                continue
            if starts[symbol] and isinstance(answer, SymbolHistory) and not (entry and agrees(entry.history(), answer)):
                rewritten.append(symbol)
            else:
                self._take(symbol, answer, entry)
        return rewritten

    def _take(self, symbol: str, answer: SymbolHistory | FetchError, entry: BarFile | None) -> None:
        self._done += 1
        self._advance(self._done, self._total)
        if isinstance(answer, FetchError) or not len(answer):
            self._problems[symbol] = str(answer) if isinstance(answer, FetchError) else "It has no complete bar yet."
            return
        origin, complete_until = self._source.origin(symbol), self._until
        if entry is None:
            history = checked(answer)
        elif replace(origin, stamp="") != replace(entry.origin, stamp=""):
            detail = (
                f"the whole history came again from {origin.source}, in place of the one from {entry.origin.source}"
            )
            history = checked(answer).noting([Finding(answer.day(0), answer.day(-1), FindingKind.NEW_SOURCE, detail)])
        else:
            stored = entry.history()
            try:
                history = merge(stored.until(entry.complete_until), answer)
                complete_until = max(complete_until, entry.complete_until)
            except RevisionRefused as refusal:
                history, complete_until = _with_refusal(symbol, stored, refusal, self._until), entry.complete_until
        self._store.put(symbol, history, origin, complete_until)
        self._report(symbol, history.findings, history.day(-1))

    def _report(self, symbol: str, findings: Sequence[Finding], last: date) -> None:
        """Only what bears on the latest bar: `data check` lists the rest."""
        latest = min(last, self._until)
        for each in findings:
            if each.kind == FindingKind.REFUSED:
                self._problems[symbol] = each.detail
                return
            is_left_out = (
                each.kind in (FindingKind.NO_PRICES, FindingKind.UNFINISHED) and each.first <= self._until <= each.last
            )
            if is_left_out or (each.kind in SUSPECT and each.first <= latest <= each.last):
                self._problems[symbol] = f"Its latest bar is not used ({each})."


def _with_refusal(symbol: str, stored: SymbolHistory, refusal: RevisionRefused, day: date) -> SymbolHistory:
    detail = (
        f"The new history is suspect: {refusal}. The stored one is kept. "
        f"If the new one is right, run `paperbot data remove {symbol}` and refresh."
    )
    others = tuple(each for each in stored.findings if each.kind != FindingKind.REFUSED)
    return replace(stored, findings=(*others, Finding(day, day, FindingKind.REFUSED, detail)))
