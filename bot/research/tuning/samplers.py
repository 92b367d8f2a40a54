"""The two searches. Each yields what it wants measured, and is resumed when all of that is known.

Neither sees the order in which work finishes. So any number of workers gives the same winner, and an interrupted
search comes back to where it was by running again over the stored results.
"""

import math
import random
import warnings
from collections.abc import Callable, Iterator, Sequence

from bot.research.tuning.space import Point, SearchSpace, TuneSettings, is_numeric, moved

Step = tuple[Sequence[Point], range]  # these points, on these folds
Score = Callable[[Point, int], float]  # a point's error on the first so many folds; infinite if it failed
_RANDOM_TRIALS = 8
_UNPRUNED_TRIALS = 4
_SPARE_LENGTHS = 1  # how far past its best length a trial trains on the next fold, which has more days


def greedy(space: SearchSpace, settings: TuneSettings, score: Score) -> Iterator[Step]:
    """From every setting at its lowest, keep the one change that helps most, until none does."""
    current: Point = (0,) * len(space.sizes)
    trials: set[Point] = set()
    while True:
        points = []
        for point in [moved(current, axis, place) for axis, size in enumerate(space.sizes) for place in range(size)]:
            if len(trials) < settings.most_trials:
                trials.add(space.trial_of(point))
            if space.trial_of(point) in trials:
                points.append(point)
        yield points, range(settings.folds)
        best = min([current, *points], key=lambda point: score(point, settings.folds))
        if best == current:
            return
        current = best


def tpe(space: SearchSpace, settings: TuneSettings, score: Score) -> Iterator[Step]:
    """Optuna's TPE. A trial is pruned after a fold on which it is worse than the median of the finished ones."""
    import optuna
    from optuna.distributions import CategoricalDistribution, IntDistribution
    from optuna.trial import TrialState

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=settings.seed, constant_liar=True)
    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.MedianPruner(_UNPRUNED_TRIALS))
    places = {
        key: IntDistribution(0, len(values) - 1) if is_numeric(values) else CategoricalDistribution(range(len(values)))
        for axis, (key, values) in enumerate(space.values.items())
        if axis != space.length_axis
    }
    budget, rng = min(settings.most_trials, space.trials), random.Random(settings.seed)
    tried: set[Point] = set()

    def as_point(chosen: dict[str, int]) -> Point:
        return tuple(chosen.get(key, 0) for key in space.values)

    def ask() -> tuple[Point, "optuna.Trial"]:
        trial = study.ask(places)
        if as_point(chosen := trial.params) in tried:  # a repeat teaches nothing, so explore instead
            study.tell(trial, state=TrialState.FAIL)
            while as_point(chosen) in tried:
                chosen = {key: rng.randrange(len(space.values[key])) for key in places}
            study.enqueue_trial(chosen)
            trial = study.ask(places)
        tried.add(as_point(chosen))
        return as_point(chosen), trial

    while len(tried) < budget:
        running = dict(ask() for _ in range(min(settings.together, budget - len(tried))))
        lengths = {each: space.points_of(each) for each in running}
        for fold in range(settings.folds):
            yield [point for each in running for point in lengths[each]], range(fold, fold + 1)
            for each, trial in list(running.items()):
                errors = [score(point, fold + 1) for point in lengths[each]]
                if math.isinf(error := min(errors)):
                    study.tell(running.pop(each), state=TrialState.PRUNED)  # steers TPE away, as a failure would not
                    continue
                trial.report(error, fold)
                del lengths[each][errors.index(error) + 1 + _SPARE_LENGTHS :]
                if fold + 1 == settings.folds:
                    study.tell(running.pop(each), error)
                elif trial.should_prune():
                    study.tell(running.pop(each), state=TrialState.PRUNED)


SEARCHES = {"greedy": greedy, "tpe": tpe}
