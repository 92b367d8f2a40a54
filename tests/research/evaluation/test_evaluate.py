import csv
import io
import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

from bot.core.errors import BadInput
from bot.research.dataset import Selection
from bot.research.evaluation.evaluate import evaluate
from bot.research.evaluation.forecast_file import write_forecasts
from bot.research.evaluation.presentation import write_page
from bot.research.evaluation.study import Study
from tests.research.planted_signal import echo_workspace, echoing_bars
from tests.support import make_workspace, paperbot

CUT = date(2022, 12, 31)
TINY = {"layers": [3], "window": 5, "epochs": 2, "batch": 64}


@pytest.fixture
def run(warm_executor):
    def run(workspace, *names, selection=None, **options):
        selection = selection or Selection(train_until=CUT)
        return evaluate(workspace, names, selection, warm_executor, lambda *_: None, **options)

    return run


def test_the_command_writes_the_file_and_page_and_sets_models_side_by_side(tmp_path):
    bars = echoing_bars({"AAA": 0.6, "BBB": 0.6, "CCC": 0.6})
    workspace = echo_workspace(tmp_path, bars, {"share": 0.6}, forecast={"models": ["echo", "garch"]})
    shown = paperbot(workspace, "evaluate", "--train-until", CUT, "--out", tmp_path / "out.csv").stdout
    assert ["figure", "baseline", "echo", "garch"] in [line.split() for line in shown.splitlines()]
    assert 'echo: better than "no change"' in shown
    assert "garch: not distinguishable from luck" in shown
    assert "Forecast against outcome" in (workspace.logs / "evaluation.html").read_text()

    written = pd.read_csv(tmp_path / "out.csv")
    assert ",".join(written) == "made_on,symbol,model,horizon,expected_return,p_up,q05,q10,q25,q50,q75,q90,q95"
    days = 3 * len(bars.since(CUT).dates)
    counts = {("echo", 1): days, ("garch", 1): days, ("garch", 5): days, ("garch", 10): days}
    assert written.groupby(["model", "horizon"]).size().to_dict() == counts
    own = written.query("model == 'echo' and symbol == 'BBB'")
    np.testing.assert_allclose(
        own.expected_return, 0.6 * np.diff(np.log(bars.adj_close[bars.row(CUT) :, 1])), atol=1e-7
    )
    assert own.loc[:, "p_up":].isna().all(axis=None)

    printed = paperbot(workspace, "evaluate", "--train-until", CUT, "--table", "stocks", "--csv").stdout
    assert len(list(csv.DictReader(io.StringIO(printed)))) == 3 * 4
    assert "is not a file" in paperbot(workspace, "evaluate", "--out", tmp_path, status=2).stderr


def test_trained_models_get_no_credit_on_random_walks_and_do_on_a_planted_signal(tmp_path, run):
    def verdicts(name, share):
        bars = echoing_bars(dict.fromkeys("ABCDEF", share), first="2020-01-02")
        workspace = make_workspace(tmp_path / name, bars, models={"lstm": {"layers": [4]}})
        return [row["verdict"].partition(";")[0] for row in run(workspace, "lstm", "naive_bayes").scores()]

    assert not any("better" in verdict for verdict in verdicts("random", 0))
    assert all('better than "no change"' in verdict for verdict in verdicts("planted", 0.5)[::3])


def test_the_study_counts_stocks_compares_models_and_lists_a_failure(tmp_path, run):
    bars = echoing_bars({"AAA": 0.6, "BBB": 0.6, "CCC": -0.6, "BAD": 0})
    other = {"use": "echo", "horizon": 1, "scope": "symbol", "share": -0.6}
    workspace = echo_workspace(tmp_path, bars, {"share": 0.6, "fails_on": "BAD"}, models={"against": other})
    study = Study(evaluation := run(workspace, "echo", "against"), "relative_mse", [1, 100])
    assert "for BAD: training failed" in evaluation.notes[0]
    assert [row["answered"] for row in evaluation.scores()] == [0.75, 1]
    assert [(row["stocks"], row["under_1"], row["under_100"]) for row in study.counts()] == [(3, 2, 3), (4, 1, 4)]
    assert sum(row["stocks"] for row in study.histogram()) == 7
    assert {row["symbol"]: row["difference"] < 0 for row in study.differences()} == {
        "AAA": False,
        "BBB": False,
        "CCC": True,
    }
    assert study.comparisons()[0]["second_better"] == 1
    write_page(tmp_path / "page.html", study)
    assert all(words in (tmp_path / "page.html").read_text() for words in ("against against echo", "no good"))


def test_a_network_is_compared_with_its_twin_with_indicators_on_every_column(tmp_path, run):
    settings = TINY | {"outputs": ["open", "high", "low", "close"], "per_symbol": {"BBB": {"seed": 1}}}
    workspace = make_workspace(tmp_path, echoing_bars({"AAA": 0, "BBB": 0}), models={"classic_multiday_5": settings})
    study = Study(run(workspace, "classic_multiday_5", indicators=True), "scaled_mse", [1])
    assert len(study.errors()) == 2 * 2 * 4
    assert [row["column"] for row in study.errors()[:4]] == ["open", "high", "low", "close"]
    assert [row["horizon"] for row in study.differences() if row["difference"] != 0] == [1, 1, 5, 5]
    write_page(tmp_path / "page.html", study)
    assert "Adjusted high" in (tmp_path / "page.html").read_text()


def test_the_usual_cut_is_a_quarters_end_that_a_new_bar_does_not_move(tmp_path, run):
    workspace = echo_workspace(tmp_path, echoing_bars({"AAA": 0}))
    cuts = {
        run(workspace, "echo", selection=Selection(last_day=date(2023, 12, day))).dataset.train_until for day in (1, 29)
    }
    assert cuts == {date(2023, 6, 30)}


def test_a_test_period_shorter_than_the_horizon_gives_empty_scores_and_a_page(tmp_path, run):
    workspace = make_workspace(tmp_path, echoing_bars({"AAA": 0}))
    evaluation = run(workspace, "garch", selection=Selection(train_until=date(2023, 12, 27)))
    assert [row["days"] for row in evaluation.scores()] == [1, 0, 0]
    write_page(tmp_path / "page.html", Study(evaluation, "relative_mse", [1]))
    assert "too early to tell after 1 day" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("garch", {"selection": Selection(train_until=date(2023, 12, 29))}, "bars run from 2022-01-03 to 2023-12-29"),
        ("garch", {"selection": Selection(train_until=date(1999, 1, 1))}, "bars run from"),
        ("garch", {"selection": Selection(train_until=date(2022, 2, 1))}, "Too little history"),
        ("garch", {"selection": Selection(first_day=date(2023, 1, 1), last_day=date(2022, 6, 1))}, "no bars for AAA"),
        ("garch", {"selection": Selection(("NOPE",))}, "NOPE"),
        ("gruu", {}, "Did you mean 'gru'"),
        ("ensemble", {"indicators": True}, "no inputs to add"),
    ],
)
def test_bad_input_is_explained(tmp_path, run, name, options, message):
    with pytest.raises(BadInput, match=message):
        run(make_workspace(tmp_path, echoing_bars({"AAA": 0})), name, **options)


def test_a_horizon_longer_than_the_test_has_no_errors(tmp_path, run):
    workspace = make_workspace(tmp_path, echoing_bars({"AAA": 0}))
    result = run(workspace, "garch", selection=Selection(train_until=date(2023, 12, 20)))
    assert [row["horizon"] for row in Study(result, "mse", ()).errors()] == [1, 5]


def test_scores_agree_with_the_independent_scorer_on_real_prices(tmp_path, run, shared):
    (prices := tmp_path / "prices").mkdir()
    for symbol in ("AAPL", "KO", "JPM", "XOM"):
        for path in (shared / "data" / "us").glob(f"{symbol}.csv*"):
            (prices / path.name).symlink_to(path)
    workspace = make_workspace(tmp_path, models={"lstm": {"steps": 20, "layers": [4]}})
    evaluation = run(workspace, "lstm", selection=Selection(train_until=date(2016, 12, 31)))
    write_forecasts(tmp_path / "out.csv", evaluation)
    scorer = [shared / "tools" / "score_forecasts.py", tmp_path / "out.csv", prices, "--train-until", "2016-12-31"]
    theirs = json.loads(subprocess.run([sys.executable, *scorer, "--json"], capture_output=True, check=True).stdout)
    for ours, expected in zip(evaluation.scores(), theirs, strict=True):
        ours["always_up"] = ours["hit_rate_baseline"]
        assert {key: ours[key] for key in expected} == pytest.approx(expected, abs=2e-4)
