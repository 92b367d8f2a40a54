"""Bringing the store up to date with a source."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from bot.core.errors import BadInput
from bot.core.progress import Progress
from bot.market.bar_file import BarFile
from bot.market.bar_store import IMPORT, BarStore
from bot.market.cleaning.checks import flag_suspect_bars
from bot.market.cleaning.merge import RevisionRefused, merge, overlap_matches
from bot.market.sources.source import FetchError, Source, UnknownSymbol, UnreadableFile
from bot.market.symbol_history import SUSPECT, Finding, FindingKind, SymbolHistory

_OVERLAP = timedelta(days=14)  # stored days that are fetched again, to see whether the vendor has rewritten them
_RECHECK = timedelta(days=45)  # a suspect bar this recent is fetched again, in case the vendor has mended it


class Refresh:
    """One pass over some symbols, which fetches what is new and stores it.

    `until` is the last complete day. `advance(done, total)` is called after each symbol.
    """

    def __init__(self, store: BarStore, source: Source, until: date, advance: Progress) -> None:
        self._store, self._source, self._until, self._advance = store, source, until, advance
        self._problems: dict[str, str] = {}
        self._done = self._total = 0

    def run(self, symbols: Sequence[str], required: Sequence[str]) -> dict[str, str]:
        """Returns, by symbol, why it failed or why its latest bar is suspect."""
        starts: dict[str, date | None] = {}
        needed = set(required)
        never_stored = []  # required symbols, which may yet prove to be misspelt
        for symbol in dict.fromkeys([*symbols, *required]):
            bar_file = self._store.get(symbol)
            if bar_file is None and symbol in needed:
                never_stored.append(symbol)
            elif bar_file is None or self._needs_fetching(symbol, bar_file):
                starts[symbol] = self._first_day_to_fetch(symbol, bar_file)
        self._total = len(never_stored) + len(starts)
        self._first_fetch(never_stored, no_others_stored=len(never_stored) == len(needed))
        rewritten = self._fetch(starts)
        self._fetch(dict.fromkeys(rewritten))  # with no start, so their whole histories
        return self._problems

    def _needs_fetching(self, symbol: str, bar_file: BarFile) -> bool:
        """False for imported bars and for an unchanged file, whose problems are reported here instead."""
        origin = self._source.origin(symbol)
        if bar_file.origin.source == IMPORT:
            self._report_latest(symbol, bar_file.findings, bar_file.last)
            source_may_have_it = bool(origin.stamp) or origin.source != "files"
            if bar_file.last < self._until and source_may_have_it:
                self._problems[symbol] = (
                    f"Its imported bars end on {bar_file.last}. Import newer ones, "
                    f"or run `paperbot data remove {symbol}` to take its bars from {origin.source}."
                )
            return False
        if origin.stamp and origin == bar_file.origin:
            self._report_latest(symbol, bar_file.findings, bar_file.last)
            return False
        return True

    def _first_day_to_fetch(self, symbol: str, bar_file: BarFile | None) -> date | None:
        """The first day to ask the source for, or None if the whole history is needed."""
        origin = self._source.origin(symbol)
        if bar_file is None or origin.stamp or origin != bar_file.origin:
            return None
        last = min(bar_file.last, self._until)
        has_recent_suspect = any(
            each.kind in {*SUSPECT, FindingKind.REFUSED} and each.last > last - _RECHECK for each in bar_file.findings
        )
        return None if has_recent_suspect else last - _OVERLAP

    def _first_fetch(self, symbols: list[str], *, no_others_stored: bool) -> None:
        """Fetch required symbols that have no bars yet. If one is unknown, raise BadInput and store none of them.

        An unreadable file raises too, if that leaves no required symbol with any bars.
        """
        stored, unreadable = [], []
        try:
            for symbol, answer in self._source.fetch(dict.fromkeys(symbols), self._until) if symbols else ():
                if isinstance(answer, UnknownSymbol):
                    raise BadInput(str(answer))
                if isinstance(answer, UnreadableFile):
                    unreadable.append(answer)
                if isinstance(answer, SymbolHistory) and len(answer):
                    stored.append(symbol)
                self._store_answer(symbol, answer, None)
        except BadInput:
            for symbol in stored:
                self._store.remove(symbol)
            raise
        if no_others_stored and unreadable and not stored:
            raise BadInput(str(unreadable[0]))

    def _fetch(self, starts: dict[str, date | None]) -> list[str]:
        """Fetch and store. Returns the symbols left unstored because the overlap shows a rewritten history."""
        rewritten = []
        for symbol, answer in self._source.fetch(starts, self._until) if starts else ():
            bar_file = self._store.get(symbol)
            if bar_file and bar_file.origin.source == IMPORT:  # imported while this was being fetched
                continue
            if starts[symbol] and isinstance(answer, SymbolHistory):  # only the recent days were asked for
                continues_stored = bar_file is not None and overlap_matches(bar_file.history(), answer)
                if not continues_stored:
                    rewritten.append(symbol)
                    continue
            self._store_answer(symbol, answer, bar_file)
        return rewritten

    def _store_answer(self, symbol: str, answer: SymbolHistory | FetchError, bar_file: BarFile | None) -> None:
        """Check the source's answer, merge it with `bar_file` and store the result; or note why there is none."""
        self._done += 1
        self._advance(self._done, self._total)
        if isinstance(answer, FetchError) or not len(answer):
            self._problems[symbol] = str(answer) if isinstance(answer, FetchError) else "It has no complete bar yet."
            return
        origin, complete_until = self._source.origin(symbol), self._until
        if bar_file is None:
            history = flag_suspect_bars(answer)
        elif replace(origin, stamp="") != replace(bar_file.origin, stamp=""):  # another source, or other settings
            detail = (
                f"the whole history came again from {origin.source}, in place of the one from {bar_file.origin.source}"
            )
            history = flag_suspect_bars(answer).with_findings(
                [Finding(answer.day(0), answer.day(-1), FindingKind.NEW_SOURCE, detail)]
            )
        else:
            stored = bar_file.history()
            try:
                history = merge(stored.until(bar_file.complete_until), answer)
                complete_until = max(complete_until, bar_file.complete_until)
            except RevisionRefused as refusal:
                history, complete_until = _with_refusal(symbol, stored, refusal, self._until), bar_file.complete_until
        self._store.put(symbol, history, origin, complete_until)
        self._report_latest(symbol, history.findings, history.day(-1))

    def _report_latest(self, symbol: str, findings: Sequence[Finding], last: date) -> None:
        """Note as a problem any finding that bears on the latest bar. `data check` lists the rest."""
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
    """The stored history, with a finding that says why the fresh one was refused."""
    detail = (
        f"The new history is suspect: {refusal}. The stored one is kept. "
        f"If the new one is right, run `paperbot data remove {symbol}` and refresh."
    )
    others = tuple(each for each in stored.findings if each.kind != FindingKind.REFUSED)
    return replace(stored, findings=(*others, Finding(day, day, FindingKind.REFUSED, detail)))
