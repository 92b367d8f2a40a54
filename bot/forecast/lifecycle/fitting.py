"""Getting fits: from a store if they are there, or else by training them in workers."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date
from math import inf
from typing import Self

import numpy as np

from bot.core.errors import BotError, short_list
from bot.core.progress import Progress
from bot.core.workers.executor import Failure, TaskGroup
from bot.forecast.inputs.series import has_bar
from bot.forecast.lifecycle import tasks
from bot.forecast.lifecycle.fit_store import Fit, FitStore, digest
from bot.forecast.lifecycle.model_workers import DeferredBars, ModelWorkers
from bot.forecast.models.catalog import Catalog, ModelSpec
from bot.forecast.models.estimator import Fitted
from bot.market.bars import Bars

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
class _WantedFit:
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
        wanted_by_request = [self._wanted_fits(request) for request in requests]
        distinct = {wanted.key: wanted for wanted_fits in wanted_by_request for wanted in wanted_fits}
        missing = [wanted for wanted in distinct.values() if wanted.key not in self._results]
        if not refresh:
            missing = [wanted for wanted in missing if not self._load(wanted)]
        self._train(missing, advance or (lambda done, total: None), time.monotonic() + seconds)
        trained = {wanted.key for wanted in missing}
        pairs = zip(requests, wanted_by_request, strict=True)
        return [self._result(request.name, wanted_fits, trained) for request, wanted_fits in pairs]

    def _wanted_fits(self, request: FitRequest) -> list[_WantedFit]:
        """A wanted fit for each group of symbols that is fitted together."""
        wanted_fits, stop = [], self._bars.row(request.until) + 1
        for spec, symbols in self._catalog.fit_groups(request.name, request.symbols):
            present = np.array([self._present[symbol][:stop] for symbol in symbols]).T
            rows = tasks.training_rows(spec, present)
            key = digest(METHOD_VERSION, asdict(spec), symbols, self._fingerprint(symbols + spec.extra_symbols, *rows))
            wanted_fits.append(_WantedFit(key, spec, self._bars.rows(*rows), symbols))
        return wanted_fits

    def _fingerprint(self, symbols: tuple[str, ...], start: int, stop: int) -> str:
        """Remembered, as several models often train on the same bars."""
        if (symbols, start, stop) not in self._fingerprints:
            self._fingerprints[symbols, start, stop] = fingerprint(self._bars.rows(start, stop).select(symbols))
        return self._fingerprints[symbols, start, stop]

    def _load(self, wanted: _WantedFit) -> bool:
        """Take the fit from a store, if one has it."""
        for store in self._stores:
            if fit := store.load(wanted.key, wanted.spec.source):
                self._results[wanted.key] = fit
                if store is not self._stores[0]:
                    self._stores[0].save(fit)
                return True
        return False

    def _train(self, wanted_fits: Sequence[_WantedFit], advance: Progress, deadline: float) -> None:
        with TaskGroup[_WantedFit](self._workers.executor, self._workers.training_seconds, self._workers.stop) as group:
            # Pooled fits go first, so that hundreds of single ones cannot use up their time; users' code goes last.
            for wanted in sorted(wanted_fits, key=lambda wanted: (wanted.spec.kind == "custom", -len(wanted.symbols))):
                # This stands unless a result arrives before the deadline.
                self._results[wanted.key] = Failure("its turn did not come within [forecast] training_minutes")
                own = DeferredBars(wanted.bars, wanted.symbols)
                related = DeferredBars(wanted.bars, wanted.spec.extra_symbols)
                group.add(wanted, tasks.fit, wanted.spec, own, related)
            if wanted_fits:
                advance(0, len(wanted_fits))
            for count, (wanted, fitted) in enumerate(group, 1):
                self._record(wanted, fitted)
                advance(count, len(wanted_fits))
                if time.monotonic() > deadline:
                    break

    def _record(self, wanted: _WantedFit, fitted: Fitted | Failure) -> None:
        """Each fit is saved as it arrives, so that an interrupted run keeps what it finished."""
        if isinstance(fitted, Failure):
            self._results[wanted.key] = Failure(f"training failed: {fitted.reason}")
        else:
            self._results[wanted.key] = fit = Fit(wanted.key, wanted.spec, wanted.symbols, wanted.bars.last_day, fitted)
            self._stores[0].save(fit)

    def _result(self, name: str, wanted_fits: Sequence[_WantedFit], trained_keys: set[str]) -> FitResult:
        fits = []
        failed_by_reason: dict[str, list[str]] = {}
        for wanted in wanted_fits:
            result = self._results[wanted.key]
            if isinstance(result, Fit):
                fits.append(result)
            else:
                failed_by_reason.setdefault(result.reason, []).extend(wanted.symbols)
        problems = (f"{name} for {short_list(symbols)}: {reason}" for reason, symbols in failed_by_reason.items())
        cached = trained_keys.isdisjoint(wanted.key for wanted in wanted_fits)
        return FitResult(tuple(fits), tuple(problems), cached)
