"""`paperbot run` as a process of its own, against the fake Alpaca."""

import signal
import subprocess
import time
from contextlib import contextmanager
from datetime import date

import psutil

from tests.rig import MON, TUE, at, steady_bars
from tests.support import command, paperbot, table


@contextmanager
def service(rig, start):
    arguments = command(rig.workspace, "run", "--now", start.isoformat())
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, words):
    assert any(words in line for line in process.stderr)


def test_a_week_with_a_holiday_and_an_early_close_has_one_set_of_orders_a_day(make_rig, alpaca):
    days = [date(2024, 6, 28), *(date(2024, 7, day) for day in (1, 2, 3, 5, 8))]
    script = {day: {"AAA": 0.4 + index % 2 / 5, "BBB": 0.6 - index % 2 / 5} for index, day in enumerate(days)}
    rig = make_rig(script, alpaca, steady_bars())
    times = ("--now", at(days[0], "16:30").isoformat(), "--until", at(days[-1], "17:00").isoformat())
    for _ in range(2):
        paperbot(rig.workspace, "run", *times, env={"TZ": "Pacific/Chatham"})
        assert [sorted(symbol for _, symbol in rig.placed(day)) for day in days[1:]] == [["AAA", "BBB"]] * 5
        assert len(alpaca.sent()) == 10
        assert list(rig.pnl("equity")) == days
    assert all(at(o.day, "09:31") <= o.created_at < at(o.day, "09:32") for o in alpaca.account.orders.values())
    evenings = [request.at for request in alpaca.sent("GET /v2/account/activities")]
    assert evenings == [at(day, "13:20" if day.day == 3 else "16:20") for day in days[1:]]
    rig.assert_reconciled()


def test_one_instance_runs_while_other_commands_work_beside_it_and_ctrl_c_stops_it(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 0.5}}, alpaca)
    with service(rig, at(TUE, "10:00")) as process:
        wait_for(process, f"{MON} trade account: done")
        workers = psutil.Process(process.pid).children(recursive=True)
        second = paperbot(rig.workspace, "run", "--once", "--now", at(TUE, "10:00").isoformat(), status=1)
        assert "already running" in second.stderr
        assert table(rig.workspace, "status")[0]["running"]
        assert [row["symbol"] for row in table(rig.workspace, "orders")] == ["AAA"]
        process.send_signal(signal.SIGINT)
        assert "Stopped" in process.communicate(timeout=30)[1]
    assert process.returncode == 0
    assert workers
    assert not any(worker.is_running() for worker in workers)


def test_sigterm_stops_between_two_orders_and_the_next_start_sends_the_rest(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 0.5, "BBB": 0.5}}, alpaca)
    rig.run_to(MON)
    rig.stop()
    with service(rig, at(TUE, "10:00")) as process:
        alpaca.on_applied = lambda request: request.body and (process.terminate(), time.sleep(0.5))
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 0
    assert [order.state for order in rig.orders()] == ["open", "ready"]
    alpaca.on_applied = lambda request: None
    rig.jump_to(at(TUE, "10:05"))
    rig.run_to(TUE)
    assert rig.placed() == [("buy", "AAA"), ("buy", "BBB")]
    rig.assert_reconciled()
