"""The losses of finished fits, as a NumPy file each, so that no later command trains them again."""

import hashlib
import io
from dataclasses import asdict, replace
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np

from bot.core.arrays import Floats
from bot.core.files import write_atomically
from bot.forecast.lifecycle.fit_store import digest
from bot.forecast.lifecycle.fitting import METHOD_VERSION
from bot.forecast.models.catalog import ModelSpec
from bot.market.bars import Bars
from bot.research.tuning.fit_job import LOSS_COLUMNS, FitJob
from bot.research.tuning.folds import Period
from bot.research.tuning.search_space import LENGTH_KEYS

_ROUNDING_TOLERANCE = 1e-4  # relative. Bars that differ by less are the same bars, rounded again after an adjustment


class LossCache:
    """Gives each fit on `bars` a key that covers all that its losses depend on, and stores the losses under it."""

    def __init__(self, folder: Path, bars: Bars) -> None:
        self._folder = folder
        self._bars = bars
        self._fingerprint = cache(self._make_fingerprint)

    def job(self, spec: ModelSpec, symbols: tuple[str, ...], period: Period) -> FitJob:
        """The job of fitting `spec` on `symbols` and scoring it on `period`, with its key."""
        lengths = {key: spec.settings[key] for key in LENGTH_KEYS if spec.kind == "recurrent" and spec.settings[key]}
        # With the length set to 1, all the lengths of one trial get the same training key.
        any_length = replace(spec, settings=spec.settings | dict.fromkeys(lengths, 1))
        fingerprints = [self._fingerprint(symbol, period.last_day) for symbol in (*symbols, *spec.extra_symbols)]
        training_key = digest(METHOD_VERSION, asdict(any_length), symbols, asdict(period), fingerprints)
        return FitJob(spec, symbols, period, sum(lengths.values()), training_key)

    def load(self, job: FitJob) -> Floats | None:
        """The job's losses, or None if they were never stored or cannot be used."""
        period = job.period
        days = self._bars.row(period.last_day) - self._bars.row(period.first_day) + 1 if period.by_day else 1
        return _read_array(self._folder / f"{job.key}.npy", (days, len(job.symbols), len(LOSS_COLUMNS)))

    def save(self, job: FitJob, losses: Floats) -> None:
        _write_array(self._folder / f"{job.key}.npy", losses)

    def _make_fingerprint(self, symbol: str, last_day: date) -> str:
        """A hash of a symbol's bars that changes when a bar is corrected, but not on a dividend or a split.

        Those two rescale all earlier prices without changing what a model sees, so ratios are hashed in place of
        prices. Rounding still moves the ratios a little, and any change would alter a hash. So the ratios are stored
        when first seen, and the stored ones are hashed for as long as the fresh ones stay close to them.
        """
        bars = self._bars.select([symbol]).until(last_day)
        fresh = _scale_free_ratios(bars)
        path = self._folder / f"bars-{digest(symbol, bars.dates[0], last_day)}.npy"
        stored = _read_array(path, fresh.shape)
        if stored is None or not np.allclose(stored, fresh, rtol=_ROUNDING_TOLERANCE, equal_nan=True):
            _write_array(path, fresh)
            stored = fresh
        return hashlib.sha256(stored.tobytes()).hexdigest()


def _scale_free_ratios(bars: Bars) -> Floats:
    """One symbol's open, high and low over its close, then its adjusted close and volume over the day before's."""
    with np.errstate(all="ignore"):
        within_day = [prices / bars.close for prices in (bars.open, bars.high, bars.low)]
        day_to_day = [values / np.vstack([values[:1], values[:-1]]) for values in (bars.adj_close, bars.volume)]
    return np.hstack([*within_day, *day_to_day]).astype(np.float32)


def _write_array(path: Path, values: Floats) -> None:
    content = io.BytesIO()
    np.save(content, values, allow_pickle=False)
    write_atomically(path, content.getvalue(), durable=False)


def _read_array(path: Path, shape: tuple[int, ...]) -> Floats | None:
    """None if the file is missing or damaged, or holds anything but floats of this shape, as another release's may."""
    try:
        with path.open("rb") as file:
            values: Floats = np.lib.format.read_array(file, allow_pickle=False)
    except Exception:  # noqa: BLE001  NumPy parses the header as Python, so damage there raises all kinds of errors
        return None
    return values if values.shape == shape and values.dtype.kind == "f" else None
