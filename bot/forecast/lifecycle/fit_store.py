"""Fits on disk: plain arrays, written atomically and checked by hash."""

import hashlib
import io
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from bot.core.arrays import unpack
from bot.core.files import write_atomically
from bot.forecast.models.catalog import ModelSpec
from bot.forecast.models.estimator import Fitted

ABOUT = "paperbot_about"
HASH_BYTES = hashlib.sha256().digest_size


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Fit:
    """What one training run learnt. `key` covers its settings, symbols and training bars."""

    key: str
    spec: ModelSpec
    symbols: tuple[str, ...]
    trained_until: date
    fitted: Fitted


class FitStore:
    """Named arrays by key. A file of another `version` counts as damaged."""

    def __init__(self, folder: Path, version: int) -> None:
        self._folder = folder
        self._version = version

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.model"

    def _seal(self, key: str, content: bytes | memoryview) -> bytes:
        seal = hashlib.sha256(f"{self._version} {key}".encode())
        seal.update(content)
        return seal.digest()

    def write(self, key: str, about: Any, arrays: Fitted) -> None:
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays, **{ABOUT: np.array(json.dumps(about, default=str))})
        write_atomically(self._path(key), self._seal(key, content.getbuffer()) + content.getbuffer())

    def read(self, key: str) -> tuple[Any, Fitted] | None:
        """None if the file is missing or damaged."""
        try:
            with self._path(key).open("rb", buffering=0) as file:
                seal, content = file.read(HASH_BYTES), file.read()
        except FileNotFoundError:
            return None
        if seal != self._seal(key, content):
            return None
        arrays = dict(unpack(content))
        return json.loads(arrays.pop(ABOUT).item()), arrays

    def save(self, fit: Fit) -> None:
        """A user's source is left out: no model file holds code."""
        self.write(
            fit.key, [fit.spec.kind, fit.spec.settings, fit.spec.file, fit.symbols, fit.trained_until], fit.fitted
        )

    def load(self, key: str, source: str) -> Fit | None:
        if not (stored := self.read(key)):
            return None
        (kind, settings, file, symbols, day), arrays = stored
        return Fit(key, ModelSpec(kind, settings, file, source), tuple(symbols), date.fromisoformat(day), arrays)

    def saved_at(self, key: str) -> float:
        """A Unix time, or 0 if there is no such fit."""
        return self._path(key).stat().st_mtime if self._path(key).exists() else 0

    def keep_only(self, keys: Collection[str]) -> None:
        for path in self._folder.glob("*.model"):
            if path.stem not in keys:
                path.unlink(missing_ok=True)

    def keep_newest(self, most_bytes: int) -> None:
        with suppress(FileNotFoundError):  # another process is pruning too
            files = sorted(((path.stat(), path) for path in self._folder.glob("*.model")), key=lambda f: -f[0].st_mtime)
            sizes = np.cumsum([status.st_size for status, _ in files])
            for _, path in files[sizes.searchsorted(most_bytes) :]:
                path.unlink()
