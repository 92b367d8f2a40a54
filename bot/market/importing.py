"""`data import`: files become stored bars, all of them or none."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from bot.core.config import MAX_SYMBOLS
from bot.core.errors import BadInput, short_list
from bot.core.progress import Progress
from bot.market.bar_file import DamagedFile, Origin
from bot.market.bar_store import IMPORT, BarStore
from bot.market.cleaning.adjust import adjust
from bot.market.cleaning.checks import flag_suspect_bars
from bot.market.cleaning.merge import RevisionRefused, merge, overlap_matches, refuse_if_worse
from bot.market.market import Market
from bot.market.reader.file_format import FileFormat
from bot.market.reader.price_file import PriceFile, is_price_file_name, symbol_in_name
from bot.market.sources.folder import without_unfinished
from bot.market.symbol_history import COLUMNS, HIGH, LOW, OPEN, SUSPECT, VOLUME, FindingKind, SymbolHistory, tidy


class Imported(NamedTuple):
    """What was imported for one symbol: a row of the command's output."""

    symbol: str
    bars: int
    first: date
    last: date
    suspect: int  # how many of the bars are
    note: str


def import_files(
    market: Market,
    paths: Sequence[Path],
    symbol: str | None,
    file_format: FileFormat,
    advance: Progress,
) -> list[Imported]:
    """Read, check and store the files' bars. Files that hold the same symbol are joined.

    `symbol` names a file's only symbol, or picks one of several. `advance(done, total)` reports progress.
    """
    files = [file for path in paths for file in _files_in(path)]
    until = market.last_complete_day()
    # Bars wait in a scratch store until every file has passed, so thousands of files need not fit in memory together.
    with TemporaryDirectory() as folder:
        scratch = BarStore(Path(folder))
        symbols_read: dict[str, None] = {}  # a set that keeps its order
        dividends_in_close: dict[str, bool] = {}  # by symbol, as its last file says
        for done, path in enumerate(files):
            advance(done, len(files))
            contents = PriceFile(path, file_format).read()
            for name, rows in _complete_bars_by_symbol(market, path, contents.tables, symbol).items():
                whole = _join(_read_scratch(scratch, name), rows, path) if name in symbols_read else rows
                scratch.put(name, whole, Origin(""), until)
                symbols_read[name] = None
                dividends_in_close[name] = contents.dividends_in_close
            if len(symbols_read) > MAX_SYMBOLS:
                raise BadInput(f"The files hold over {MAX_SYMBOLS:,} symbols, which is the limit. Import fewer.")
        results = []
        for name in symbols_read:
            # Adjusted only after joining, because a split in one file changes the prices in earlier ones.
            fresh = adjust(_read_scratch(scratch, name), dividends_in_close=dividends_in_close[name])
            history, change = _combine_with_stored(market.store, name, fresh)
            note = "; ".join(filter(None, [change, _note_on_absent_columns(fresh)]))
            scratch.put(name, history, Origin(""), until)
            suspect = int(history.flagged(SUSPECT).sum())
            results.append(Imported(name, len(history), history.day(0), history.day(-1), suspect, note))
        for name in symbols_read:
            market.store.put(name, _read_scratch(scratch, name), Origin(IMPORT), until)
    return results


def _note_on_absent_columns(history: SymbolHistory) -> str:
    absent = [COLUMNS[field] for field in (OPEN, HIGH, LOW, VOLUME) if np.isnan(history.values[field]).all()]
    return f"the file has no {', '.join(absent)}" if absent else ""


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(file for file in path.iterdir() if is_price_file_name(file.name)):
        return files
    raise BadInput(f"{path} holds no .csv, .tsv or .txt file. Name the files themselves.")


def _complete_bars_by_symbol(
    market: Market, path: Path, histories: dict[str, SymbolHistory], symbol: str | None
) -> dict[str, SymbolHistory]:
    """The file's complete bars, under the symbols to store them by."""
    if len(histories) == 1:
        ((symbol_in_content, only),) = histories.items()
        if not (name := symbol or symbol_in_content or symbol_in_name(path)):
            raise BadInput(f"{path.name} does not say which symbol it holds. Add --symbol, as in --symbol AAPL.")
        histories = {name: only}
    elif symbol:
        if symbol not in histories:
            raise BadInput(
                f"{path.name} holds {short_list(histories)}, but not {symbol}. Correct --symbol or leave it out."
            )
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
    clashes = both.flagged({FindingKind.CONFLICT}) & np.isin(both.dates, np.intersect1d(earlier.dates, later.dates))
    if clashes.any():
        raise BadInput(
            f"{path.name} and an earlier file give the same symbol different prices on {both.dates[clashes][0]}. "
            "Import one of them, or each under its own --symbol."
        )
    return both


def _combine_with_stored(store: BarStore, symbol: str, fresh: SymbolHistory) -> tuple[SymbolHistory, str]:
    """The checked history to store, and a note on what becomes of the one in use."""
    try:
        bar_file = store.get(symbol)
    except DamagedFile:
        bar_file = None
    if bar_file is None:
        return flag_suspect_bars(fresh), ""
    stored = bar_file.history()
    span = f"{bar_file.rows:,} bars ({bar_file.first} to {bar_file.last})"
    try:
        if bar_file.origin.source == IMPORT and overlap_matches(stored, fresh):
            return merge(stored, fresh), f"joined to the {span} imported before"
        refuse_if_worse(stored, fresh)
    except RevisionRefused as refusal:
        raise BadInput(
            f"The new history of {symbol} is suspect: {refusal}. Nothing was imported. "
            f"If it is right, run `paperbot data remove {symbol}` first."
        ) from None
    if bar_file.origin.source == IMPORT:
        note = f"replaces the {span} imported before; to join files, import them in one command"
        return flag_suspect_bars(fresh), note
    return flag_suspect_bars(fresh), f"used instead of {span} from {bar_file.origin.source}"


def _read_scratch(scratch: BarStore, symbol: str) -> SymbolHistory:
    bar_file = scratch.get(symbol)
    assert bar_file is not None
    return bar_file.history()
