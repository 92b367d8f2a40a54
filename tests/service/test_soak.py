"""The real process, day after day, against a broker that fails a fifth of all requests.

PAPERBOT_SOAK_DAYS=250 makes it a year.
"""

import os
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from tests.rig import at
from tests.service.networks import rig_with_networks
from tests.support import random_bars

DAYS = int(os.environ.get("PAPERBOT_SOAK_DAYS", 23))
SETTLED_DAY = 20
# A rehearsal draws report.html only at its end. In real time it is drawn at every step, and so it is here.
DRAWING_DAILY = """
import sys
from datetime import datetime
from pathlib import Path
from bot.core.clock import FastClock
from bot.core.workspace import Workspace
from bot.service.scheduler import keep_running, running
from bot.service.service_log import start_logging
import gc
from bot.cli.main import GC_THRESHOLD

gc.set_threshold(GC_THRESHOLD)  # as the command does
start, until = map(datetime.fromisoformat, sys.argv[2:])
start_logging(clock := FastClock(start))
with running(Workspace(Path(sys.argv[1])), clock) as service:
    sys.exit(keep_running(service, until, draw_daily=True))
"""


def test_it_ends_reconciled_to_the_cent_in_small_and_steady_memory(tmp_path, calendar_cache, alpaca, inbox):
    bars = random_bars(first="2020-01-02", last="2024-12-31")
    days = bars.dates[-DAYS - 1 :].tolist()
    rig = rig_with_networks(tmp_path, calendar_cache, alpaca, bars)
    alpaca.account.position_lag = 10
    alpaca.fail_at_random(0.2)
    times = (at(days[0], "16:30").isoformat(), at(days[-1], "20:00").isoformat())
    arguments = [sys.executable, "-c", DRAWING_DAILY, rig.workspace.root, *times]
    resident = {}  # the most on each day, in MB

    def measure(request):
        day = alpaca.account.today
        resident[day] = max(resident.get(day, 0), psutil.Process(process.pid).memory_info().rss / 1e6)

    alpaca.on_arrival = measure
    with subprocess.Popen(arguments, env=os.environ | inbox.env, stderr=subprocess.PIPE, text=True) as process:
        log = process.stderr.read()
    assert process.returncode == 0, log[-3000:]
    assert "Traceback" not in log

    failed = sum(bool(request.fault) for request in alpaca.requests) / len(alpaca.requests)
    settled, most = max(resident[day] for day in days[: SETTLED_DAY + 1]), max(resident.values())
    gap = rig.pnl("equity")[days[-1]] - float(alpaca.account.equity)
    print(f"\n{DAYS} days, {len(alpaca.account.orders)} orders, {len(alpaca.requests)} requests, {failed:.1%} failed")
    print(f"Equity is {gap:+.6f} from the broker's. Memory: {settled:.1f} MB by day {SETTLED_DAY}, at most {most:.1f}")
    assert failed == pytest.approx(0.2, abs=0.05)
    rig.assert_reconciled()
    assert rig.pnl("equity") == pytest.approx(rig.pnl("broker_equity"), abs=0.0051)
    assert list(rig.pnl("equity")) == days
    assert Counter(order.day for order in alpaca.account.orders.values()) == dict.fromkeys(days[1:], 2)
    assert inbox.pings == len(days)
    assert (rig.workspace.logs / "report.html").stat().st_size
    assert most < min(300, settled * 1.05)
