"""From a path to each symbol's history."""

import gzip
import os
import re
import unicodedata
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from bot.core.config import MAX_SYMBOLS
from bot.core.errors import BadInput
from bot.core.files import decode
from bot.core.names import canonical_symbol
from bot.market.cleaning.adjust import adjust
from bot.market.reader.columns import Columns, read_any_columns, read_plain_columns
from bot.market.reader.file_format import FileFormat, Unreadable
from bot.market.reader.layout import HEAD_LINES, Layout, find_layout
from bot.market.symbol_history import CLOSE, VOLUME, FindingKind, SymbolHistory, from_columns, tidy

MAX_BYTES = 1_000_000_000
EXTENSION = re.compile(r"(?i)\.(csv|tsv|txt)(\.gz)?$")
_HEAD_BYTES = 2 * 1024**2  # the header is looked for in this much of the file
_BLOCK_BYTES = 1024**2
# For listing a folder, this much is usually enough to find the header.
_PEEK_BYTES, _PEEK_LINES = 8 * 1024, 40
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip, which includes .xlsx; and .xls
_GZIP_SIGNATURE = b"\x1f\x8b"
_BEST_GZIP_RATIO = 1100  # a little more than gzip can achieve


class Contents(NamedTuple):
    tables: dict[str, SymbolHistory]  # prices as written, by symbol; "" if the content gives no symbol
    dividends_in_close: bool


class PriceFile:
    """A text file of daily prices. Its methods raise BadInput, with the file's name, for what they cannot read."""

    def __init__(self, path: Path, file_format: FileFormat) -> None:
        self.path, self._file_format = path, file_format

    def read(self) -> Contents:
        """Each symbol's bars as the file has them, not yet adjusted."""
        try:
            content = self._content(MAX_BYTES + 1)
            layout = self._layout(content)
            columns = read_plain_columns(content, layout) if self._file_format.decimal != "comma" else None
            columns = columns or read_any_columns(decode(content, self.path.name), layout, self._file_format)
            tables = {symbol: _daily_bars(rows) for symbol, rows in _by_symbol(columns, layout).items()}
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
            head = self._content(_PEEK_BYTES)
            layout = self._layout(head if head.count(b"\n") > _PEEK_LINES else self._content(_HEAD_BYTES))
        except (Unreadable, BadInput):
            return None
        return [symbol for symbol in self.read().tables if symbol] if layout.names_symbols else []

    def _content(self, most: int) -> bytes:
        """The file's first `most` bytes, unpacked if it is gzipped."""
        try:
            with self.path.open("rb") as file:
                signature = file.read(4)
                if signature in _WORKBOOK_SIGNATURES:
                    raise Unreadable("this is a workbook or a zip archive. Save the sheet as CSV, or unpack it.")
                is_gzip = signature.startswith(_GZIP_SIGNATURE)
                size = _unpacked_size(file) if is_gzip else file.seek(0, os.SEEK_END)
                file.seek(0)
                stream = gzip.GzipFile(fileobj=file) if is_gzip else file
                blocks: list[bytes] = []
                while size <= MAX_BYTES and most > 0 and (block := stream.read(min(most, _BLOCK_BYTES))):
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
            # Decode whole lines only, so that no character is cut in two.
            newline_bytes = 2 if head[1:2] == b"\xfe" else 1  # little-endian UTF-16 has a zero byte after the \n
            whole_lines = head[: head.rfind(b"\n") + newline_bytes] or head
            lines = re.split(r"\r\n|\r|\n", decode(whole_lines, self.path.name), maxsplit=HEAD_LINES)[:HEAD_LINES]
        return find_layout(lines)


def _unpacked_size(file: BinaryIO) -> int:
    """The size that a gzip file's last four bytes claim. In a file cut short they are noise, so it must be credible."""
    packed = file.seek(0, os.SEEK_END)
    file.seek(max(packed - 4, 0))
    claimed = int.from_bytes(file.read(), "little")
    return max(packed, claimed) if claimed < packed * _BEST_GZIP_RATIO else packed


def is_price_file_name(name: str) -> bool:
    """Whether to read a folder's file: not a hidden one, nor an editor's lock file such as "~$AAPL.csv"."""
    return bool(EXTENSION.search(name)) and not name.startswith((".", "~"))


def symbol_in_name(path: Path) -> str | None:
    """AAPL from AAPL.csv, aapl_us_d.csv, "AAPL (1).csv" or HistoricalData_AAPL.csv."""
    stem = EXTENSION.sub("", path.name)
    if not _is_ticker(stem):
        words = [word for word in re.split(r"[_\s()]+", re.sub(r"_us_d$", ".us", stem)) if word]
        marked = [word for word in words if word.isupper() or word.endswith(".us")]
        stem = marked[0] if len(marked) == 1 else stem
    try:
        return _parse_symbol(stem)
    except Unreadable:
        return None


def _parse_symbol(text: str) -> str:
    typed = unicodedata.normalize("NFKC", text).strip()
    if not typed:
        raise Unreadable("some rows have no symbol. Fill in that column, or remove those rows.")
    bare = re.sub(r"(?i)\.(US)?$|^[A-Z]+:| U[SNW]( Equity)?$", "", typed)  # AAPL.US, NASDAQ:AAPL, AAPL US Equity
    try:
        return canonical_symbol(re.sub(r"(?i)^([A-Z]+)[_ ]([ABC])$", r"\1.\2", bare))  # BRK_B, BRK B
    except ValueError as error:
        raise Unreadable(str(error)[:200]) from None


def _is_ticker(text: str) -> bool:
    return text.isupper() and " " not in text.strip()


def _by_symbol(columns: Columns, layout: Layout) -> dict[str, SymbolHistory]:
    """Split the columns by symbol, whether the symbols are in the header or in a column of their own."""
    tables = {
        name and _parse_symbol(name): from_columns(
            columns.dates, {field: columns.numbers[at] for field, at in group.items()}
        )
        for name, group in layout.groups.items()
    }
    if columns.symbols:
        texts, codes = columns.symbols
        _check_symbol_count(len(texts))
        # A column that is blank throughout, or that holds one company's name, gives no symbol.
        is_name = len(texts) == 1 and (not texts[0].strip() or (layout.symbol_may_be_name and not _is_ticker(texts[0])))
        names = [""] if is_name else [_parse_symbol(text) for text in texts]
        distinct, places = np.unique(names, return_inverse=True)
        row_symbols = places[codes]  # each row's symbol, as an index into `distinct`
        rows_of_each = np.split(row_symbols.argsort(kind="stable"), np.bincount(row_symbols).cumsum()[:-1])
        tables = {str(name): tables[""].take(rows) for name, rows in zip(distinct, rows_of_each, strict=True)}
    _check_symbol_count(len(tables))
    for table in tables.values():
        table.values[VOLUME] *= layout.volume_unit
    return tables


def _daily_bars(rows: SymbolHistory) -> SymbolHistory:
    """The rows tidied, unless so many share a day that they must be intraday bars or several symbols'."""
    bars = tidy(rows)
    is_crowded = len(bars) > 0 and np.isfinite(rows.values[CLOSE]).sum() > max(10, 3 * len(bars))
    if is_crowded or bars.flagged({FindingKind.CONFLICT}).sum() > max(1, len(bars) / 2):
        raise Unreadable("it has many rows a day. Export daily bars, and name a column of symbols Symbol.")
    return bars


def _check_spacing(bars: SymbolHistory) -> None:
    """Refuse bars of which nearly all lie further apart than a long weekend."""
    if len(bars) > 20 and (np.diff(bars.dates) > np.timedelta64(4, "D")).mean() > 0.9:
        raise Unreadable("its bars are weekly or monthly. Export daily bars.")


def _check_symbol_count(symbols: int) -> None:
    if symbols > MAX_SYMBOLS:
        raise Unreadable(f"it has {symbols:,} symbols, and the limit is {MAX_SYMBOLS:,}. Export fewer.")
