"""Hands fits and forecasts to the executor, and keeps each fit as it arrives."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from math import inf
from typing import Any, Self

import numpy as np

from bot.core.config import Config
from bot.core.errors import BotError, some
from bot.core.workers.executor import Executor, Failure, TaskGroup
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.series import has_bar
from bot.forecast.lifecycle import tasks
from bot.forecast.lifecycle.fit_store import Fit, FitStore, digest
from bot.forecast.models.catalog import Catalog, ModelSpec
from bot.forecast.models.estimator import Fitted
from bot.market.bars import Bars

Progress = Callable[[int, int], None]
METHOD = 6  # part of every key: raise it when a change to the code makes stored fits wrong
MANY_FORECASTS = 50_000  # symbol-days that are worth starting workers for


@dataclass(frozen=True)
class FitRequest:
    """Train model `name` for `symbols` on the bars up to `until`."""

    name: str
    symbols: tuple[str, ...]
    until: date


@dataclass(frozen=True)
class FitResult:
    fits: tuple[Fit, ...]
    problems: tuple[str, ...]
    cached: bool

    def usable(self) -> Self:
        if not self.fits:
            raise BotError("; ".join(self.problems[:3]))
        return self


@dataclass(frozen=True)
class _Selection:
    """Some symbols' bars, copied out only as a task is sent: hundreds of tasks may wait, each with years of bars."""

    bars: Bars
    symbols: tuple[str, ...]

    def __reduce__(self) -> tuple[type[Bars], tuple[Any, ...]]:
        return Bars, tuple(vars(self.bars.select(self.symbols)).values())


@dataclass(frozen=True)
class _Job:
    key: str
    spec: ModelSpec
    bars: Bars  # the training days, of all symbols
    symbols: tuple[str, ...]


@dataclass(frozen=True)
class Workers:
    executor: Executor
    config: Config
    stop: threading.Event | None

    @property
    def training_seconds(self) -> float:
        return 60 * self.config.forecast.training_minutes

    def forecast(self, bars: Bars, runs: Sequence[tuple[Fit, int, int]]) -> Iterator[Forecasts]:
        """Each fit's forecasts from its start row up to its stop row, in any order. BotError if one fails."""

        def arguments(fit: Fit, start: int, stop: int, select: Callable[..., Any]) -> tuple[Any, ...]:
            first = tasks.first_row_read(fit.spec.warm_up, bars, fit.trained_until, start)
            read = select(bars.rows(first, stop), tuple(dict.fromkeys(fit.symbols + fit.spec.extra_symbols)))
            return fit.spec, fit.fitted, read, fit.symbols, start - first

        custom = any(fit.spec.kind == "custom" for fit, *_ in runs)
        size = sum(len(fit.symbols) * (stop - start) for fit, start, stop in runs)
        if not custom and (len(runs) == 1 or size < MANY_FORECASTS):
            yield from (tasks.forecast(*arguments(*run, Bars.select)) for run in runs)
            return
        days = max(stop - start for _, start, stop in runs)
        seconds = min(self.config.limits.strategy_seconds * days, self.training_seconds) if custom else None
        with TaskGroup[ModelSpec](self.executor, seconds, self.stop) as batch:
            for run in runs:
                batch.add(run[0].spec, tasks.forecast, *arguments(*run, _Selection))
            for spec, made in batch:
                if isinstance(made, Failure):
                    raise BotError(f"forecasters/{spec.file}.py: " * bool(spec.file) + made.reason)
                yield made


def fingerprint(bars: Bars) -> str:
    hashed = hashlib.sha256(bars.dates.tobytes())
    for values in (bars.open, bars.high, bars.low, bars.close, bars.adj_close, bars.volume):
        hashed.update(np.ascontiguousarray(values).data)
    return hashed.hexdigest()


class Fitter:
    """Fits on one set of bars. A fit is looked for in each of `stores`, and kept in the first."""

    def __init__(self, catalog: Catalog, workers: Workers, bars: Bars, stores: Sequence[FitStore]) -> None:
        self._catalog = catalog
        self._workers = workers
        self._bars = bars
        self._present = dict(zip(bars.symbols, has_bar(bars).T, strict=True))
        self._stores = stores
        self._fingerprints: dict[tuple[tuple[str, ...], int, int], str] = {}
        self._done: dict[str, Fit | Failure] = {}

    def fit(
        self,
        requests: Sequence[FitRequest],
        advance: Progress | None = None,
        refresh: bool = False,
        seconds: float = inf,
    ) -> list[FitResult]:
        """Once `seconds` have passed, the fits that are still waiting fail."""
        plans = [self._plan(request) for request in requests]
        jobs = {job.key: job for plan in plans for job in plan}
        missing = [job for job in jobs.values() if job.key not in self._done and (refresh or not self._load(job))]
        self._train(missing, advance or (lambda done, total: None), time.monotonic() + seconds)
        trained = {job.key for job in missing}
        return [self._outcome(request.name, plan, trained) for request, plan in zip(requests, plans, strict=True)]

    def _plan(self, request: FitRequest) -> list[_Job]:
        jobs, stop = [], self._bars.row(request.until) + 1
        for spec, symbols in self._catalog.fit_groups(request.name, request.symbols):
            rows = tasks.training_rows(spec, np.array([self._present[symbol][:stop] for symbol in symbols]).T)
            bars, read = self._bars.rows(*rows), symbols + spec.extra_symbols
            if (read, *rows) not in self._fingerprints:
                self._fingerprints[read, *rows] = fingerprint(bars.select(read))
            jobs.append(
                _Job(digest(METHOD, asdict(spec), symbols, self._fingerprints[read, *rows]), spec, bars, symbols)
            )
        return jobs

    def _load(self, job: _Job) -> bool:
        for store in self._stores:
            if fit := store.load(job.key, job.spec.source):
                self._done[job.key] = fit
                if store is not self._stores[0]:
                    self._stores[0].save(fit)
                return True
        return False

    def _train(self, jobs: Sequence[_Job], advance: Progress, deadline: float) -> None:
        with TaskGroup[_Job](self._workers.executor, self._workers.training_seconds, self._workers.stop) as batch:
            # Pooled fits go first, so that hundreds of single ones cannot use up their time; users' code goes last.
            for job in sorted(jobs, key=lambda job: (job.spec.kind == "custom", -len(job.symbols))):
                self._done[job.key] = Failure("its turn did not come within [forecast] training_minutes")
                selections = (_Selection(job.bars, symbols) for symbols in (job.symbols, job.spec.extra_symbols))
                batch.add(job, tasks.fit, job.spec, *selections)
            if jobs:
                advance(0, len(jobs))
            for count, (job, fitted) in enumerate(batch, 1):
                self._keep(job, fitted)
                advance(count, len(jobs))
                if time.monotonic() > deadline:
                    break

    def _keep(self, job: _Job, fitted: Fitted | Failure) -> None:
        if isinstance(fitted, Failure):
            self._done[job.key] = Failure(f"training failed: {fitted.reason}")
        else:
            self._done[job.key] = fit = Fit(job.key, job.spec, job.symbols, job.bars.last_day, fitted)
            self._stores[0].save(fit)

    def _outcome(self, name: str, jobs: Sequence[_Job], trained: set[str]) -> FitResult:
        fits, failed = [], dict[str, list[str]]()
        for job in jobs:
            if isinstance(done := self._done[job.key], Fit):
                fits.append(done)
            else:
                failed.setdefault(done.reason, []).extend(job.symbols)
        problems = (f"{name} for {some(symbols)}: {reason}" for reason, symbols in failed.items())
        return FitResult(tuple(fits), tuple(problems), trained.isdisjoint(job.key for job in jobs))


class HistoryCheck:
    """When each symbol has the history to train a model on."""

    def __init__(self, catalog: Catalog, name: str, bars: Bars, symbols: Sequence[str]) -> None:
        self._name = name
        self.needs = {symbol: spec.min_days for spec, team in catalog.fit_groups(name, symbols) for symbol in team}
        present = dict(zip(bars.symbols, has_bar(bars).T, strict=True))
        self._rows = {symbol: present.get(symbol, np.empty(0)).nonzero()[0] for symbol in self.needs}

    def count(self, symbol: str, row: int) -> int:
        return int(self._rows[symbol].searchsorted(row, side="right"))

    def is_ready(self, symbol: str, row: int) -> bool:
        rows, needed = self._rows[symbol], self.needs[symbol]
        return len(rows) >= needed and rows[needed - 1] <= row

    def ready(self, row: int) -> tuple[str, ...]:
        return tuple(symbol for symbol in self.needs if self.is_ready(symbol, row))

    def skipped(self, symbols: Sequence[str], row: int) -> list[str]:
        """A note on those of `symbols` that are not ready."""
        short = [each for each in symbols if not self.is_ready(each, row)]
        named = (f"{each} ({self.count(each, row)} of the {self.needs[each]} bars needed)" for each in short)
        return [f"{self._name} skips, for too little history: {some(named, 20)}"] if short else []
