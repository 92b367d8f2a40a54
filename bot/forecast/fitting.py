"""Hands fits and forecasts to the executor, and keeps each fit as it arrives."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from functools import cache, partial

import numpy as np

from bot.core.config import Config
from bot.core.errors import BotError, some
from bot.core.executor import Executor, Failure
from bot.forecast import tasks
from bot.forecast.catalog import Catalog, Spec
from bot.forecast.estimator import Fitted
from bot.forecast.forecasts import Forecasts
from bot.forecast.series import has_bar
from bot.forecast.store import Fit, Store, digest
from bot.market.bars import Bars

Advance = Callable[[int, int], None]
Select = Callable[[tuple[str, ...]], Bars]
METHOD = 5  # part of every key: raise it when a change to the code makes stored fits wrong
MANY_FORECASTS = 50_000  # symbol-days that are worth starting workers for


@dataclass(frozen=True)
class Request:
    """Train model `name` for `symbols` on the bars up to `until`."""

    name: str
    symbols: tuple[str, ...]
    until: date


@dataclass(frozen=True)
class Outcome:
    fits: tuple[Fit, ...]
    problems: tuple[str, ...]
    cached: bool


@dataclass(frozen=True)
class _Job:
    key: str
    spec: Spec
    bars: Bars
    related: Bars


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

        def arguments(fit: Fit, start: int, stop: int) -> tuple[Spec, Fitted, Bars, tuple[str, ...], int]:
            first = tasks.first_row_read(fit.spec.warm_up, bars, fit.trained_until, start)
            read = bars.rows(first, stop).select(tuple(dict.fromkeys(fit.symbols + fit.spec.extra_symbols)))
            return fit.spec, fit.fitted, read, fit.symbols, start - first

        custom = any(fit.spec.kind == "custom" for fit, *_ in runs)
        size = sum(len(fit.symbols) * (stop - start) for fit, start, stop in runs)
        if not custom and (len(runs) == 1 or size < MANY_FORECASTS):
            yield from (tasks.forecast(*arguments(*run)) for run in runs)
            return
        days = max(stop - start for _, start, stop in runs)
        seconds = min(self.config.limits.strategy_seconds * days, self.training_seconds)
        for _, made in self.executor.map(tasks.forecast, [arguments(*run) for run in runs], seconds, self.stop):
            if isinstance(made, Failure):
                raise BotError(made.reason)
            yield made


def _plan(catalog: Catalog, select: Select, fingerprint: Callable[..., str], request: Request) -> list[_Job]:
    jobs = []
    for spec, symbols in catalog.teams(request.name, request.symbols):
        bars = select(symbols)
        rows = tasks.training_rows(spec, bars.until(request.until))
        key = digest(
            METHOD, asdict(spec), symbols, [fingerprint(each, *rows) for each in (symbols, spec.extra_symbols)]
        )
        jobs.append(_Job(key, spec, bars.rows(*rows), select(spec.extra_symbols).rows(*rows)))
    return jobs


def _hash_bars(select: Select, symbols: tuple[str, ...], start: int, stop: int) -> str:
    bars = select(symbols).rows(start, stop)
    hashed = hashlib.sha256(bars.dates.tobytes())
    for values in (bars.open, bars.high, bars.low, bars.close, bars.adj_close, bars.volume):
        hashed.update(np.ascontiguousarray(values).data)
    return hashed.hexdigest()


class Fitter:
    """Fits on one set of bars. A fit is looked for in each of `stores`, and kept in the first."""

    def __init__(self, catalog: Catalog, workers: Workers, bars: Bars, stores: Sequence[Store]) -> None:
        self._workers = workers
        self._stores = stores
        self._done: dict[str, Fit | Failure] = {}
        select = cache(bars.select)
        # These hold no reference to `self`, which would keep years of bars in memory until a garbage collection.
        self._jobs = cache(partial(_plan, catalog, select, cache(partial(_hash_bars, select))))

    def fit(self, requests: Sequence[Request], advance: Advance | None = None, refresh: bool = False) -> list[Outcome]:
        jobs = {job.key: job for request in requests for job in self._jobs(request)}
        missing = [job for job in jobs.values() if job.key not in self._done and (refresh or not self._load(job))]
        missing.sort(key=lambda job: job.spec.kind != "recurrent")  # the slowest first
        arguments = [(job.spec, job.bars, job.related) for job in missing]
        results = self._workers.executor.map(tasks.fit, arguments, self._workers.training_seconds, self._workers.stop)
        if advance and missing:
            advance(0, len(missing))
        for count, (index, fitted) in enumerate(results, 1):
            self._keep(missing[index], fitted)
            if advance:
                advance(count, len(missing))
        trained = {job.key for job in missing}
        return [self._outcome(request, trained) for request in requests]

    def _load(self, job: _Job) -> bool:
        for store in self._stores:
            if fit := store.load(job.key, job.spec.source):
                self._done[job.key] = fit
                if store is not self._stores[0]:
                    self._stores[0].save(fit)
                return True
        return False

    def _keep(self, job: _Job, fitted: Fitted | Failure) -> None:
        if isinstance(fitted, Failure):
            self._done[job.key] = Failure(f"training failed: {fitted.reason}")
        elif not all(np.isfinite(values).all() for values in fitted.values()):
            self._done[job.key] = Failure("the new model was refused: its numbers are not finite")
        else:
            self._done[job.key] = fit = Fit(job.key, job.spec, job.bars.symbols, job.bars.last_day, fitted)
            self._stores[0].save(fit)

    def _outcome(self, request: Request, trained: set[str]) -> Outcome:
        jobs = self._jobs(request)
        fits, failed = [], dict[str, list[str]]()
        for job in jobs:
            if isinstance(done := self._done[job.key], Fit):
                fits.append(done)
            else:
                failed.setdefault(done.reason, []).extend(job.bars.symbols)
        problems = (f"{request.name} for {some(symbols)}: {reason}" for reason, symbols in failed.items())
        return Outcome(tuple(fits), tuple(problems), trained.isdisjoint(job.key for job in jobs))


class Readiness:
    """When each symbol has the history to train a model on."""

    def __init__(self, catalog: Catalog, name: str, bars: Bars, symbols: Sequence[str]) -> None:
        self._name = name
        self.needs = {symbol: spec.min_days for spec, team in catalog.teams(name, symbols) for symbol in team}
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
