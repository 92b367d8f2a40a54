from dataclasses import replace

import numpy as np
import pytest

from bot.research.evaluation.study import price_errors
from tests.research.planted_signal import rescaled
from tests.support import random_bars


def test_price_errors_match_a_case_worked_on_paper():
    bars = random_bars(["AAA"]).rows(0, 3)
    close = np.array([[10.0], [12], [16]])
    errors = price_errors(replace(bars, close=close, adj_close=close), "close", np.full((3, 1, 10), np.log(1.1)), 2)
    missed = np.array([11 - 12, 11 - 16, 13.2 - 16])
    assert {name: values[0] for name, values in errors.items()} == pytest.approx(
        {
            "mse": np.mean(missed**2),
            "scaled_mse": 100 * np.mean(missed**2) / (16 - 12),
            "relative_mse": np.mean(missed**2) / np.mean(np.square([2, 6, 4])),
            "mae": np.mean(-missed),
            "mae_share": np.mean(-missed) / np.mean([12, 16, 16]),
            "no_change_mae": 4,
        }
    )


def test_repeating_the_close_as_the_next_open_shows_no_skill():
    assert price_errors(random_bars(), "open", np.zeros((1258, 2, 10)), 1)["relative_mse"] == pytest.approx([1, 1])


def test_no_change_itself_is_never_counted_as_under_1_through_rounding():
    bars = random_bars([f"S{n}" for n in range(30)])
    errors = price_errors(replace(bars, adj_close=0.937 * bars.close), "close", np.zeros((1258, 30, 10)), 5)
    assert set(errors["relative_mse"]) == {1}


def test_scaled_mse_grows_with_the_share_price_and_the_relative_error_does_not():
    bars = random_bars().select(["AAA", "AAA"])
    errors = price_errors(rescaled(bars, np.array([1, 10])), "close", np.full((1258, 2, 10), 0.01), 5)
    assert errors["scaled_mse"][1] / errors["scaled_mse"][0] == pytest.approx(10)
    assert errors["relative_mse"][1] == pytest.approx(errors["relative_mse"][0])
