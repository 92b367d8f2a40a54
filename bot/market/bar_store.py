"""Bars on disk: a Parquet file a symbol, written whole or not at all, so that readers need no lock."""

import io
import json
import zlib
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bot.core.errors import BotError
from bot.core.files import write_atomically
from bot.market.symbol_history import COLUMNS, Finding, FindingKind, SymbolHistory

FORMAT = 1
IMPORT = "import"
_KEY = b"paperbot"
_CRC_LABEL = b'"crc": "'


@dataclass(frozen=True)
class Origin:
    source: str  # IMPORT, or the name of a source
    settings: str = ""  # a history is continued only under the settings that began it
    stamp: str = ""  # the state of the file that was read


@dataclass(frozen=True)
class BarFile:
    """A stored file. Its bars are decoded only on request."""

    origin: Origin
    complete_until: date  # the last complete day when it was stored; a file's later rows were not yet bars
    first: date
    last: date
    rows: int
    findings: tuple[Finding, ...]
    file: pq.ParquetFile

    def history(self) -> SymbolHistory:
        table = self.file.read(use_threads=False)
        values = np.stack([as_numpy(column, np.float64) for column in table.columns[1:]])
        return SymbolHistory(as_numpy(table.column(0), np.int32).astype("datetime64[D]"), values, self.findings)


class BarStore:
    """Imported bars lie apart from fetched ones, and are the ones in use while they exist."""

    def __init__(self, folder: Path) -> None:
        self._fetched, self._imported = folder, folder / "imported"

    def symbols(self) -> list[str]:
        return sorted({path.stem for path in self._fetched.glob("*.parquet")} | set(self.imported()))

    def imported(self) -> list[str]:
        return sorted(path.stem for path in self._imported.glob("*.parquet"))

    def get(self, symbol: str) -> BarFile | None:
        """None if there are no bars, or only a damaged copy that can be fetched again."""
        for folder in (self._imported, self._fetched):
            try:
                return _decode((folder / f"{symbol}.parquet").read_bytes())
            except FileNotFoundError:
                continue
            except DamagedFile:
                if folder is self._imported:
                    raise DamagedFile(
                        f"The imported bars of {symbol} are damaged. Run `paperbot data import` on its file again."
                    ) from None
        return None

    def span(self, symbol: str) -> tuple[date, date] | None:
        entry = self.get(symbol)
        return (entry.first, entry.last) if entry else None

    def put(self, symbol: str, history: SymbolHistory, origin: Origin, complete_until: date) -> None:
        is_import = origin.source == IMPORT
        path = (self._imported if is_import else self._fetched) / f"{symbol}.parquet"
        write_atomically(path, _encode(history, origin, complete_until), durable=is_import)

    def remove(self, symbol: str) -> bool:
        """Remove the copy in use. False if there was none."""
        for folder in (self._imported, self._fetched):
            if (path := folder / f"{symbol}.parquet").exists():
                path.unlink(missing_ok=True)
                return True
        return False


class DamagedFile(BotError):
    """A stored file is not what was written."""


def as_numpy(column: pa.ChunkedArray, dtype: type[np.generic]) -> np.ndarray[Any, Any]:
    """A column without nulls. Arrow's own conversion would import pandas."""
    parts = [
        np.frombuffer(chunk.buffers()[1], dtype, chunk.offset + len(chunk))[chunk.offset :] for chunk in column.chunks
    ]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _encode(history: SymbolHistory, origin: Origin, complete_until: date) -> bytes:
    columns = [(pa.date32(), history.dates.astype(np.int32)), *((pa.float64(), row) for row in history.values)]
    table = pa.Table.from_arrays(
        [
            pa.Array.from_buffers(kind, len(history), [None, pa.py_buffer(np.ascontiguousarray(values))])
            for kind, values in columns
        ],
        schema=pa.schema(
            pa.field(name, kind, nullable=False) for name, (kind, _) in zip(("date", *COLUMNS), columns, strict=True)
        ),
    )
    sink = io.BytesIO()
    # Prices hardly compress, and plain pages are read at the speed of a copy.
    compression = dict.fromkeys(table.column_names, "none") | {"split": "snappy", "dividend": "snappy"}
    with pq.ParquetWriter(
        sink, table.schema, compression=compression, use_dictionary=False, write_statistics=False, store_schema=False
    ) as writer:
        writer.write_table(table)
        header = {
            "format": FORMAT,
            "origin": asdict(origin),
            "days": [complete_until, history.day(0), history.day(-1)],
            "findings": history.findings,
            "crc": "0" * 8,
        }
        writer.add_key_value_metadata({_KEY: json.dumps(header, default=str)})
    content = bytearray(sink.getbuffer())
    place, checksum = _checksum(content)
    content[place] = checksum
    return bytes(content)


def _checksum(content: bytes | bytearray) -> tuple[slice, bytes]:
    """Where the file's checksum stands in its footer, and what the rest of the file says that it should be."""
    start, view = content.rindex(_CRC_LABEL) + len(_CRC_LABEL), memoryview(content)
    return slice(start, start + 8), b"%08x" % zlib.crc32(view[start + 8 :], zlib.crc32(view[:start]))


def _decode(content: bytes) -> BarFile:
    try:
        place, checksum = _checksum(content)
        if content[place] != checksum:
            raise DamagedFile
        file = pq.ParquetFile(pa.BufferReader(content))
        header = json.loads(file.metadata.metadata[_KEY])
        if header["format"] > FORMAT:
            raise BotError("The stored bars were written by a newer paperbot. Upgrade, or delete state/bars.")
        findings = tuple(
            Finding(date.fromisoformat(first), date.fromisoformat(last), FindingKind(kind), detail)
            for first, last, kind, detail in header["findings"]
        )
        complete_until, first, last = map(date.fromisoformat, header["days"])
        return BarFile(Origin(**header["origin"]), complete_until, first, last, file.metadata.num_rows, findings, file)
    except ValueError as error:
        raise DamagedFile from error
