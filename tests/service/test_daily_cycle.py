"""What is due follows from the recorded runs, the clock and the setup, and every run is on record."""

import json
import re
import threading
import time
from contextlib import contextmanager
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.admin import controls
from bot.core.config import Config
from bot.ledger.ledger import Ledger, open_ledger
from bot.ledger.queries.step_store import Outcome, Step, StepResult, Task
from bot.review.health import last_complete_evening, step_rows
from bot.service.daily_cycle import due
from bot.service.setup import Setup
from tests.rig import MON, TUE, WED, at, scaled, steady_bars
from tests.service.test_swapping import FREE, edit
from tests.support import paperbot, random_bars, strategy_source, table

SETUP = Setup(Config(shadows=["shadow"]), {})
EVENING = [
    *("refresh", "settle account", "settle shadow", "score", "train", "forecast"),
    *("decide account", "decide shadow", "publish"),
]
FAILED = StepResult(Outcome.FAILED, "no luck")


class Day:
    """Asks what is due and records the given results, with no step really run."""

    def __init__(self, calendar):
        self.calendar, self.ledger = calendar, Ledger(None)
        self.steps = self.ledger.steps

    def run(self, now, setup=SETUP, results=lambda name: None):
        names = []
        while task := due(self.steps.latest(self.calendar.last_complete(now)), now, self.calendar, setup):
            names.append(f"{task.step} {task.book}".strip())
            assert len(names) < 100
            self.steps.record(task, results(names[-1]) or StepResult(), now)
        return names


def once(**results):
    return lambda name: results.pop(name.replace(" ", "_"), None)


def test_the_evening_and_the_morning_each_run_once(calendar):
    day = Day(calendar)
    assert day.run(at(MON, "16:20")) == EVENING
    assert day.run(at(TUE, "09:30")) == []
    assert day.run(at(TUE, "09:31")) == ["trade shadow", "trade account", "publish"]
    assert day.run(at(TUE, "16:19")) == []
    assert day.run(at(TUE, "16:20")) == EVENING


def test_an_edit_runs_the_evening_again_only_until_the_account_has_traded(calendar):
    day, edited = Day(calendar), Setup(Config(shadows=["shadow"], benchmark="QQQ"), {})
    day.run(at(MON, "17:00"))
    assert day.run(at(MON, "20:00"), edited) == EVENING
    day.run(at(TUE, "10:00"), edited)
    assert day.run(at(TUE, "11:00")) == []


def test_a_failure_holds_up_its_own_book_and_is_tried_again_after_a_minute_or_a_restart(calendar):
    day, now = Day(calendar), at(TUE, "10:00")
    ran = day.run(now, results=once(settle_account=FAILED))
    assert ran == [*EVENING[:6], "decide shadow", "trade shadow", "publish"]
    assert day.run(now + timedelta(seconds=59)) == []
    assert day.run(now + timedelta(seconds=60), results=once(settle_account=FAILED)) == ["settle account", "publish"]
    day.steps.record(Task(MON, Step.START), StepResult(), now + timedelta(seconds=61))
    assert day.run(now + timedelta(seconds=61))[-3:] == ["decide account", "trade account", "publish"]


def test_a_strategy_that_lacks_a_forecast_makes_training_due_after_the_account_has_decided(calendar):
    blocked = StepResult(Outcome.BLOCKED, needs=Step.TRAIN, models=("slow",))
    ran = Day(calendar).run(at(MON, "17:00"), results=once(decide_shadow=blocked))
    assert ran == [*EVENING[:-1], "train shadow", "forecast shadow", "decide shadow", "publish"]


@given(st.lists(st.sampled_from([None, FAILED, StepResult(Outcome.RUNNING)]), max_size=25))
def test_whatever_fails_or_is_killed_each_book_trades_once_and_only_after_it_has_decided(calendar, troubles):
    day, finished = Day(calendar), []

    def results(name):
        if not (trouble := troubles.pop() if troubles else None):
            finished.append(name)
        return trouble

    for minutes in range(0, 30 * 5, 5):
        day.run(at(TUE, "10:00") + timedelta(minutes=minutes), results=results)
    assert finished.count("trade account") == finished.count("trade shadow") == 1
    for book in ("account", "shadow"):
        chain = ["refresh", "train", "forecast", f"decide {book}", f"trade {book}"]
        assert [name for name in finished if name in chain] == chain
        assert finished.index(f"settle {book}") < finished.index(f"decide {book}")


def test_status_shows_the_steps_of_the_last_day_with_their_errors(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 0.5}}, alpaca, shadows=["buy_and_hold"])
    rig.run_to(TUE, "09:00")
    alpaca.fail("hangup", times=10**6)
    rig.run_to(TUE, "09:35")
    rig.stop()
    (status,) = json.loads(paperbot(rig.workspace, "status", "--json", status=1).stdout)
    outcomes = {(run["step"], run["book"]): run["outcome"] for run in status["steps"]}
    assert outcomes.pop(("trade", "account")) == "failed"
    assert set(outcomes.values()) == {"done"}
    assert {step for step, _ in outcomes} == {name.split()[0] for name in EVENING} | {"trade"}
    shown = paperbot(rig.workspace, "status", status=1).stdout
    assert re.search(r"settle +done +Mon 16:30 .* account, buy_and_hold", shown)
    assert re.search(r"trade +failed +Tue 09:3\d .* account +Alpaca did not answer", shown)
    alpaca.recover()
    rig.run_to(TUE, "10:00")
    assert table(rig.workspace, "status")[0]["problems"] == ""


# Says that it has begun, and then waits to be let go.
GATE = """
def wait(folder={folder!r}):
    import pathlib, time
    pathlib.Path(folder, "begun").touch()
    while not pathlib.Path(folder, "go").exists():
        time.sleep(0.02)
"""
SLOW = """
import numpy as np
from bot import Forecaster, Prediction

class Slow(Forecaster):
    horizon: int = 1

    def fit(self, bars):
        wait()
        return {}

    def predict(self, fitted, bars):
        return Prediction(expected_return=np.zeros((len(bars.symbols), 1)))
"""


@contextmanager
def held_in_users_code(rig, folder):
    """The service ticks in a thread, and is inside `wait` for as long as the block lasts."""
    ticking = threading.Thread(target=rig.tick)
    ticking.start()
    try:
        while not (folder / "begun").exists():
            assert ticking.is_alive()
            time.sleep(0.02)
        yield
        assert ticking.is_alive()
    finally:
        (folder / "go").touch()
        ticking.join()


@pytest.mark.parametrize("busy_in", ["training", "the strategy"])
def test_flatten_does_not_wait_for_a_model_or_a_strategy(make_rig, tmp_path, busy_in):
    bars = random_bars(first="2023-01-03", last="2024-06-28")
    rig = make_rig({MON: {"AAA": 0.5}}, bars=bars, forecast={"models": [], "training_minutes": 0.5})
    rig.run_to(TUE)
    gate, line = GATE.format(folder=str(tmp_path)), "day.forecast('slow')" if busy_in == "training" else "wait()"
    (rig.workspace.root / "forecasters").mkdir()
    (rig.workspace.root / "forecasters" / "slow.py").write_text(SLOW + gate)
    (rig.workspace.strategies / "mine.py").write_text(strategy_source(line, "return {'BBB': 0.5}") + gate)
    edit(rig, strategy="mine")
    with held_in_users_code(rig, tmp_path):
        assert "1 sell orders placed" in paperbot(rig.workspace, "flatten", "--yes").stdout
        assert "running" in {run["outcome"] for run in running_steps(rig)}
    assert rig.run_to(WED) is None
    assert ("failed" not in rig.events(TUE), rig.held()) == (True, {})


def running_steps(rig):
    with open_ledger(rig.workspace) as ledger:
        return step_rows(ledger, is_running=True)


def test_shares_adopted_while_the_strategy_thinks_are_not_lost(make_rig, alpaca, tmp_path):
    rig = make_rig({}, alpaca, broker=FREE)
    rig.run_to(MON)
    alpaca.account.trade_by_hand("AAA", 70)
    source = strategy_source("wait()", "return {}") + GATE.format(folder=str(tmp_path))
    (rig.workspace.strategies / "mine.py").write_text(source)
    edit(rig, strategy="mine")
    with held_in_users_code(rig, tmp_path), rig.operating() as context:
        controls.adopt(context, "AAA")
    assert rig.held() == {"AAA": 70}
    rig.run_to(TUE)
    assert (rig.placed(), rig.held()) == ([("sell", "AAA")], {})


def test_shares_adopted_while_a_strategy_thinks_past_the_end_of_its_cycle_are_not_lost(make_rig, alpaca, tmp_path):
    rig = make_rig({}, alpaca, start=at(TUE, "16:19"), strategy="mine")
    rig.jump_to(at(TUE, "15:00"))
    alpaca.account.trade_by_hand("AAA", 10)
    rig.jump_to(at(TUE, "16:19"))
    source = strategy_source("wait()", "return day.weights") + GATE.format(folder=str(tmp_path))
    (rig.workspace.strategies / "mine.py").write_text(source)
    with held_in_users_code(rig, tmp_path):
        rig.jump_to(at(TUE, "16:21"))
        with rig.operating() as context:
            controls.adopt(context, "AAA")
    assert rig.held() == {"AAA": 10}


def test_what_failed_is_tried_again_after_the_account_has_traded(calendar):
    day, now = Day(calendar), at(TUE, "10:00")
    assert "trade account" in day.run(now, results=once(settle_shadow=FAILED, score=FAILED))
    edited = Setup(Config(shadows=["shadow", "newcomer"]), {})
    again = ["settle shadow", "score", "decide shadow", "trade shadow", "publish"]
    assert day.run(now + timedelta(minutes=1), edited) == again


def test_an_evening_is_not_complete_for_the_ping_while_a_shadow_book_is_stuck(calendar):
    day, now = Day(calendar), at(MON, "17:00")
    day.run(now, results=once(settle_shadow=FAILED))
    assert last_complete_evening(day.ledger, SETUP.config.books) is None
    day.run(at(TUE, "10:00"), results=once(trade_account=FAILED))
    assert last_complete_evening(day.ledger, SETUP.config.books) == MON


def test_a_bar_that_comes_while_the_broker_is_down_gets_its_forecast_after_a_restart(make_rig, alpaca):
    bars = random_bars(first="2022-01-03", last="2024-07-31")
    rig = make_rig({}, alpaca, bars, forecast={"models": ["naive_bayes"]})
    rig.run_to(TUE, "10:00")
    rig.set_bars(scaled(bars, "BBB", float("nan"), TUE))
    alpaca.fail("hangup", times=10**6)
    rig.jump_to(at(TUE, "17:30"))
    assert "did not answer" in str(rig.tick())
    rig.stop()
    rig.set_bars(bars)
    alpaca.recover()
    assert rig.tick() is None
    assert rig.service.ledger.forecasts.of_day(TUE)["naive_bayes"].symbols == ("AAA", "BBB")


def test_status_and_pnl_both_drop_a_problem_of_a_day_that_the_clock_has_gone_back_from(make_rig):
    rig = make_rig(bars=steady_bars().until(MON))
    rig.run_to(MON)
    rig.jump_to(at(WED, "18:00"))
    assert "Waiting for the bar" in str(rig.tick())
    rig.jump_to(at(MON, "18:00"))
    assert rig.tick() is None
    assert table(rig.workspace, "status")[0]["healthy"]
    assert "Needs attention" not in paperbot(rig.workspace, "pnl").stdout
