"""A source's rewritten history, laid over the stored one."""

import numpy as np
import pytest

from tests.market.helpers import data, half_year, refreshed, scaled, until
from tests.support import make_workspace, write_prices

BARS = half_year()


@pytest.fixture
def workspace(tmp_path):
    return make_workspace(tmp_path, BARS)


@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_file_cut_short_loses_no_stored_bar(workspace, keep):
    refreshed(workspace)
    path = workspace.root / "prices" / "AAA.csv"
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * keep)])
    assert np.array_equal(refreshed(workspace)[1].close, BARS.close)


@pytest.mark.parametrize("factor", [100, np.where(np.arange(124) < 60, 2, 1)[:, None]])
def test_a_rewrite_with_false_prices_is_refused_until_the_stored_copy_is_removed(workspace, factor):
    refreshed(workspace)
    write_prices(workspace.root / "prices", scaled(BARS, factor))
    for _ in range(2):
        problems, bars = refreshed(workspace)
        assert "paperbot data remove AAA" in problems["AAA"]
        assert np.array_equal(bars.close, BARS.close)
    data(workspace, "remove", "AAA")
    assert refreshed(workspace)[1].close[0] == pytest.approx([scaled(BARS, factor).close[0, 0], BARS.close[0, 1]])


def test_one_bar_that_goes_bad_in_a_rewrite_does_not_freeze_the_symbol(workspace):
    write_prices(workspace.root / "prices", until(BARS, "2024-06-27"))
    refreshed(workspace, "2024-06-27")
    write_prices(workspace.root / "prices", scaled(BARS, np.where(np.arange(124) == 30, 10, 1)[:, None]))
    problems, bars = refreshed(workspace)
    assert problems == {}
    assert np.array_equal(bars.close, BARS.close)


def test_a_last_bar_that_is_corrected_to_a_crash_does_not_freeze_the_symbol(workspace):
    write_prices(workspace.root / "prices", until(BARS, "2024-06-27"))
    refreshed(workspace, "2024-06-27")
    crashed = scaled(BARS, np.where(np.arange(124) >= 122, 0.7, 1)[:, None])
    write_prices(workspace.root / "prices", crashed)
    problems, bars = refreshed(workspace)
    assert problems == {}
    assert bars.close == pytest.approx(crashed.close)


@pytest.mark.parametrize(("rows", "is_refused"), [([122], False), ([122, 123], True)])
def test_a_last_bar_that_goes_bad_keeps_its_stored_copy(workspace, rows, is_refused):
    write_prices(workspace.root / "prices", until(BARS, "2024-06-27"))
    refreshed(workspace, "2024-06-27")
    write_prices(workspace.root / "prices", scaled(BARS, np.where(np.isin(np.arange(124), rows), 0.25, 1)[:, None]))
    problems, bars = refreshed(workspace)
    assert bool(problems) == is_refused
    assert np.array_equal(bars.close, BARS.close[: 124 - is_refused])


def test_a_day_that_comes_twice_in_a_rewrite_keeps_its_stored_bar(workspace):
    refreshed(workspace)
    with (workspace.root / "prices" / "AAA.csv").open("a") as file:
        file.write("2024-03-01,9,9,9,9,9,9\n")
    assert np.array_equal(refreshed(workspace)[1].close, BARS.close)
