"""From a path to each symbol's history."""

import gzip
import re
import unicodedata
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bot.core.config import MAX_SYMBOLS
from bot.core.errors import BadInput
from bot.core.files import decode
from bot.core.names import canonical_symbol
from bot.market.cleaning.adjust import adjust
from bot.market.reader.columns import Columns, any_columns, plain_columns
from bot.market.reader.layout import HEAD_LINES, Layout, find_layout
from bot.market.reader.style import FileFormat, Unreadable
from bot.market.symbol_history import CLOSE, VOLUME, FindingKind, SymbolHistory, from_columns, tidy

MAX_BYTES = 1_000_000_000
EXTENSION = re.compile(r"(?i)\.(csv|tsv|txt)(\.gz)?$")
_HEAD_BYTES = 1 << 21


class Contents(NamedTuple):
    tables: dict[str, SymbolHistory]  # prices as written, by symbol; "" if the content gives no symbol
    dividends_in_close: bool


class PriceFile:
    """Raises BadInput, with the file's name, for whatever it cannot read."""

    def __init__(self, path: Path, style: FileFormat) -> None:
        self.path, self._style = path, style

    def read(self) -> Contents:
        try:
            content = self._content(MAX_BYTES + 1)
            layout = self._layout(content)
            columns = plain_columns(content, layout) if self._style.decimal != "comma" else None
            columns = columns or any_columns(decode(content, self.path.name), layout, self._style)
            tables = {symbol: _daily(rows) for symbol, rows in _by_symbol(columns, layout).items()}
            _check_spacing(max(tables.values(), key=len))
        except Unreadable as error:
            raise BadInput(f"{self.path.name}: {error}") from None
        return Contents(tables, layout.dividends_in_close)

    def histories(self) -> dict[str, SymbolHistory]:
        """Each symbol's bars, adjusted."""
        tables, dividends_in_close = self.read()
        return {symbol: adjust(rows, dividends_in_close=dividends_in_close) for symbol, rows in tables.items()}

    def symbols(self) -> list[str] | None:
        """The symbols that the content names, or None if it is no table of prices. Often the header settles it."""
        try:
            head = self._content(1 << 13)
            layout = self._layout(head if head.count(b"\n") > 40 else self._content(_HEAD_BYTES))
        except (Unreadable, BadInput):
            return None
        return [symbol for symbol in self.read().tables if symbol] if layout.names_symbols else []

    def _content(self, most: int) -> bytes:
        try:
            with self.path.open("rb") as file:
                start, size = file.read(4), file.seek(0, 2)
                if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                    raise Unreadable("this is a workbook or a zip archive. Save the sheet as CSV, or unpack it.")
                if is_packed := start.startswith(b"\x1f\x8b"):
                    file.seek(max(size - 4, 0))  # gzip ends with the unpacked size; a file cut short ends with noise
                    size = max(size, claimed if (claimed := int.from_bytes(file.read(), "little")) < size * 1100 else 0)
                file.seek(0)
                stream = gzip.GzipFile(fileobj=file) if is_packed else file
                blocks: list[bytes] = []
                while size <= MAX_BYTES and most > 0 and (block := stream.read(min(most, 1 << 20))):
                    blocks.append(block)
                    most -= len(block)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise Unreadable("the compressed file is damaged or cut short. Download it again.") from None
        except OSError as error:
            raise Unreadable(f"{error.strerror}. Check the path.") from None
        if max(size, sum(map(len, blocks))) > MAX_BYTES:
            raise Unreadable(f"the limit is {MAX_BYTES // 10**6:,} MB a file, unpacked. Save one file a symbol.")
        if not blocks:
            raise Unreadable("the file is empty. Export it again.")
        return b"".join(blocks)

    def _layout(self, content: bytes) -> Layout:
        head = content[:_HEAD_BYTES]
        if head.isascii() and b"\0" not in head:
            lines = [line.decode() for line in re.split(rb"\r\n|\r|\n", head, maxsplit=HEAD_LINES)[:HEAD_LINES]]
        else:
            whole_lines = head[: head.rfind(b"\n") + 1 + (head[1:2] == b"\xfe")] or head  # UTF-16 ends a byte later
            lines = re.split(r"\r\n|\r|\n", decode(whole_lines, self.path.name), maxsplit=HEAD_LINES)[:HEAD_LINES]
        return find_layout(lines)


def symbol_in_name(path: Path) -> str | None:
    """AAPL from AAPL.csv, aapl_us_d.csv, "AAPL (1).csv" or HistoricalData_AAPL.csv."""
    stem = EXTENSION.sub("", path.name)
    if not _is_ticker(stem):
        words = [word for word in re.split(r"[_\s()]+", re.sub(r"_us_d$", ".us", stem)) if word]
        marked = [word for word in words if word.isupper() or word.endswith(".us")]
        stem = marked[0] if len(marked) == 1 else stem
    try:
        return _symbol(stem)
    except Unreadable:
        return None


def _symbol(text: str) -> str:
    typed = unicodedata.normalize("NFKC", text).strip()
    if not typed:
        raise Unreadable("some rows have no symbol. Fill in that column, or remove those rows.")
    bare = re.sub(r"(?i)\.(US)?$|^[A-Z]+:| U[SNW]( Equity)?$", "", typed)  # AAPL.US, NASDAQ:AAPL, AAPL US Equity
    try:
        return canonical_symbol(re.sub(r"(?i)^([A-Z]+)[_ ]([ABC])$", r"\1.\2", bare))
    except ValueError as error:
        raise Unreadable(str(error)[:200]) from None


def _is_ticker(text: str) -> bool:
    return text.isupper() and " " not in text.strip()


def _by_symbol(columns: Columns, layout: Layout) -> dict[str, SymbolHistory]:
    tables = {
        name and _symbol(name): from_columns(columns.dates, {field: columns.numbers[at] for field, at in group.items()})
        for name, group in layout.groups.items()
    }
    if columns.symbols:
        texts, codes = columns.symbols
        _check_count(len(texts))
        is_name = len(texts) == 1 and (not texts[0].strip() or (layout.symbol_may_be_name and not _is_ticker(texts[0])))
        names = [""] if is_name else [_symbol(text) for text in texts]
        distinct, places = np.unique(names, return_inverse=True)
        order = places[codes].argsort(kind="stable")
        ends = np.bincount(places[codes]).cumsum()[:-1]
        tables = {str(name): tables[""].take(rows) for name, rows in zip(distinct, np.split(order, ends), strict=True)}
    _check_count(len(tables))
    for table in tables.values():
        table.values[VOLUME] *= layout.volume_unit
    return tables


def _daily(rows: SymbolHistory) -> SymbolHistory:
    bars = tidy(rows)
    is_crowded = len(bars) > 0 and np.isfinite(rows.values[CLOSE]).sum() > max(10, 3 * len(bars))
    if is_crowded or bars.under({FindingKind.CONFLICT}).sum() > max(1, len(bars) / 2):
        raise Unreadable("it has many rows a day. Export daily bars, and name a column of symbols Symbol.")
    return bars


def _check_spacing(bars: SymbolHistory) -> None:
    if len(bars) > 20 and (np.diff(bars.dates) > np.timedelta64(4, "D")).mean() > 0.9:
        raise Unreadable("its bars are weekly or monthly. Export daily bars.")


def _check_count(symbols: int) -> None:
    if symbols > MAX_SYMBOLS:
        raise Unreadable(f"it has {symbols:,} symbols, and the limit is {MAX_SYMBOLS:,}. Export fewer.")
