"""One search for one model's settings: on a single symbol, or shared by several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any, Literal, get_args

import numpy as np

from bot.core.arrays import Floats
from bot.core.errors import BadInput, some
from bot.core.workers.executor import Failure
from bot.forecast.forecasts import BASELINE
from bot.forecast.inputs.series import has_bar
from bot.forecast.models.catalog import Catalog, ModelSpec
from bot.market.bars import Bars
from bot.research.dataset import Dataset
from bot.research.tuning.runs import LOSSES, Period, Plan, Run, Runs
from bot.research.tuning.samplers import SEARCHES
from bot.research.tuning.space import Measure, Point, SearchSpace, TuneSettings, extremes

Entrant = Point | Literal["untuned", "no_change"]
LEAST_FOLD_DAYS = 10


def walk_forward(bars: Bars, horizon: int, settings: TuneSettings) -> list[Period]:
    """Folds that share out the newest of `bars`. Each trains on all earlier days, less a gap of one horizon."""
    present = np.flatnonzero(has_bar(bars).any(axis=1))
    days = bars.dates[present].tolist()
    size = int(settings.validation * len(days)) // settings.folds
    starts = [len(days) - size * (settings.folds - fold) for fold in range(settings.folds)]
    if size < horizon + LEAST_FOLD_DAYS or starts[0] <= horizon:
        return []
    return [Period(days[start - horizon - 1], days[start], days[start + size - 1], horizon) for start in starts]


@dataclass(frozen=True)
class SearchSetup:
    """What all the contests of one model have in common."""

    name: str
    catalog: Catalog
    space: SearchSpace
    settings: TuneSettings
    history: Dataset
    runs: Runs

    @property
    def horizon(self) -> int:
        return self.settings.horizon or self.catalog.spec(self.name).horizon


class EligibleSymbols:
    """Which symbols have the history for every entrant, so that all are scored on the very same days."""

    def __init__(self, brief: SearchSetup) -> None:
        specs = [*extremes(brief.space, brief.name, brief.catalog), *brief.catalog.specs(brief.name)]
        self.needed = max(spec.min_days for spec in (*specs, brief.catalog.spec(BASELINE)))
        self._bars = brief.history.bars.select(brief.history.symbols)
        self.on = cache(self._on)

    def _on(self, day: date) -> tuple[str, ...]:
        counts = has_bar(self._bars.until(day)).sum(axis=0)
        return tuple(symbol for symbol, count in zip(self._bars.symbols, counts, strict=True) if count >= self.needed)


class Search:
    """Its three stages, `opening`, `search` and `final`, are plans for `Runs.complete`."""

    def __init__(self, brief: SearchSetup, readiness: EligibleSymbols, symbols: Sequence[str]) -> None:
        """BadInput if the symbols have too little history."""
        self.brief = brief
        self.symbol = symbols[0] if brief.settings.per_symbol else None
        self.measure: Measure = "squared_error"
        self.tried: dict[Point, set[int]] = {}  # the folds that each point was entered in
        self.left_out: list[str] = []
        self._readiness = readiness
        self._runs = cache(self._plan)
        self._untuned_total = cache(lambda folds: self.total("untuned", self.folds[:folds]))
        bars, until = brief.history.bars.select(symbols), brief.history.train_until
        self.folds = walk_forward(bars.until(until), brief.horizon, brief.settings)
        self.test = Period(until, bars.dates[bars.row(until) + 1].item(), bars.last_day, brief.horizon, by_day=True)
        if not self.folds or set(symbols).isdisjoint(readiness.on(self.folds[0].train_until)):
            raise BadInput(
                f"Too little history to tune {brief.name} on {some(symbols)}: it needs {readiness.needed} bars to "
                f"train on and {brief.horizon + LEAST_FOLD_DAYS} for each fold, by {until}. Add bars, or lower folds."
            )
        self.symbols = set(symbols) & set(readiness.on(self.folds[-1].train_until))
        if short := sorted(set(symbols) - self.symbols):
            self.left_out.append(f"{brief.name} skips, for too little history: {some(short, 20)}")

    def opening(self) -> Plan:
        """Validate the current settings, which shows what the model forecasts and on which symbols it fails."""
        yield self._all("untuned", self.folds)
        failed: dict[str, set[str]] = {}
        for run in self._all("untuned", self.folds):
            if isinstance(outcome := self.brief.runs.outcomes[run.key], Failure):
                failed.setdefault(outcome.reason, set()).update(self.symbols.intersection(run.symbols))
        for reason, symbols in failed.items():
            self.left_out.append(f"{self.brief.name} for {some(sorted(symbols))}: training failed: {reason}")
            self.symbols -= symbols
        self._runs.cache_clear()
        if not self.symbols:
            return
        usual = ("brier",) if self.brief.catalog.spec(self.brief.name).kind == "bayes" else get_args(Measure)
        wanted = (self.brief.settings.measure,) if self.brief.settings.measure else usual
        given = [each for each in wanted if math.isfinite(self.total("untuned", self.folds, each))]
        if not given:
            self.left_out.append(
                f"{self.brief.name} for {some(sorted(self.symbols))}: its {' or '.join(wanted)} cannot be measured on "
                f"every day, 1 to {self.brief.horizon} days ahead. Change [tune] measure, or --horizon."
            )
            self.symbols = set()
            return
        self.measure = given[0]
        yield self._all("no_change", self.folds)

    def search(self) -> Plan:
        for points, folds in SEARCHES[self.brief.settings.search](self.brief.space, self.brief.settings, self.score):
            for point in points:
                self.tried.setdefault(point, set()).update(folds)
            yield [run for point in points for run in self._all(point, self.folds[folds.start : folds.stop])]

    def final(self) -> Plan:
        """The only stage that reads the test years."""
        entrants: tuple[Entrant, ...] = (self.winner(), "untuned", "no_change")
        yield [run for entrant in entrants for run in self._all(entrant, [self.test])]

    def score(self, point: Point, folds: int) -> float:
        """As a share of the untuned settings' error, so that a score after one fold compares with one after three."""
        error = self.total(point, self.folds[:folds]) / max(self._untuned_total(folds), 1e-300)
        return error if math.isfinite(error) else math.inf

    def finished(self) -> list[Point]:
        count = len(self.folds)
        return [p for p, folds in self.tried.items() if len(folds) == count and math.isfinite(self.score(p, count))]

    def winner(self) -> Entrant:
        """The current settings stay unless others validate better."""
        best = min(self.finished(), key=lambda point: self.score(point, len(self.folds)), default=None)
        return best if best is not None and self.score(best, len(self.folds)) < 1 else "untuned"

    def expected_fits(self) -> int:
        """At most about this many. The greedy search and a budget in minutes cannot tell."""
        settings = self.brief.settings
        if settings.search == "greedy" or settings.minutes:
            return 0
        return min(settings.most_trials, self.brief.space.trials) * len(self._all("untuned", self.folds))

    def changes(self, point: Point) -> dict[str, Any]:
        return self.brief.space.changes(point, self.brief.catalog.spec(self.brief.name, self.symbol).settings)

    def failures(self, entrant: Entrant, periods: Sequence[Period]) -> list[str]:
        outcomes = [self.brief.runs.outcomes.get(run.key) for run in self._all(entrant, periods)]
        reasons = [outcome.reason for outcome in outcomes if isinstance(outcome, Failure)]
        if not reasons and all(each is not None for each in outcomes) and math.isnan(self.total(entrant, periods)):
            return ["its forecasts are missing or not finite"]
        return reasons

    def total(self, entrant: Entrant, periods: Sequence[Period], loss: str | None = None) -> float:
        return sum(float(self.daily(entrant, period, loss).sum()) for period in periods)

    def daily(self, entrant: Entrant, period: Period, loss: str | None = None) -> Floats:
        """A loss summed over the symbols. NaN if a run failed or is unfinished."""
        if entrant == "no_change" and self.measure == "squared_error":  # needs no fit
            return self.daily("untuned", period, "no_change")
        sums = np.zeros(1)
        for run in self._runs(entrant, period):
            losses = self.brief.runs.outcomes.get(run.key)
            if losses is None or isinstance(losses, Failure):
                return np.full(1, np.nan)
            own = [symbol in self.symbols for symbol in run.symbols]
            sums = sums + losses[:, own, LOSSES.index(loss or self.measure)].sum(axis=1)
        return sums

    def _all(self, entrant: Entrant, periods: Sequence[Period]) -> list[Run]:
        if entrant == "no_change" and self.measure == "squared_error":
            return []
        return [run for period in periods for run in self._runs(entrant, period)]

    def _plan(self, entrant: Entrant, period: Period) -> list[Run]:
        """The fits that the service would make with these settings."""
        name, catalog = self.brief.name, self.brief.catalog
        ready = self._readiness.on(period.train_until)
        own = tuple(sorted(self.symbols.intersection(ready)))
        teams: list[tuple[ModelSpec, tuple[str, ...]]]
        if entrant == "untuned":
            teams = [
                (spec, team) for spec, team in catalog.fit_groups(name, ready) if not self.symbols.isdisjoint(team)
            ]
        elif entrant == "no_change":
            teams = [(catalog.spec(BASELINE), own)] if own else []
        else:
            spec = catalog.spec(name, self.symbol, **self.changes(entrant))
            teams = [(spec, team) for _, team in catalog.fit_groups(name, own)]
        return [self.brief.runs.run(spec, team, period) for spec, team in teams]
