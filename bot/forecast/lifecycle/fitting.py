"""Getting fits: from a store if they are there, or else by training them in workers."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from math import inf
from typing import Self

import numpy as np

from bot.core.errors import BotError, short_list
from bot.core.workers.executor import Failure, TaskGroup
from bot.forecast.inputs.series import has_bar
from bot.forecast.lifecycle import tasks
from bot.forecast.lifecycle.fit_store import Fit, FitStore, digest
from bot.forecast.lifecycle.model_workers import DeferredBars, ModelWorkers
from bot.forecast.models.catalog import Catalog, ModelSpec
from bot.forecast.models.estimator import Fitted
from bot.market.bars import Bars

Progress = Callable[[int, int], None]  # is told how many fits are done, and of how many
# The version of the models' mathematics, which is part of every key. Raising it retrains every model, so do that only
# when stored fits would give wrong forecasts. A change of names or layout takes an upgrade in FIT_FORMAT instead.
METHOD_VERSION = 6


@dataclass(frozen=True)
class FitRequest:
    """Train model `name` for `symbols` on the bars up to `until`."""

    name: str
    symbols: tuple[str, ...]
    until: date


@dataclass(frozen=True)
class FitResult:
    """The answer to a `FitRequest`. Each group of symbols has a fit of its own, so some may fail while others work."""

    fits: tuple[Fit, ...]
    problems: tuple[str, ...]  # why the other groups have none
    cached: bool  # whether nothing had to be trained

    def require_fits(self) -> Self:
        """Raises BotError if every group failed."""
        if not self.fits:
            raise BotError("; ".join(self.problems[:3]))
        return self


@dataclass(frozen=True)
class _FitJob:
    """One fit to find or to train."""

    key: str
    spec: ModelSpec
    bars: Bars  # the training days, of all symbols
    symbols: tuple[str, ...]


def fingerprint(bars: Bars) -> str:
    """A hash of the dates and of every price and volume."""
    hashed = hashlib.sha256(bars.dates.tobytes())
    for values in (bars.open, bars.high, bars.low, bars.close, bars.adj_close, bars.volume):
        hashed.update(np.ascontiguousarray(values).data)
    return hashed.hexdigest()


class Fitter:
    """Answers requests for fits on one set of bars. A fit is looked for in each of `stores`, and saved in the first.

    It also remembers each result, failures included, so that asking again costs nothing.
    """

    def __init__(self, catalog: Catalog, workers: ModelWorkers, bars: Bars, stores: Sequence[FitStore]) -> None:
        self._catalog = catalog
        self._workers = workers
        self._bars = bars
        self._present = dict(zip(bars.symbols, has_bar(bars).T, strict=True))
        self._stores = stores
        self._fingerprints: dict[tuple[tuple[str, ...], int, int], str] = {}  # by symbols, start row and stop row
        self._results: dict[str, Fit | Failure] = {}  # by key

    def fit(
        self,
        requests: Sequence[FitRequest],
        advance: Progress | None = None,
        refresh: bool = False,
        seconds: float = inf,
    ) -> list[FitResult]:
        """A result for each request. All that must be trained is trained in parallel.

        `refresh` trains even what is stored. Once `seconds` have passed, the fits that are still waiting fail.
        """
        jobs_by_request = [self._jobs(request) for request in requests]
        distinct = {job.key: job for jobs in jobs_by_request for job in jobs}
        missing = [job for job in distinct.values() if job.key not in self._results]
        if not refresh:
            missing = [job for job in missing if not self._load(job)]
        self._train(missing, advance or (lambda done, total: None), time.monotonic() + seconds)
        trained = {job.key for job in missing}
        return [self._result(each.name, jobs, trained) for each, jobs in zip(requests, jobs_by_request, strict=True)]

    def _jobs(self, request: FitRequest) -> list[_FitJob]:
        """A job for each group of symbols that is fitted together."""
        jobs, stop = [], self._bars.row(request.until) + 1
        for spec, symbols in self._catalog.fit_groups(request.name, request.symbols):
            present = np.array([self._present[symbol][:stop] for symbol in symbols]).T
            rows = tasks.training_rows(spec, present)
            key = digest(METHOD_VERSION, asdict(spec), symbols, self._fingerprint(symbols + spec.extra_symbols, *rows))
            jobs.append(_FitJob(key, spec, self._bars.rows(*rows), symbols))
        return jobs

    def _fingerprint(self, symbols: tuple[str, ...], start: int, stop: int) -> str:
        """Remembered, as several models often train on the same bars."""
        if (symbols, start, stop) not in self._fingerprints:
            self._fingerprints[symbols, start, stop] = fingerprint(self._bars.rows(start, stop).select(symbols))
        return self._fingerprints[symbols, start, stop]

    def _load(self, job: _FitJob) -> bool:
        """Take the job's fit from a store, if one has it."""
        for store in self._stores:
            if fit := store.load(job.key, job.spec.source):
                self._results[job.key] = fit
                if store is not self._stores[0]:
                    self._stores[0].save(fit)
                return True
        return False

    def _train(self, jobs: Sequence[_FitJob], advance: Progress, deadline: float) -> None:
        with TaskGroup[_FitJob](self._workers.executor, self._workers.training_seconds, self._workers.stop) as group:
            # Pooled fits go first, so that hundreds of single ones cannot use up their time; users' code goes last.
            for job in sorted(jobs, key=lambda job: (job.spec.kind == "custom", -len(job.symbols))):
                # This stands unless a result arrives before the deadline.
                self._results[job.key] = Failure("its turn did not come within [forecast] training_minutes")
                own, related = DeferredBars(job.bars, job.symbols), DeferredBars(job.bars, job.spec.extra_symbols)
                group.add(job, tasks.fit, job.spec, own, related)
            if jobs:
                advance(0, len(jobs))
            for count, (job, fitted) in enumerate(group, 1):
                self._record(job, fitted)
                advance(count, len(jobs))
                if time.monotonic() > deadline:
                    break

    def _record(self, job: _FitJob, fitted: Fitted | Failure) -> None:
        """Each fit is saved as it arrives, so that an interrupted run keeps what it finished."""
        if isinstance(fitted, Failure):
            self._results[job.key] = Failure(f"training failed: {fitted.reason}")
        else:
            self._results[job.key] = fit = Fit(job.key, job.spec, job.symbols, job.bars.last_day, fitted)
            self._stores[0].save(fit)

    def _result(self, name: str, jobs: Sequence[_FitJob], trained_keys: set[str]) -> FitResult:
        fits = []
        failed_by_reason: dict[str, list[str]] = {}
        for job in jobs:
            result = self._results[job.key]
            if isinstance(result, Fit):
                fits.append(result)
            else:
                failed_by_reason.setdefault(result.reason, []).extend(job.symbols)
        problems = (f"{name} for {short_list(symbols)}: {reason}" for reason, symbols in failed_by_reason.items())
        return FitResult(tuple(fits), tuple(problems), cached=trained_keys.isdisjoint(job.key for job in jobs))
