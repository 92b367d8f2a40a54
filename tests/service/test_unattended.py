"""What a machine does to a service that is left alone: sleep, wrong clocks, full disks and locked files."""

import resource
import threading
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import time_machine
import tomlkit

from bot.service.scheduler import keep_running
from tests.rig import FRI, MON, THU, TUE, WED, at, steady_bars
from tests.support import random_bars

WEEK = timedelta(7)
SWAP = {MON: {"AAA": 1}, TUE: {"BBB": 1}}
FRAGILE = """
import os, signal, subprocess, sys, time
from pathlib import Path
import numpy as np
from bot import Forecaster, Prediction

class Fragile(Forecaster):
    horizon: int = 1

    def fit(self, bars):
        if Path({flag!r}).exists():
            child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(60)"])
            Path({flag!r}).write_text(f"{{os.getpid()}} {{child.pid}}")
            {trouble}
        return {{"mean": 0.001}}

    def predict(self, fitted, bars):
        return Prediction(expected_return=np.full((len(bars.symbols), 1), fitted["mean"]))
"""


@contextmanager
def full_disk():
    """No file can take a byte."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_week_switched_off_gets_its_lines_and_trades_only_the_latest_decision(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 0.5}, TUE: {"AAA": 1}, TUE + WEEK: {"BBB": 0.5}}, alpaca)
    rig.run_to(TUE)
    rig.stop()
    rig.jump_to(at(WED + WEEK, "12:00"))
    assert rig.tick() is None
    assert list(rig.pnl("equity")) == [MON, TUE, WED, THU, FRI, MON + WEEK, TUE + WEEK]
    assert rig.placed() == [("buy", "AAA"), ("sell", "AAA"), ("buy", "BBB")]


@pytest.mark.parametrize("wakes", ["11:00", "15:50", "19:00"])
def test_a_sleep_between_two_tries_of_an_order_queues_nothing_for_the_next_day(make_rig, alpaca, wakes):
    rig = make_rig(SWAP, alpaca)
    rig.run_to(TUE)
    alpaca.fail("504", "POST")
    alpaca.on_arrival = lambda request: request.body and rig.jump_to(max(at(WED, wakes), rig.clock.now()))
    rig.run_to(WED, "20:00")
    assert rig.run_to(THU) is None
    assert (len(rig.placed(WED)), rig.placed(THU)) == (2 if wakes == "11:00" else 0, [])
    rig.assert_reconciled()


@pytest.mark.parametrize("back_to", [(WED, "09:31"), (TUE, "09:31"), (MON - WEEK, "17:00")])
def test_a_clock_set_back_repeats_nothing(make_rig, alpaca, back_to):
    rig = make_rig(SWAP, alpaca)
    rig.run_to(WED, "12:00")
    rig.jump_to(at(*back_to))
    rig.tick()
    rig.jump_to(at(WED, "12:00"))
    assert rig.run_to(THU) is None
    assert len(alpaca.sent()) == 3
    assert list(rig.pnl("equity")) == [MON, TUE, WED, THU]


@pytest.mark.parametrize("jump", [-WEEK, WEEK])
def test_the_scheduler_keeps_ticking_after_the_wall_clock_jumps(make_rig, jump):
    service, ticks = make_rig().service, []

    def tick():
        ticks.append(None)
        if len(ticks) == 1:
            wall_clock.shift(jump)
        if len(ticks) == 5:
            service.context.clock.stop.set()

    give_up = threading.Timer(30, service.context.clock.stop.set)
    give_up.start()
    with time_machine.travel(datetime.now(UTC)) as wall_clock:
        keep_running(SimpleNamespace(context=service.context, tick=tick), tick_seconds=0.02)
    give_up.cancel()
    assert len(ticks) >= 5


@pytest.mark.parametrize("shows", [(TUE, "16:30"), (WED, "10:00")])
def test_a_clock_that_jumps_ahead_settles_and_trades_nothing_until_it_is_right(make_rig, alpaca, shows):
    rig = make_rig(SWAP, alpaca)
    rig.clock.rehearsal = False
    rig.run_to(TUE, "12:00" if shows[0] == TUE else "17:00")
    true_time = rig.clock.now()
    rig.clock.time += at(*shows) - true_time
    alpaca.clock_error = true_time - at(*shows)
    assert "clock disagrees with Alpaca's" in str(rig.tick())
    assert len(alpaca.sent()) == 1
    alpaca.clock_error, rig.clock.time = timedelta(), true_time
    assert rig.run_to(WED) is None
    assert len(rig.placed(WED)) == 2
    rig.assert_reconciled()


def test_it_runs_years_past_the_calendar_that_it_started_with(make_rig):
    year = date.today().year + 6  # noqa: DTZ011
    bars = steady_bars(first=f"{year}-03-01", last=f"{year}-03-31")
    first, second = bars.dates[5:7].tolist()
    rig = make_rig({first: {"AAA": 0.5}}, bars=bars, start=at(first, "17:00"))
    assert rig.run_to(second) is None
    assert rig.held().keys() == {"AAA"}


@pytest.mark.parametrize("from_request", ["GET /v2/clock", "POST /v2/orders", "GET /v2/orders:", "GET /v2/account/"])
def test_a_full_disk_sends_no_unrecorded_order_and_loses_nothing(make_rig, alpaca, inbox, monkeypatch, from_request):
    monkeypatch.setenv("PAPERBOT_ALERT_URLS", inbox.alert_url)
    rig = make_rig(SWAP, alpaca)
    rig.run_to(TUE)
    with ExitStack() as disk:
        alpaca.on_applied = lambda request: str(request).startswith(from_request) and disk.enter_context(full_disk())
        failure = rig.run_to(WED, "16:25" if "account" in from_request else "09:35")
    alpaca.on_applied = lambda request: None
    assert "free space" in str(failure)
    assert "free space" in inbox.text
    assert alpaca.account.orders.keys() <= {order.client_id for order in rig.orders() if order.state != "planned"}
    assert rig.run_to(WED) is None
    assert rig.placed(WED) == [("sell", "AAA"), ("buy", "BBB")]
    assert list(rig.pnl("equity")) == [MON, TUE, WED]
    rig.assert_reconciled()


def test_a_log_locked_by_a_spreadsheet_stops_no_trade_and_is_caught_up(make_rig, alpaca, monkeypatch):
    rig, replace = make_rig(SWAP, alpaca), Path.replace

    def as_on_windows(draft, path):
        if path.name == "pnl.csv":
            raise PermissionError(13, "Permission denied")
        return replace(draft, path)

    rig.run_to(MON)
    with monkeypatch.context() as locked:
        locked.setattr(Path, "replace", as_on_windows)
        assert rig.run_to(WED) is None
    assert len(rig.placed()) == 3
    assert list(rig.pnl("equity")) == [MON]
    assert "pnl.csv could not be written" in rig.events(TUE)
    rig.tick()
    assert list(rig.pnl("equity")) == [MON, TUE, WED]


def test_each_day_brings_one_summary_and_one_ping_and_a_problem_one_alert(make_rig, alpaca, inbox, monkeypatch):
    for name, url in inbox.env.items():
        monkeypatch.setenv(name, url)
    rig = make_rig(SWAP, alpaca)
    alpaca.account.not_tradable.add("AAA")
    rig.run_to(WED)
    rig.stop()
    rig.tick()
    titles = [f"paperbot {MON}", "paperbot needs attention", f"paperbot {TUE}", f"paperbot {WED}"]
    assert [message["title"] for message in inbox.messages] == titles
    assert "not tradable" in inbox.messages[1]["message"]
    assert inbox.pings == 3


def test_a_failed_alert_stops_no_trade_and_is_sent_later(make_rig, alpaca, inbox, monkeypatch):
    for name, url in inbox.env.items():
        monkeypatch.setenv(name, url)
    rig, inbox.status = make_rig(SWAP, alpaca), 500
    alpaca.account.not_tradable.add("BBB")
    assert rig.run_to(WED) is None
    assert rig.placed() == [("buy", "AAA"), ("sell", "AAA")]
    inbox.status = 200
    rig.tick()
    assert "not tradable" in inbox.text
    assert f"paperbot {WED}" in inbox.text


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("time.sleep(60)", "ran past its limit"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "lack of memory"),
    ],
)
def test_training_that_fails_leaves_the_last_good_model_and_no_process(make_rig, tmp_path, trouble, words):
    forecast, flag = {"models": ["fragile"], "retrain_days": 1}, tmp_path / "trouble"
    rig = make_rig({TUE: {"AAA": 0.5}}, bars=random_bars(first="2022-01-03", last="2024-06-28"), forecast=forecast)
    (rig.workspace.root / "forecasters").mkdir()
    (rig.workspace.root / "forecasters" / "fragile.py").write_text(FRAGILE.format(flag=str(flag), trouble=trouble))
    rig.run_to(MON)
    if "sleep" in trouble:
        config = tomlkit.parse(rig.workspace.config_file.read_text())
        config["forecast"]["training_minutes"] = 0.03
        rig.workspace.config_file.write_text(tomlkit.dumps(config))
    flag.touch()
    assert rig.run_to(WED, "10:00") is None
    assert words in rig.events(TUE)
    assert len(rig.orders(WED)) == 1
    monday, tuesday = rig.service.ledger.forecasts.batches(MON, TUE, "fragile")
    assert monday.model_id == tuesday.model_id
    assert not any(is_alive(int(pid)) for pid in flag.read_text().split())
