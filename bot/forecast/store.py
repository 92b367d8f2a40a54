"""Fits on disk: plain arrays, written atomically and checked by hash."""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from bot.core.arrays import pack, unpack
from bot.core.files import write_atomically
from bot.forecast.catalog import Spec
from bot.forecast.estimator import Fitted

ABOUT = "paperbot_about"
HASH_BYTES = hashlib.sha256().digest_size


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Fit:
    """What one training run learnt. `key` covers its settings, symbols and training bars."""

    key: str
    spec: Spec
    symbols: tuple[str, ...]
    trained_until: date
    fitted: Fitted


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.model"

    def save(self, fit: Fit) -> None:
        """A user's source is left out: no model file holds code."""
        about = [fit.spec.kind, fit.spec.settings, fit.spec.file, fit.symbols, fit.trained_until]
        content = pack({**fit.fitted, ABOUT: json.dumps(about, default=str)})
        write_atomically(self._path(fit.key), _seal(fit.key, content) + content)

    def load(self, key: str, source: str) -> Fit | None:
        """None if the file is missing or damaged."""
        try:
            sealed = self._path(key).read_bytes()
        except FileNotFoundError:
            return None
        if sealed[:HASH_BYTES] != _seal(key, sealed[HASH_BYTES:]):
            return None
        arrays = dict(unpack(sealed[HASH_BYTES:]))
        kind, settings, file, symbols, day = json.loads(arrays.pop(ABOUT).item())
        return Fit(key, Spec(kind, settings, file, source), tuple(symbols), date.fromisoformat(day), arrays)

    def saved_at(self, key: str) -> float:
        """A Unix time, or 0 if there is no such fit."""
        return self._path(key).stat().st_mtime if self._path(key).exists() else 0

    def keep_only(self, keys: Collection[str]) -> None:
        for path in self.folder.glob("*.model"):
            if path.stem not in keys:
                path.unlink(missing_ok=True)

    def keep_newest(self, most_bytes: int) -> None:
        with suppress(FileNotFoundError):  # another process is pruning too
            files = sorted(((path.stat(), path) for path in self.folder.glob("*.model")), key=lambda f: -f[0].st_mtime)
            sizes = np.cumsum([status.st_size for status, _ in files])
            for _, path in files[sizes.searchsorted(most_bytes) :]:
                path.unlink()


def _seal(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
