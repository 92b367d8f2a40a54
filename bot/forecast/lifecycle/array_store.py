"""A folder of files of named arrays, each written atomically and checked by a hash when it is read.

A file holds a line with its format's version, a SHA-256 checksum, and an uncompressed `.npz`. Files of paperbot 0.1.0
lack the first line. None holds pickle or code, so reading one runs nothing.
"""

import hashlib
import io
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bot.core.arrays import unpack
from bot.core.files import write_atomically
from bot.core.formats import Format, NewerFormat
from bot.forecast.models.estimator import Fitted

_DESCRIPTION = "paperbot_about"  # the array that holds the description, as JSON
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_MAX_HEADER_BYTES = 64


class ArrayStore:
    """Stores named arrays and a description, which is any JSON value, under a key.

    An upgrade of `file_format` is given the fields "description" and "arrays". `method_version` is that of the code
    that computed the arrays: a file that another one computed cannot be upgraded, and counts as damaged.
    """

    def __init__(self, folder: Path, method_version: int, file_format: Format) -> None:
        self._folder = folder
        self._method_version = method_version
        self._format = file_format

    def write(self, key: str, description: Any, arrays: Fitted) -> None:
        """Raises NewerFormat rather than replace a file of a newer release."""
        with suppress(FileNotFoundError), self._path(key).open("rb") as existing:
            self._read_header(key, existing)
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays, **{_DESCRIPTION: np.array(json.dumps(description, default=str))})
        header, content = self._format.with_header(b""), buffer.getbuffer()
        write_atomically(self._path(key), header + self._checksum(key, header, content) + content)

    def read(self, key: str) -> tuple[Any, Fitted] | None:
        """The description and the arrays, in today's format. None if the file is missing or damaged.

        Raises NewerFormat for a file of a newer release, which must not be taken for damaged and trained over.
        """
        try:
            with self._path(key).open("rb", buffering=0) as file:
                version, header = self._read_header(key, file)
                checksum, content = file.read(_CHECKSUM_BYTES), file.read()
        except FileNotFoundError:
            return None
        if checksum != self._checksum(key, header, content):
            return None
        arrays = dict(unpack(content))
        fields = {"description": json.loads(arrays.pop(_DESCRIPTION).item()), "arrays": arrays}
        self._format.upgrade(fields, version)
        return fields["description"], fields["arrays"]

    def saved_at(self, key: str) -> float:
        """A Unix time, or 0 if there is no such file."""
        return self._path(key).stat().st_mtime if self._path(key).exists() else 0

    def keep_only(self, keys: Collection[str]) -> None:
        for path in self._folder.glob("*.model"):
            if path.stem not in keys:
                path.unlink(missing_ok=True)

    def keep_newest(self, max_bytes: int) -> None:
        """Delete the oldest files until the rest take less than `max_bytes`."""
        with suppress(FileNotFoundError):  # another process is pruning too
            statuses = {path: path.stat() for path in self._folder.glob("*.model")}
            total = 0
            for path in sorted(statuses, key=lambda path: -statuses[path].st_mtime):
                total += statuses[path].st_size
                if total >= max_bytes:
                    path.unlink()

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.model"

    def _read_header(self, key: str, file: BinaryIO) -> tuple[int, bytes]:
        """The file's version and the line that gave it, leaving `file` just after that line.

        This comes before the checksum is tested, as a newer release may compute that differently.
        """
        start = file.read(_MAX_HEADER_BYTES)
        try:
            version, rest = self._format.split_header(start)
        except ValueError:  # a damaged line, so the checksum will not match
            version, rest = 1, start
        if version > self._format.version:
            raise NewerFormat(f"{self._format.name}, {self._path(key)},")
        header = start[: len(start) - len(rest)]
        file.seek(len(header))
        return version, header

    def _checksum(self, key: str, header: bytes, content: bytes | memoryview) -> bytes:
        """It covers the key too, so that a file which was copied to another name is not believed."""
        checksum = hashlib.sha256(f"{self._method_version} {key}".encode() + header)
        checksum.update(content)
        return checksum.digest()
