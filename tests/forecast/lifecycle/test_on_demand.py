"""`train` and `predict`."""

import subprocess
import sys
from datetime import date

import numpy as np
import pytest

from bot.core.clock import Clock
from bot.core.errors import BotError
from bot.forecast.lifecycle.on_demand import OnDemandModels
from bot.market.market import Market
from tests.forecast.helpers import ECHO, SMALL, evening, write_forecaster
from tests.support import make_workspace, paperbot, random_bars, table, write_prices

BARS = random_bars(("AAA", "BBB"), "2021-01-04", "2022-12-30")
SUMMER = date(2022, 6, 30)


@pytest.fixture
def make_on_demand(workspace, make_models):
    make_workspace(workspace.root, BARS, models=SMALL)

    def make(tables=None):
        market = Market(workspace, workspace.config(), Clock())
        return OnDemandModels(workspace, market, make_models(tables), lambda done, total: None, [])

    return make


def status(on_demand, first=None, last=SUMMER, symbols=BARS.symbols, refresh=False):
    return on_demand.train(["naive_bayes"], symbols, first, last, refresh)[0]["status"]


def test_train_misses_the_cache_only_when_a_setting_or_a_training_bar_has_changed(make_on_demand, workspace):
    assert [status(make_on_demand()), status(make_on_demand()), status(make_on_demand(), refresh=True)] == [
        "trained",
        "cached",
        "trained",
    ]
    for table_ in ({"window": 2}, {"inputs": ["return"]}):
        assert status(make_on_demand({"naive_bayes": table_})) == "trained"
    for change in ({"first": date(2021, 2, 1)}, {"last": date(2022, 6, 29)}, {"symbols": ["AAA"]}):
        assert status(make_on_demand(), **change) == "trained"
    for row, expected in ((-1, "cached"), (100, "trained")):
        edited = random_bars(("AAA", "BBB"), "2021-01-04", "2022-12-30")
        edited.volume[row, 0] += 1
        write_prices(workspace.root / "prices", edited)
        assert status(make_on_demand()) == expected


def test_predict_uses_the_newest_fit_of_train_or_of_the_service(make_on_demand):
    on_demand = make_on_demand()
    bars = on_demand.market.refresh(BARS.symbols) or on_demand.market.load(BARS.symbols)
    early = evening(on_demand.models, ["ensemble"], bars.rows(0, -2), BARS.symbols, {})
    served = evening(on_demand.models, ["ensemble"], bars, BARS.symbols, early.in_service)
    rows = on_demand.predict("ensemble", "BBB", None, served.in_service)
    assert [row["p_up"] for row in rows] == served.forecasts["ensemble"].p_up[0, 1].tolist()
    assert rows[0]["error_on"] == "training days"
    on_demand.train(["ensemble"], ["BBB"], None, SUMMER, False)
    on_demand.train(["ensemble"], ["AAA"], None, None, False)
    (row,) = on_demand.predict("ensemble", "BBB", 1, served.in_service)
    assert (row["trained_until"], row["error_on"], row["error_days"]) == (SUMMER, "unseen days", 127)
    closes = BARS.close[-128:, 1]
    assert row["no_change_error"] == pytest.approx(np.abs(closes[:-1] / closes[1:] - 1).mean())
    (row,) = make_on_demand({"gru": {"seed": 5}}).predict("gru", "BBB", 1, served.in_service)
    assert row["trained_until"] == BARS.last_day


@pytest.mark.parametrize("trainer", ["train", "service"])
def test_predict_uses_no_fit_from_before_a_forecasters_edit(make_on_demand, workspace, trainer):
    write_forecaster(workspace, "echo", ECHO)
    on_demand, in_service = make_on_demand(), {}
    if trainer == "train":
        on_demand.train(["echo"], BARS.symbols, None, SUMMER, False)
    else:
        on_demand.market.refresh(BARS.symbols)
        in_service = evening(on_demand.models, ["echo"], BARS.rows(0, -2), BARS.symbols, {}).in_service
    assert on_demand.predict("echo", "AAA", 1, in_service)[0]["trained_until"] < BARS.last_day
    write_forecaster(workspace, "echo", ECHO.replace('"slope": ', '"slope": 1 + 0 * '))
    (row,) = make_on_demand().predict("echo", "AAA", 1, in_service)
    assert row["predicted_close"] == pytest.approx(BARS.close[-1, 0] ** 2 / BARS.close[-2, 0])


def test_predict_hands_a_forecaster_no_fewer_bars_than_the_service_would(make_on_demand, workspace):
    write_prices(workspace.root / "prices", BARS.rows(-100, None))
    write_forecaster(workspace, "echo", ECHO.replace("[-2]", "[-70]"))
    assert make_on_demand().predict("echo", "AAA", 1, {})[0]["error_days"] == 30
    write_forecaster(workspace, "echo", ECHO.replace("[-2]", "[-71]"))
    with pytest.raises(BotError, match=r"forecasters/echo\.py: IndexError"):
        make_on_demand().predict("echo", "AAA", 1, {})


def test_predict_gives_the_band_of_a_forecaster_that_has_only_quantiles(make_on_demand, workspace):
    bands = "quantiles=np.tile(np.arange(-3, 4) / 100, (len(today), 1, 1)))  # "
    write_forecaster(workspace, "echo", ECHO.replace("expected_return=", bands))
    (row,) = make_on_demand().predict("echo", "AAA", None, {})
    assert row["high_80"] == pytest.approx(BARS.close[-1, 0] * np.exp(0.02))


def test_a_forecasters_file_name_must_be_a_plain_name(make_on_demand, workspace):
    write_forecaster(workspace, "echo, old", ECHO)
    with pytest.raises(BotError, match="Rename forecasters/echo, old"):
        make_on_demand().predict("echo, old", "AAA", 1, {})


@pytest.mark.parametrize("command", ["train", "evaluate", "tune"])
def test_with_no_model_in_the_config_a_command_asks_for_one(tmp_path, command):
    assert "--model" in paperbot(make_workspace(tmp_path, BARS, forecast={"models": []}), command, status=2).stderr


def test_predict_prints_a_dated_path_and_loads_no_heavy_library(make_on_demand, workspace):
    make_on_demand().train(["ensemble"], BARS.symbols, None, None, False)
    assert {row["status"] for row in table(workspace, "train")} == {"cached"}
    rows = table(workspace, "predict", "aaa", "--days", "2")
    assert [(row["horizon"], row["target_date"]) for row in rows] == [(1, "2023-01-03"), (2, "2023-01-04")]
    assert all(row["low_80"] < row["predicted_close"] < row["high_80"] for row in rows)
    command = [sys.executable, "-X", "importtime", "-m", "bot", "-C", workspace.root, "predict", "AAA"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "on 2022-12-30, its last stored bar" in result.stdout
    assert not {"tensorflow", "sklearn", "arch", "scipy"} & set(result.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "ZZZ"], "ZZZ"),
        (["predict", "AAA", "--model", "classic_bayes", "--days", "5"], "no further than day 1"),
        (["train", "--from", "2022-12-01"], "Too little history"),
        (["train", "--from", "2022-12-01", "--to", "2022-01-01"], "is after"),
    ],
)
def test_bad_input_gets_its_cure(tmp_path, arguments, message):
    assert message in paperbot(make_workspace(tmp_path, BARS), *arguments, status=2).stderr
