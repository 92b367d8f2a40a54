"""`data import`: files become stored bars, all of them or none."""

from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bot.core.config import MAX_SYMBOLS
from bot.core.errors import BadInput, some
from bot.market.checks import checked
from bot.market.history import SUSPECT, History, Kind
from bot.market.market import Market
from bot.market.merge import Refused, agrees, merge, refuse_if_worse
from bot.market.reader.file import EXTENSION, PriceFile, finish, symbol_in_name
from bot.market.reader.style import Style
from bot.market.sources.files import without_unfinished
from bot.market.store import IMPORT, Damaged, Origin, Store


class Imported(NamedTuple):
    symbol: str
    bars: int
    first: date
    last: date
    suspect: int
    note: str


def import_files(
    market: Market, paths: Sequence[Path], symbol: str | None, style: Style, advance: Callable[[int, int], None]
) -> list[Imported]:
    """Files that hold the same symbol are joined. `symbol` names a file's only symbol, or picks one of several."""
    files = [file for path in paths for file in _files_in(path)]
    until = market.last_complete_day()
    with TemporaryDirectory() as folder:  # thousands of files need not fit in memory together
        staged = Store(Path(folder))
        names: dict[str, None] = {}
        for done, path in enumerate(files):
            advance(done, len(files))
            for name, history in _read(market, path, symbol, style).items():
                earlier = staged.get(name)
                staged.put(name, _join(earlier.history(), history, path) if earlier else history, Origin(""), until)
                names[name] = None
            if len(names) > MAX_SYMBOLS:
                raise BadInput(f"The files hold over {MAX_SYMBOLS:,} symbols, which is the limit. Import fewer.")
        results = [_prepare(market.store, staged, name, until) for name in names]
        for name in names:
            market.store.put(name, _staged(staged, name), Origin(IMPORT), until)
    return results


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(file for file in path.iterdir() if EXTENSION.search(file.name) and file.name[0] != "."):
        return files
    raise BadInput(f"{path} holds no .csv, .tsv or .txt file. Name the files themselves.")


def _read(market: Market, path: Path, symbol: str | None, style: Style) -> dict[str, History]:
    histories = PriceFile(path, style).histories()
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


def _join(earlier: History, later: History, path: Path) -> History:
    both = finish([earlier, later], dividends_in_close=False)
    if (clashes := both.under({Kind.CONFLICT})).any():
        raise BadInput(
            f"{path.name} and an earlier file give the same symbol different prices on {both.dates[clashes][0]}. "
            "Import one of them, or each under its own --symbol."
        )
    return both


def _prepare(store: Store, staged: Store, symbol: str, until: date) -> Imported:
    """Check the staged bars, and set them against those in use."""
    fresh = _staged(staged, symbol)
    try:
        entry = store.get(symbol)
    except Damaged:
        entry = None
    history, note = checked(fresh), ""
    if entry:
        stored, span = entry.history(), f"{entry.rows:,} bars ({entry.first} to {entry.last})"
        try:
            if entry.origin.source != IMPORT:
                refuse_if_worse(stored, fresh)
                note = f"used instead of {span} from {entry.origin.source}"
            elif agrees(stored, fresh):
                history, note = merge(stored, fresh), f"joined to the {span} imported before"
            else:
                refuse_if_worse(stored, fresh)
                note = f"replaces the {span} imported before; to join files, import them in one command"
        except Refused as refusal:
            raise BadInput(
                f"The new history of {symbol} is suspect: {refusal}. Nothing was imported. "
                f"If it is right, run `paperbot data remove {symbol}` first."
            ) from None
    staged.put(symbol, history, Origin(""), until)
    return Imported(symbol, len(history), history.day(0), history.day(-1), int(history.under(SUSPECT).sum()), note)


def _staged(staged: Store, symbol: str) -> History:
    entry = staged.get(symbol)
    assert entry is not None
    return entry.history()
