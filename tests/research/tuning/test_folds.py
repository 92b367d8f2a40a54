import itertools

from hypothesis import given
from hypothesis import strategies as st

from bot.research.tuning.folds import walk_forward_folds
from bot.research.tuning.search_settings import TuneSettings
from tests.support import random_bars


@given(st.integers(1, 10), st.integers(1, 5), st.floats(0.25, 0.8))
def test_folds_follow_one_another_after_a_gap_of_one_horizon(horizon, count, share):
    bars = random_bars(first="2022-01-03", last="2023-12-29")
    folds = walk_forward_folds(bars, horizon, TuneSettings(folds=count, validation=share))
    assert [bars.row(fold.first_day) - bars.row(fold.train_until) - 1 for fold in folds] == [horizon] * count
    assert all(a.last_day < b.first_day for a, b in itertools.pairwise(folds))
    assert folds[-1].last_day == bars.last_day
