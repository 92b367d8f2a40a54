"""The search algorithms, which choose the candidates to score: greedy search and TPE.

Both have an ask-and-tell interface, and train nothing themselves:

    while batch := algorithm.ask():
        ...  # fit each of batch.candidates on each of batch.folds
        algorithm.tell(score)

An algorithm hears of a batch only when all of it is done, and so never sees the order in which fits finish. Any number
of workers therefore gives the same winner, and an interrupted search retraces its steps over the cached losses.
The exception is a search that `[tune] minutes` cuts short: more workers get further in that time.
"""

import math
import random
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from bot.research.tuning.search_settings import TuneSettings
from bot.research.tuning.search_space import Candidate, SearchSpace, is_numeric

if TYPE_CHECKING:
    import optuna

# score(candidate, n) is the candidate's error over the first n folds. Lower is better, and infinite means it failed.
Score = Callable[[Candidate, int], float]

_RANDOM_TRIALS = 8  # TPE draws at random until it has this many results to learn from
_UNPRUNED_TRIALS = 4  # nothing is pruned until this many trials have finished
_SPARE_LENGTHS = 1  # lengths kept beyond a trial's best, as the next fold has more days and may want longer training


@dataclass(frozen=True)
class CandidateBatch:
    """The candidates to score next, and the numbers of the folds to score them on."""

    candidates: list[Candidate]
    folds: range


class SearchAlgorithm(Protocol):
    def ask(self) -> CandidateBatch | None:
        """The next batch, or None when the search is over."""

    def tell(self, score: Score) -> None:
        """Learn from the last batch, now that `score` can answer for it."""


class GreedySearch:
    """Steepest-descent hill climbing: from every setting at its lowest, make the one change that helps most.

    It ends when no single change helps. Every candidate is scored on all the folds.
    """

    def __init__(self, space: SearchSpace, settings: TuneSettings) -> None:
        self._space = space
        self._settings = settings
        self._best: Candidate = (0,) * len(space.sizes)
        self._trials: set[Candidate] = set()
        self._asked: list[Candidate] = []
        self._converged = False

    def ask(self) -> CandidateBatch | None:
        if self._converged:
            return None
        self._asked = []
        for candidate in self._space.neighbours(self._best):
            trial = self._space.trial_of(candidate)
            if len(self._trials) < self._settings.trial_budget:
                self._trials.add(trial)
            if trial in self._trials:  # once the budget is spent, only other lengths of earlier trials pass
                self._asked.append(candidate)
        return CandidateBatch(self._asked, range(self._settings.folds))

    def tell(self, score: Score) -> None:
        # The best so far is listed first, so that it wins a tie.
        best = min([self._best, *self._asked], key=lambda candidate: score(candidate, self._settings.folds))
        self._converged = best == self._best
        self._best = best


@dataclass
class _RunningTrial:
    optuna_trial: "optuna.Trial"
    candidates: list[Candidate]  # the lengths that are still worth training to, shortest first


class TpeSearch:
    """Optuna's tree-structured Parzen estimator (TPE), with median pruning.

    `[tune] together` trials start at once, and go through the folds in step, one fold to a batch. After each fold, a
    trial that is worse than the median of the finished ones is pruned.
    """

    def __init__(self, space: SearchSpace, settings: TuneSettings) -> None:
        import optuna
        from optuna.distributions import CategoricalDistribution, IntDistribution

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # `constant_liar` keeps trials that start together apart. Optuna warns that it is experimental.
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(
                n_startup_trials=_RANDOM_TRIALS, seed=settings.seed, constant_liar=True
            )
        self._study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.MedianPruner(_UNPRUNED_TRIALS))
        # Optuna chooses an index into each setting's values. It does not choose the length: a trial scores them all.
        self._distributions = {
            key: IntDistribution(0, len(values) - 1)
            if is_numeric(values)
            else CategoricalDistribution(range(len(values)))
            for axis, (key, values) in enumerate(space.values.items())
            if axis != space.length_axis
        }
        self._space = space
        self._settings = settings
        self._budget = min(settings.trial_budget, space.trial_count)
        self._random = random.Random(settings.seed)
        self._started: set[Candidate] = set()
        self._running: list[_RunningTrial] = []
        self._fold = 0  # the one that the running trials are on

    def ask(self) -> CandidateBatch | None:
        if not self._running:
            count = min(self._settings.together, self._budget - len(self._started))
            if not count:
                return None
            self._running = [self._start_trial() for _ in range(count)]
            self._fold = 0
        candidates = [candidate for trial in self._running for candidate in trial.candidates]
        return CandidateBatch(candidates, range(self._fold, self._fold + 1))

    def tell(self, score: Score) -> None:
        from optuna.trial import TrialState

        folds_done = self._fold + 1
        still_running = []
        for trial in self._running:
            errors = [score(candidate, folds_done) for candidate in trial.candidates]
            best_error = min(errors)
            if math.isinf(best_error):
                # It failed. TPE ignores a trial that is reported as failed, but steers away from a pruned one.
                self._study.tell(trial.optuna_trial, state=TrialState.PRUNED)
                continue
            trial.optuna_trial.report(best_error, self._fold)
            if folds_done == self._settings.folds:
                self._study.tell(trial.optuna_trial, best_error)
            elif trial.optuna_trial.should_prune():
                self._study.tell(trial.optuna_trial, state=TrialState.PRUNED)
            else:
                trial.candidates = trial.candidates[: errors.index(best_error) + 1 + _SPARE_LENGTHS]
                still_running.append(trial)
        self._running = still_running
        self._fold = folds_done

    def _start_trial(self) -> _RunningTrial:
        """TPE's suggestion or, if that has been tried and so would teach nothing, a new trial drawn at random."""
        from optuna.trial import TrialState

        optuna_trial = self._study.ask(self._distributions)
        indices = optuna_trial.params
        if self._as_trial(indices) in self._started:
            self._study.tell(optuna_trial, state=TrialState.FAIL)
            while self._as_trial(indices) in self._started:
                indices = {key: self._random.randrange(len(self._space.values[key])) for key in self._distributions}
            self._study.enqueue_trial(indices)
            optuna_trial = self._study.ask(self._distributions)
        trial = self._as_trial(indices)
        self._started.add(trial)
        return _RunningTrial(optuna_trial, self._space.candidates_of(trial))

    def _as_trial(self, indices: dict[str, int]) -> Candidate:
        return tuple(indices.get(key, 0) for key in self._space.values)


# By the value of `[tune] search`.
ALGORITHMS: dict[str, Callable[[SearchSpace, TuneSettings], SearchAlgorithm]] = {
    "greedy": GreedySearch,
    "tpe": TpeSearch,
}
