"""One search for one model's settings: on a single symbol, or shared by several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any, Literal, get_args

import numpy as np

from bot.core.arrays import Floats
from bot.core.errors import BadInput, short_list
from bot.core.workers.executor import Failure
from bot.forecast.forecasts import BASELINE
from bot.forecast.inputs.series import has_bar
from bot.forecast.lifecycle.readiness import too_little_history_note
from bot.forecast.models.catalog import Catalog, ModelSpec
from bot.research.dataset import Dataset
from bot.research.tuning.algorithms import ALGORITHMS, SearchAlgorithm
from bot.research.tuning.fit_job import LOSS_COLUMNS, FitJob
from bot.research.tuning.fit_runner import FitRunner
from bot.research.tuning.folds import MIN_FOLD_DAYS, Period, held_out_period, walk_forward_folds
from bot.research.tuning.search_settings import Measure, TuneSettings
from bot.research.tuning.search_space import Candidate, SearchSpace

# What can be scored: a candidate, or one of two baselines. "untuned" is the model with its current settings.
# "no_change" is a return of zero, with the bands and P(up) of the BASELINE model.
Variant = Candidate | Literal["untuned", "no_change"]

_TINY = 1e-300  # stands in for an error of exactly zero, to divide by


@dataclass(frozen=True)
class SearchSetup:
    """What all the searches of one model have in common. There are several if it is tuned symbol by symbol."""

    model: str
    catalog: Catalog
    space: SearchSpace
    settings: TuneSettings
    dataset: Dataset
    runner: FitRunner

    @property
    def horizon(self) -> int:
        return self.settings.horizon or self.catalog.spec(self.model).horizon


class EligibleSymbols:
    """Finds the symbols that have enough history for every variant, so that all are scored on the same days."""

    def __init__(self, setup: SearchSetup) -> None:
        model, catalog = setup.model, setup.catalog
        specs = [*setup.space.covering_specs(model, catalog), *catalog.specs(model), catalog.spec(BASELINE)]
        self.bars_needed = max(spec.min_days for spec in specs)
        self._bars = setup.dataset.bars.select(setup.dataset.symbols)
        self._by_day: dict[date, tuple[str, ...]] = {}

    def on(self, day: date) -> tuple[str, ...]:
        """Those with enough bars up to `day` to be trained then."""
        if day not in self._by_day:
            counts = zip(self._bars.symbols, has_bar(self._bars.until(day)).sum(axis=0), strict=True)
            self._by_day[day] = tuple(symbol for symbol, count in counts if count >= self.bars_needed)
        return self._by_day[day]


class Search:
    """Says which fits each stage of a search needs, and turns their losses into scores.

    It trains nothing itself: `tune` passes its jobs to the runner, and it reads the runner's outcomes. In order:

    1. `validation_jobs("untuned")`, and then `review_untuned`, which settles the symbols and the measure;
    2. `validation_jobs("no_change")`;
    3. `next_trial_jobs`, again and again until it returns None;
    4. `test_jobs`.
    """

    def __init__(self, setup: SearchSetup, eligible: EligibleSymbols, symbols: Sequence[str]) -> None:
        """Raises BadInput if none of the symbols has enough history."""
        self.setup = setup
        self.symbol = symbols[0] if setup.settings.per_symbol else None  # None in a shared search
        self.measure: Measure = "squared_error"  # until `review_untuned` chooses
        self.tried: dict[Candidate, set[int]] = {}  # for each candidate, the numbers of the folds it was asked for on
        self.notes: list[str] = []  # the symbols that were left out, and why
        self._eligible = eligible
        self._algorithm: SearchAlgorithm | None = None
        self._period_jobs = cache(self._make_jobs)
        self._untuned_loss = cache(lambda fold_count: self.total_loss("untuned", self.folds[:fold_count]))

        bars, train_until = setup.dataset.bars.select(symbols), setup.dataset.train_until
        self.folds = walk_forward_folds(bars.until(train_until), setup.horizon, setup.settings)
        self.test = held_out_period(bars, train_until, setup.horizon)
        if not self.folds or set(symbols).isdisjoint(eligible.on(self.folds[0].train_until)):
            raise BadInput(
                f"Too little history to tune {setup.model} on {short_list(symbols)}: "
                f"it needs {eligible.bars_needed} bars to "
                f"train on and {setup.horizon + MIN_FOLD_DAYS} for each fold, by {train_until}. "
                "Add bars, or lower folds."
            )
        # The symbols that are scored. One that is too young for the first folds joins in a later one.
        self.symbols = set(symbols) & set(eligible.on(self.folds[-1].train_until))
        if too_young := sorted(set(symbols) - self.symbols):
            self.notes.append(too_little_history_note(setup.model, too_young))

    # The stages

    def validation_jobs(self, variant: Variant) -> list[FitJob]:
        return self._jobs(variant, self.folds)

    def review_untuned(self) -> None:
        """Learn from the current settings' validation which symbols the model fails on, and what it forecasts.

        This leaves `symbols` empty if there is nothing to search on.
        """
        self._drop_failed_symbols()
        if self.symbols:
            self._choose_measure()

    def next_trial_jobs(self) -> list[FitJob] | None:
        """The jobs for the algorithm's next batch, or None at the end. The last batch's jobs must all be done."""
        if self._algorithm is None:
            self._algorithm = ALGORITHMS[self.setup.settings.search](self.setup.space, self.setup.settings)
        else:
            self._algorithm.tell(self.score)
        batch = self._algorithm.ask()
        if batch is None:
            return None
        folds = [self.folds[number] for number in batch.folds]
        jobs = []
        for candidate in batch.candidates:
            self.tried.setdefault(candidate, set()).update(batch.folds)
            jobs += self._jobs(candidate, folds)
        return jobs

    def test_jobs(self) -> list[FitJob]:
        """The winner and the baselines on the test years, which no other stage reads."""
        return [job for variant in self.compared_variants().values() for job in self._jobs(variant, [self.test])]

    def expected_fits(self) -> int:
        """Roughly the most training runs that the trials will take, or 0 if that cannot be known beforehand."""
        settings = self.setup.settings
        if settings.search == "greedy" or settings.minutes:
            return 0
        return min(settings.trial_budget, self.setup.space.trial_count) * len(self.validation_jobs("untuned"))

    def _drop_failed_symbols(self) -> None:
        failed_by_reason: dict[str, set[str]] = {}
        for job in self.validation_jobs("untuned"):
            outcome = self.setup.runner.outcomes[job.key]
            if isinstance(outcome, Failure):
                failed_by_reason.setdefault(outcome.reason, set()).update(self.symbols.intersection(job.symbols))
        for reason, symbols in failed_by_reason.items():
            self.notes.append(f"{self.setup.model} for {short_list(sorted(symbols))}: training failed: {reason}")
            self.symbols -= symbols
        self._period_jobs.cache_clear()  # those jobs were made for the old set of symbols

    def _choose_measure(self) -> None:
        """Take the first acceptable measure that the model's forecasts allow on every validation day."""
        setup = self.setup
        acceptable: tuple[Measure, ...]
        if setup.settings.measure:
            acceptable = (setup.settings.measure,)
        elif setup.catalog.spec(setup.model).kind == "bayes":
            acceptable = ("brier",)
        else:
            acceptable = get_args(Measure)
        for measure in acceptable:
            if math.isfinite(self.total_loss("untuned", self.folds, measure)):
                self.measure = measure
                return
        self.notes.append(
            f"{setup.model} for {short_list(sorted(self.symbols))}: "
            f"its {' or '.join(acceptable)} cannot be measured on "
            f"every day, 1 to {setup.horizon} days ahead. Change [tune] measure, or --horizon."
        )
        self.symbols = set()

    # Scores

    def score(self, candidate: Candidate, fold_count: int) -> float:
        """The candidate's loss on the first `fold_count` folds, over that of the current settings; infinite if none.

        As a ratio, a score after one fold can be compared with a score after three.
        """
        ratio = self.total_loss(candidate, self.folds[:fold_count]) / max(self._untuned_loss(fold_count), _TINY)
        return ratio if math.isfinite(ratio) else math.inf

    def finished_scores(self) -> dict[Candidate, float]:
        """The score of each candidate that got through every fold."""
        fold_count = len(self.folds)
        unpruned = [candidate for candidate, folds in self.tried.items() if len(folds) == fold_count]
        scores = {candidate: self.score(candidate, fold_count) for candidate in unpruned}
        return {candidate: score for candidate, score in scores.items() if math.isfinite(score)}

    def winner(self) -> Candidate | None:
        """The candidate that validated best, or None if none beat the current settings."""
        improvements = {candidate: score for candidate, score in self.finished_scores().items() if score < 1}
        return min(improvements, key=lambda candidate: improvements[candidate], default=None)

    def compared_variants(self) -> dict[str, Variant]:
        """The variants that the results compare, by the name of their column."""
        winner = self.winner()
        return {"tuned": "untuned" if winner is None else winner, "untuned": "untuned", "no_change": "no_change"}

    def overrides(self, candidate: Candidate) -> dict[str, Any]:
        """The keys that would go in the model's config table to make it this candidate."""
        return self.setup.space.overrides(candidate, self.setup.catalog.spec(self.setup.model, self.symbol).settings)

    def failure(self, variant: Variant, periods: Sequence[Period]) -> str | None:
        """Why the variant has no loss on these periods. None if it has one, or its fits are merely unfinished."""
        outcomes = [self.setup.runner.outcomes.get(job.key) for job in self._jobs(variant, periods)]
        for outcome in outcomes:
            if isinstance(outcome, Failure):
                return outcome.reason
        if all(outcome is not None for outcome in outcomes) and math.isnan(self.total_loss(variant, periods)):
            return "its forecasts are missing or not finite"
        return None

    def total_loss(self, variant: Variant, periods: Sequence[Period], loss: str | None = None) -> float:
        """`daily_loss`, summed over all the days of `periods`."""
        return sum(float(self.daily_loss(variant, period, loss).sum()) for period in periods)

    def daily_loss(self, variant: Variant, period: Period, loss: str | None = None) -> Floats:
        """One of LOSS_COLUMNS, by default the measure, summed over the symbols. NaN if a fit failed or is unfinished.

        The test period has a value for each day, and a fold has one for all its days.
        """
        if self._needs_no_fit(variant):
            return self.daily_loss("untuned", period, "no_change")
        column = LOSS_COLUMNS.index(loss or self.measure)
        sums = np.zeros(1)
        for job in self._period_jobs(variant, period):
            losses = self.setup.runner.outcomes.get(job.key)
            if losses is None or isinstance(losses, Failure):
                return np.full(1, np.nan)
            is_scored = [symbol in self.symbols for symbol in job.symbols]
            sums = sums + losses[:, is_scored, column].sum(axis=1)
        return sums

    # From variants to jobs

    def _needs_no_fit(self, variant: Variant) -> bool:
        """The squared error of a return of zero needs no model, and comes with the losses of every other fit."""
        return variant == "no_change" and self.measure == "squared_error"

    def _jobs(self, variant: Variant, periods: Sequence[Period]) -> list[FitJob]:
        if self._needs_no_fit(variant):
            return []
        return [job for period in periods for job in self._period_jobs(variant, period)]

    def _make_jobs(self, variant: Variant, period: Period) -> list[FitJob]:
        """The fits that the service would make with these settings: one for each group that shares a model."""
        model, catalog = self.setup.model, self.setup.catalog
        eligible = self._eligible.on(period.train_until)
        scored = tuple(sorted(self.symbols.intersection(eligible)))
        fits: list[tuple[ModelSpec, tuple[str, ...]]]
        if variant == "untuned":
            # Today's model may be pooled over more symbols than this search scores, and is trained on all of them.
            groups = catalog.fit_groups(model, eligible)
            fits = [(spec, group) for spec, group in groups if not self.symbols.isdisjoint(group)]
        elif variant == "no_change":
            fits = [(catalog.spec(BASELINE), scored)] if scored else []
        else:
            spec = catalog.spec(model, self.symbol, **self.overrides(variant))
            fits = [(spec, group) for _, group in catalog.fit_groups(model, scored)]
        return [self.setup.runner.loss_cache.job(spec, group, period) for spec, group in fits]
