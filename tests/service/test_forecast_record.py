import sqlite3
from contextlib import closing
from datetime import date

import pandas as pd
import pytest

from bot.ledger.ledger import ledger_path
from tests.rig import FRI, MON, THU, TUE, WED, at, scaled
from tests.service.test_swapping import edit
from tests.support import random_bars

BARS = random_bars(("AAA", "BBB", "CCC"), first="2022-01-03", last="2024-07-31")
TINY = {"layers": [4], "steps": 5}
BAYES = {"forecast": {"models": ["naive_bayes"], "retrain_days": 1000}, "bars": BARS}


def predictions(rig):
    table = pd.read_csv(rig.workspace.logs / "predictions" / "2024-06.csv")
    return table.assign(made_on=pd.to_datetime(table.made_on).dt.date)


def stored(rig):
    with closing(sqlite3.connect(ledger_path(rig.workspace))) as ledger:
        tables = ("orders", "forecasts", "pnl", "decisions", "scores", "events")
        rows = {table: ledger.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
    return rows, {path: path.read_bytes() for path in rig.workspace.logs.rglob("*.csv")}


def test_a_step_run_twice_adds_nothing_and_cached_models_train_nothing_after_a_dividend(make_rig):
    forecast = {"models": ["ensemble"], "retrain_days": 1000}
    rig = make_rig(bars=BARS, strategy="consensus", forecast=forecast, models={"lstm": TINY, "gru": TINY})
    evening = ("refresh", "score", "train", "forecast", "decide", "publish")
    for day, time, step in (
        *((MON, "17:00", each) for each in evening),
        (TUE, "10:00", "trade"),
        (TUE, "17:00", "score"),
    ):
        rig.run_to(day, time)
        before = stored(rig)
        rig.stop()
        # As after a kill just before each step was marked as done.
        with closing(sqlite3.connect(ledger_path(rig.workspace))) as ledger, ledger:
            unfinished = "UPDATE steps SET outcome = 'running', ended_at = NULL WHERE step = ?"
            ledger.execute(unfinished, [step])
        assert rig.tick() is None
        assert stored(rig) == before
    files = set((rig.workspace.state / "models").iterdir())
    rig.set_bars(scaled(BARS, "AAA", 0.99, last=TUE, fields=["adj_close"]))
    rig.run_to(THU)
    assert "Trained lstm" in rig.events(MON)
    assert "Trained" not in rig.events(TUE) + rig.events(WED) + rig.events(THU)
    assert set((rig.workspace.state / "models").iterdir()) == files
    assert predictions(rig).groupby("model").model_id.nunique().to_dict() == dict.fromkeys(
        ("ensemble", "gru", "lstm", "naive_bayes"), 1
    )


def test_a_position_and_its_forecasts_go_through_a_four_for_one_split_unchanged(make_rig):
    plain, split = (make_rig({MON: {"AAA": 0.5}}, **BAYES) for _ in range(2))
    split.run_to(TUE)
    split.set_bars(scaled(scaled(BARS, "AAA", 0.25), "AAA", 4, fields=["volume"]))
    for rig in (plain, split):
        rig.run_to(date(2024, 6, 11))
    assert split.held()["AAA"] == pytest.approx(4 * plain.held()["AAA"])
    assert split.pnl("equity") == pytest.approx(plain.pnl("equity"), abs=0.011)
    before = [predictions(rig).query("made_on <= @TUE and symbol == 'AAA' and horizon < 10") for rig in (plain, split)]
    closes = [BARS.close[BARS.row(date.fromisoformat(day)), 0] for day in before[0].target_date]
    assert before[1].realised_close.tolist() == pytest.approx(closes, abs=1e-3)
    assert before[1].predicted_close.tolist() == before[0].predicted_close.tolist()
    sums = [rig.service.ledger.forecasts.score_sums()["naive_bayes", 5] for rig in (plain, split)]
    assert sums[1] == pytest.approx(sums[0], rel=1e-3, abs=1e-6)


def test_missed_days_are_scored_and_get_no_forecasts_and_late_ones_are_not_scored(make_rig):
    rig = make_rig(**BAYES)
    rig.run_to(MON)
    rig.jump_to(at(FRI, "12:00"))
    rig.run_to(FRI)
    made = predictions(rig).query("horizon == 1")
    assert made.groupby("made_on").realised_close.count().to_dict() == {MON: 3, THU: 3, FRI: 0}
    assert len(rig.service.ledger.forecasts.score_sums()["naive_bayes", 1]) == 1


def test_an_added_symbol_is_forecast_that_evening_and_earlier_forecasts_stand(make_rig):
    rig = make_rig(symbols=["AAA", "BBB"], **BAYES)
    rig.run_to(MON)
    before = predictions(rig)
    edit(rig, symbols=["AAA", "BBB", "CCC"])
    rig.tick()
    after = predictions(rig)
    assert set(after.symbol) == {"AAA", "BBB", "CCC"}
    pd.testing.assert_frame_equal(after.query("symbol != 'CCC'").reset_index(drop=True), before)


def test_a_model_is_run_when_a_strategy_asks_for_it(make_rig):
    rig = make_rig(bars=BARS, strategy="direction")
    rig.run_to(MON)
    assert set(predictions(rig).model) == {"naive_bayes"}
