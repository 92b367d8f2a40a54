"""`data import`: files become stored bars, all of them or none."""

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from bot.core.config import MAX_SYMBOLS
from bot.core.errors import BadInput, some
from bot.market.bar_store import IMPORT, BarStore, DamagedFile, Origin
from bot.market.cleaning.adjust import adjust
from bot.market.cleaning.checks import checked
from bot.market.cleaning.merge import RevisionRefused, agrees, merge, refuse_if_worse
from bot.market.market import Market
from bot.market.reader.price_file import EXTENSION, PriceFile, symbol_in_name
from bot.market.reader.style import FileFormat
from bot.market.sources.folder import without_unfinished
from bot.market.symbol_history import COLUMNS, HIGH, LOW, OPEN, SUSPECT, VOLUME, FindingKind, SymbolHistory, tidy


class Imported(NamedTuple):
    symbol: str
    bars: int
    first: date
    last: date
    suspect: int
    note: str


def import_files(
    market: Market, paths: Sequence[Path], symbol: str | None, style: FileFormat, advance: Callable[[int, int], None]
) -> list[Imported]:
    """Files that hold the same symbol are joined. `symbol` names a file's only symbol, or picks one of several."""
    files = [file for path in paths for file in _files_in(path)]
    until = market.last_complete_day()
    with TemporaryDirectory() as folder:  # thousands of files need not fit in memory together
        staged = BarStore(Path(folder))
        dividends_in_close: dict[str, bool] = {}  # by symbol, for every symbol met
        for done, path in enumerate(files):
            advance(done, len(files))
            contents = PriceFile(path, style).read()
            for name, rows in _named(market, path, contents.tables, symbol).items():
                whole = _join(_staged(staged, name), rows, path) if name in dividends_in_close else rows
                staged.put(name, whole, Origin(""), until)
                dividends_in_close[name] = contents.dividends_in_close
            if len(dividends_in_close) > MAX_SYMBOLS:
                raise BadInput(f"The files hold over {MAX_SYMBOLS:,} symbols, which is the limit. Import fewer.")
        results = []
        for name, in_close in dividends_in_close.items():  # adjusted only now: a split reaches into earlier files
            fresh = adjust(_staged(staged, name), dividends_in_close=in_close)
            history, change = _against_stored(market.store, name, fresh)
            absent = [COLUMNS[field] for field in (OPEN, HIGH, LOW, VOLUME) if np.isnan(fresh.values[field]).all()]
            note = "; ".join(filter(None, [change, f"the file has no {', '.join(absent)}" if absent else ""]))
            staged.put(name, history, Origin(""), until)
            suspect = int(history.under(SUSPECT).sum())
            results.append(Imported(name, len(history), history.day(0), history.day(-1), suspect, note))
        for name in dividends_in_close:
            market.store.put(name, _staged(staged, name), Origin(IMPORT), until)
    return results


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(file for file in path.iterdir() if EXTENSION.search(file.name) and file.name[0] != "."):
        return files
    raise BadInput(f"{path} holds no .csv, .tsv or .txt file. Name the files themselves.")


def _named(
    market: Market, path: Path, histories: dict[str, SymbolHistory], symbol: str | None
) -> dict[str, SymbolHistory]:
    """The file's complete bars, under the symbols to store them by."""
    if len(histories) == 1:
        ((inside, only),) = histories.items()
        if not (name := symbol or inside or symbol_in_name(path)):
            raise BadInput(f"{path.name} does not say which symbol it holds. Add --symbol, as in --symbol AAPL.")
        histories = {name: only}
    elif symbol:
        if symbol not in histories:
            raise BadInput(f"{path.name} holds {some(histories)}, but not {symbol}. Correct --symbol or leave it out.")
        histories = {symbol: histories[symbol]}
    saved = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    complete = {
        name: without_unfinished(history.until(market.last_ended_day()), saved, market.calendar)
        for name, history in histories.items()
    }
    if not any(complete.values()):
        raise BadInput(f"{path.name} has no bar with a close on a day that has ended. Check its dates and closes.")
    return {name: history for name, history in complete.items() if history}


def _join(earlier: SymbolHistory, later: SymbolHistory, path: Path) -> SymbolHistory:
    both = tidy(earlier, later)
    clashes = both.under({FindingKind.CONFLICT}) & np.isin(both.dates, np.intersect1d(earlier.dates, later.dates))
    if clashes.any():
        raise BadInput(
            f"{path.name} and an earlier file give the same symbol different prices on {both.dates[clashes][0]}. "
            "Import one of them, or each under its own --symbol."
        )
    return both


def _against_stored(store: BarStore, symbol: str, fresh: SymbolHistory) -> tuple[SymbolHistory, str]:
    """The checked history to store, and what becomes of the one in use."""
    try:
        entry = store.get(symbol)
    except DamagedFile:
        entry = None
    if entry is None:
        return checked(fresh), ""
    stored, span = entry.history(), f"{entry.rows:,} bars ({entry.first} to {entry.last})"
    try:
        if entry.origin.source == IMPORT and agrees(stored, fresh):
            return merge(stored, fresh), f"joined to the {span} imported before"
        refuse_if_worse(stored, fresh)
    except RevisionRefused as refusal:
        raise BadInput(
            f"The new history of {symbol} is suspect: {refusal}. Nothing was imported. "
            f"If it is right, run `paperbot data remove {symbol}` first."
        ) from None
    if entry.origin.source == IMPORT:
        return checked(fresh), f"replaces the {span} imported before; to join files, import them in one command"
    return checked(fresh), f"used instead of {span} from {entry.origin.source}"


def _staged(staged: BarStore, symbol: str) -> SymbolHistory:
    entry = staged.get(symbol)
    assert entry is not None
    return entry.history()
