import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.research.tuning.algorithms import GreedySearch, TpeSearch
from bot.research.tuning.search_settings import TuneSettings
from bot.research.tuning.search_space import SearchSpace


def follow(algorithm_class, space, error, **settings):
    """Each candidate that the algorithm asks for, with its folds. Scoring what was not asked for is an error."""
    asked = {}

    def score(candidate, folds):
        assert asked[candidate] >= set(range(folds))
        return error(**space.values_of(candidate))

    algorithm = algorithm_class(space, TuneSettings(**settings))
    while batch := algorithm.ask():
        for candidate in batch.candidates:
            asked.setdefault(candidate, set()).update(batch.folds)
        algorithm.tell(score)
    return asked


@given(st.lists(st.floats(0, 1), min_size=27, max_size=27, unique=True))
def test_greedy_starts_lowest_and_ends_where_no_single_change_helps(errors):
    space, grid = SearchSpace({key: [0, 1, 2] for key in "abc"}, is_network=False), np.reshape(errors, (3, 3, 3))
    asked = follow(GreedySearch, space, lambda a, b, c: grid[a, b, c])
    a, b, c = best = min(asked, key=lambda candidate: grid[candidate])
    assert all(np.count_nonzero(candidate) <= 1 for candidate in list(asked)[:7])
    assert grid[best] == min(grid[:, b, c].min(), grid[a, :, c].min(), grid[a, b, :].min())


@pytest.mark.parametrize("algorithm_class", [GreedySearch, TpeSearch])
def test_a_budget_counts_training_runs_and_not_the_epochs_scored_along_them(algorithm_class):
    space = SearchSpace({"epochs": [1, 2, 3], "units": list(range(9))}, is_network=True)
    asked = follow(algorithm_class, space, lambda epochs, units: -epochs - units, trials=5)
    assert len({units for _, units in asked}) == 5
    assert {epochs for epochs, _ in asked} == {0, 1, 2}


def test_tpe_prunes_poor_trials_and_needless_epochs_and_finds_the_best():
    space = SearchSpace({"a": list(range(12)), "b": ["x", "y", "z"], "epochs": [1, 2, 3, 4]}, is_network=True)
    asked = follow(TpeSearch, space, lambda a, b, epochs: (a - 8) ** 2 + 9 * (b != "y") + epochs, trials=24)
    assert asked[8, 1, 0] == {0, 1, 2}
    assert sum(folds == {0} for (*_, epochs), folds in asked.items() if epochs == 0) >= 5
    assert all(folds == {0} for (*_, epochs), folds in asked.items() if epochs > 1)


def test_tpe_ends_when_a_small_space_is_used_up_even_if_trials_fail():
    space = SearchSpace({"a": [1, 2, 3], "b": ["x", "y", "z", "w"]}, is_network=False)
    assert len(follow(TpeSearch, space, lambda a, b: math.inf if a < 3 else 1, minutes=60)) == 12
