"""One fit scored on one period: how it is measured, stored and handed to the executor."""

import hashlib
import io
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np

from bot.core.arrays import Floats
from bot.core.files import write_atomically
from bot.core.workers.executor import Executor, Failure, TaskGroup
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.series import has_bar
from bot.forecast.lifecycle.fit_store import digest
from bot.forecast.lifecycle.fitting import METHOD
from bot.forecast.lifecycle.tasks import fit_in_stages
from bot.forecast.models.catalog import ModelSpec
from bot.forecast.scoring.scorecard import pinball, realised_returns
from bot.market.bars import Bars
from bot.research.tuning.space import LENGTHS

LOSSES = ("count", "no_change", "squared_error", "quantile_loss", "brier")
_SAME_BARS = 1e-4


@dataclass(frozen=True)
class Period:
    """Fit up to `train_until`, and score the forecasts from `first_day` whose outcome is known by `last_day`."""

    train_until: date
    first_day: date
    last_day: date
    horizon: int  # every day ahead up to this one is scored
    by_day: bool = False


@dataclass(frozen=True)
class Run:
    key: str
    family: str  # shared by runs that differ only in how long they train
    length: int
    spec: ModelSpec
    symbols: tuple[str, ...]
    period: Period


Plan = Iterator[Sequence[Run]]


def measure(
    spec: ModelSpec, bars: Bars, symbols: Sequence[str], period: Period, lengths: Sequence[int]
) -> list[Floats]:
    """In a worker: the losses after each of `lengths`, along one training run."""
    stages = fit_in_stages(spec, bars, symbols, period.train_until, [length for length in lengths if length])
    scored = bars.select(symbols).since(period.first_day)
    return [_losses(made.rows(-len(scored.dates), None), scored, period) for _, made in stages]


def _losses(made: Forecasts, bars: Bars, period: Period) -> Floats:
    """Sums as (day, symbol, LOSSES), with returns in percent. NaN where the model left an outcome unanswered."""
    days, prices = slice(period.horizon), np.where(has_bar(bars), bars.adj_close, np.nan)
    realised = 100 * np.stack([realised_returns(prices, ahead + 1) for ahead in range(period.horizon)], axis=-1)
    terms = (
        np.ones_like(realised),
        realised**2,
        (realised - 100 * made.expected_return[:, :, days]) ** 2,
        pinball(realised, 100 * made.quantiles[:, :, days]),
        (made.p_up[:, :, days] - (realised > 0)) ** 2,
    )
    sums = np.stack([np.where(np.isfinite(realised), term, 0).sum(axis=-1) for term in terms], axis=-1)
    return sums if period.by_day else sums.sum(axis=0, keepdims=True)


def _save(path: Path, values: Floats) -> None:
    np.save(content := io.BytesIO(), values, allow_pickle=False)
    write_atomically(path, content.getvalue(), durable=False)


def _load(path: Path) -> Floats | None:
    try:
        values: Floats = np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError):  # not yet measured, or damaged
        return None
    return values


class Runs:
    """Each result is a file, written as it arrives. A failure is not stored, so the next command tries it again."""

    def __init__(self, folder: Path, bars: Bars, executor: Executor, seconds: float) -> None:
        self.outcomes: dict[str, Floats | Failure] = {}
        self.trained = 0  # fits made by this command
        self.reused: set[str] = set()  # and the families that an earlier one made
        self._folder, self._executor, self._seconds = folder, executor, seconds
        self._select = cache(bars.select)
        self._bars_id = cache(self._identify_bars)

    def run(self, spec: ModelSpec, symbols: tuple[str, ...], period: Period) -> Run:
        lengths = {key: spec.settings[key] for key in LENGTHS if spec.kind == "recurrent" and spec.settings[key]}
        alike = replace(spec, settings=spec.settings | dict.fromkeys(lengths, 1))
        data = [self._bars_id(symbol, period.last_day) for symbol in (*symbols, *spec.extra_symbols)]
        family, length = digest(METHOD, asdict(alike), symbols, asdict(period), data), sum(lengths.values())
        return Run(f"{family}-{length}", family, length, spec, symbols, period)

    def _identify_bars(self, symbol: str, last_day: date) -> str:
        """An id that outlasts a dividend or a split, which rescale history without changing what a model sees."""
        bars = self._select((symbol,)).until(last_day)
        with np.errstate(all="ignore"):
            ratios = [each / bars.close for each in (bars.open, bars.high, bars.low)]
            ratios += [each / np.vstack([each[:1], each[:-1]]) for each in (bars.adj_close, bars.volume)]
        shape = np.hstack(ratios).astype(np.float32)
        path = self._folder / f"bars-{digest(symbol, bars.dates[0], last_day)}.npy"
        known = _load(path)
        if known is None or known.shape != shape.shape or not np.allclose(known, shape, _SAME_BARS, equal_nan=True):
            _save(path, known := shape)
        return hashlib.sha256(known.tobytes()).hexdigest()

    def complete(self, plans: Sequence[Plan], progress: Callable[[int], None], stop: threading.Event | None) -> None:
        """Work through plans side by side. Each is resumed when all the runs that it last yielded have an outcome.

        `progress` is told how many fits are still queued. `stop` raises Stopping.
        """
        missing: dict[Plan, set[str]] = {}
        waiting_for: dict[str, list[Plan]] = {}
        with TaskGroup[list[Run]](self._executor, self._seconds, stop) as batch:

            def resume(plan: Plan) -> None:
                for wanted in plan:
                    if unknown := {run.key: run for run in wanted if not self._is_known(run)}:
                        self._submit([run for key, run in unknown.items() if key not in waiting_for], batch)
                        missing[plan] = set(unknown)
                        for key in unknown:
                            waiting_for.setdefault(key, []).append(plan)
                        return

            for plan in plans:
                resume(plan)
            progress(len(batch))
            for runs, outcome in batch:
                self._keep(runs, outcome)
                for run in runs:
                    for plan in waiting_for.pop(run.key):
                        missing[plan].remove(run.key)
                        if not missing[plan]:
                            resume(plan)
                progress(len(batch))

    def _keep(self, runs: Sequence[Run], outcome: list[Floats] | Failure) -> None:
        self.trained += 1
        for index, run in enumerate(runs):
            self.outcomes[run.key] = outcome if isinstance(outcome, Failure) else outcome[index]
            if not isinstance(outcome, Failure):
                _save(self._folder / f"{run.key}.npy", outcome[index])

    def _is_known(self, run: Run) -> bool:
        if run.key not in self.outcomes and (stored := _load(self._folder / f"{run.key}.npy")) is not None:
            self.outcomes[run.key] = stored
            self.reused.add(run.family)
        return run.key in self.outcomes

    def _submit(self, runs: Sequence[Run], batch: TaskGroup[list[Run]]) -> None:
        families: dict[str, list[Run]] = {}
        for run in sorted(runs, key=lambda run: -run.length):  # the longest first, so that no worker ends up alone
            families.setdefault(run.family, []).insert(0, run)
        for family in families.values():
            run = family[0]
            # Cut here, a validation run cannot see the test years whatever its model does.
            bars = self._select(tuple(dict.fromkeys(run.symbols + run.spec.extra_symbols))).until(run.period.last_day)
            batch.add(family, measure, run.spec, bars, run.symbols, run.period, [each.length for each in family])
