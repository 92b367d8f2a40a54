"""The demo stops at the first failure of a model or a strategy, and at nothing else."""

import subprocess
import sys

import numpy as np
import pytest

from bot.core.workspace import Workspace
from bot.market.bars import FIELDS
from tests.admin.broken_tensorflow import RAISES, with_tensorflow
from tests.support import make_workspace, paperbot, random_bars, strategy_source, write_prices

# The demo takes over logging and signals, so it gets a process of its own.
TRADE_LAST_DAYS = """
import pathlib, sys
from bot.admin.demo import trade_last_days
from bot.core.errors import BotError
from bot.core.workspace import Workspace
try:
    trade_last_days(Workspace(pathlib.Path(sys.argv[1])), 6, print)
except BotError as error:
    sys.exit(f"stopped: {error}")
"""
FORECASTER = """
import numpy as np
from bot import Forecaster, Prediction

class Own(Forecaster):
    def fit(self, bars):
        {fit}
        return dict()

    def predict(self, fitted, bars):
        value = 0.5
        {predict}
        return Prediction(p_up=np.full((len(bars.symbols), self.horizon), value))
"""


def short_bars():
    """The last six days are 21, 24, 25, 26, 27 and 28 June."""
    return random_bars(first="2023-06-01", last="2024-06-28")


def erase(bars, rows, columns):
    for name in FIELDS:
        getattr(bars, name)[rows, columns] = np.nan


def workspace_with_forecaster(root, bars, fit="pass", predict="pass", **forecast):
    workspace = make_workspace(root, bars, strategy="buy_and_hold", shadows=[], forecast={"models": ["own"]} | forecast)
    (root / "forecasters").mkdir()
    (root / "forecasters" / "own.py").write_text(FORECASTER.format(fit=fit, predict=predict))
    return workspace


def trade(workspace):
    """The days that were shown, and why the demo stopped, if it did."""
    result = subprocess.run([sys.executable, "-c", TRADE_LAST_DAYS, workspace.root], capture_output=True, text=True)
    why = result.stderr.partition("stopped: ")[2]
    assert bool(result.returncode) == bool(why), result.stderr
    return [line.split()[0] for line in result.stdout.splitlines()], why


def test_a_tensorflow_that_cannot_be_imported_stops_it_on_the_first_evening(tmp_path):
    write_prices(tmp_path / "prices", short_bars())
    options = ("--data", tmp_path / "prices", "--into", tmp_path / "demo")
    result = paperbot(Workspace(tmp_path), "demo", *options, status=1, env=with_tensorflow(RAISES, tmp_path))
    assert "equity" not in result.stdout
    for words in ("lstm for AAA, BBB", "gru for AAA, BBB", "_tf_api_names", "doctor"):
        assert words in result.stderr


def test_a_failed_retraining_stops_it_though_the_older_model_still_forecasts(tmp_path):
    only_once = "assert str(bars.last_day) == '2024-06-21', 'out of luck'"
    shown, why = trade(workspace_with_forecaster(tmp_path, short_bars(), fit=only_once, retrain_days=2))
    assert 0 < len(shown) < 3
    assert "own for AAA, BBB: training failed: AssertionError: out of luck" in why


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("1 / 0", "own: no forecasts: forecasters/own.py: ZeroDivisionError"),
        ("value = np.nan", "own gave no forecasts"),
    ],
)
def test_a_model_that_stops_forecasting_stops_it_that_evening(tmp_path, fault, words):
    predict = f"if str(bars.last_day) == '2024-06-25': {fault}"
    shown, why = trade(workspace_with_forecaster(tmp_path, short_bars(), predict=predict))
    assert shown == ["2024-06-21", "2024-06-24"]
    assert words in why


def test_too_little_history_for_every_symbol_stops_it(tmp_path):
    shown, why = trade(workspace_with_forecaster(tmp_path, short_bars().rows(-40, None)))
    assert not shown
    assert "Too little history to train own" in why


def test_a_shadow_books_failing_strategy_stops_it(tmp_path):
    workspace = make_workspace(
        tmp_path, short_bars(), strategy="buy_and_hold", shadows=["own"], forecast={"models": []}
    )
    workspace.strategies.mkdir()
    (workspace.strategies / "own.py").write_text(strategy_source("assert day.date.day < 25, 'lost'", "return {}"))
    shown, why = trade(workspace)
    assert shown == ["2024-06-21", "2024-06-24"]
    assert "the strategy own failed" in why
    assert "lost" in why


def test_a_young_listing_and_a_day_without_prices_do_not_stop_it(tmp_path):
    bars = short_bars()
    erase(bars, slice(None, -20), 1)
    erase(bars, -3, slice(None))
    shown, why = trade(workspace_with_forecaster(tmp_path, bars))
    assert not why
    assert shown[-1] == "2024-06-28"
