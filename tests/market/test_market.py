from datetime import date

import numpy as np
import pytest

from bot.market.bars import FIELDS
from tests.market.helpers import BOTH, half_year, market_on, refreshed
from tests.support import make_workspace

BARS = half_year()


@pytest.fixture
def workspace(tmp_path):
    return make_workspace(tmp_path, BARS)


def test_what_is_loaded_is_what_the_files_hold(workspace):
    problems, bars = refreshed(workspace)
    assert problems == {}
    for name in ("dates", *FIELDS):
        assert np.array_equal(getattr(bars, name), getattr(BARS, name), equal_nan=True)


def test_loading_gives_every_trading_day_asked_for_and_nan_where_there_is_no_bar(workspace):
    refreshed(workspace)
    market = market_on(workspace, "2024-07-02")
    bars = market.load(["NONE", "BBB"], since=date(2024, 6, 27), until=date(2030, 1, 1))
    assert bars.dates.astype(str).tolist() == ["2024-06-27", "2024-06-28", "2024-07-01", "2024-07-02"]
    assert np.isfinite(bars.close).tolist() == [[False, True]] * 2 + [[False, False]] * 2
    assert market.load(["NONE"]).close.shape == (0, 1)
    assert market_on(workspace, "2023-01-03").load(BOTH).close.shape == (0, 2)
