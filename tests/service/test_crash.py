"""SIGKILL the real process, start it again, and end exactly as an undisturbed run does.

The suite tries a sample of the boundaries. PAPERBOT_KILLS=200 tries them all, and random moments up to that many kills.
"""

import copy
import os
import random
import shutil
import signal
import time
from datetime import timedelta
from itertools import count, cycle

import pytest

from bot.ledger.ledger import open_ledger
from tests.fakes.alpaca import FakeAlpaca
from tests.rig import MON, THU, TUE, WED, at
from tests.service.launcher import launch
from tests.service.networks import rig_with_networks
from tests.support import random_bars

KILLS = int(os.environ.get("PAPERBOT_KILLS", 0))
# Each stage starts where the last one ended. Retraining every 5 days falls on the Thursday.
STAGES = {"first start": at(TUE, "17:00"), "trading day": at(WED, "17:00"), "retraining": at(THU, "17:00")}
in_full = pytest.mark.skipif(not KILLS, reason="`make crash` runs it")


class Trial:
    """One workspace and one account, which can be put back as they were."""

    def __init__(self, root, cache, alpaca):
        self.alpaca, self.kills, self._root, self._saved = alpaca, 0, root, {}
        bars = random_bars(first="2021-01-04", last="2024-06-28")
        self.rig = rig_with_networks(root / "bot", cache, alpaca, bars, retrain_days=5)
        self.expected, self.seconds = {}, {}  # by stage, undisturbed
        alpaca.account.advance(at(MON, "16:30"))
        alpaca.account.position_lag = 10

    def save(self, name):
        shutil.copytree(self.rig.workspace.root, self._root / name)
        self._saved[name] = self._copy(self.alpaca.account)

    def go_back(self, name):
        shutil.rmtree(self.rig.workspace.root)
        shutil.copytree(self._root / name, self.rig.workspace.root)
        self.alpaca.go_back(self._copy(self._saved[name]))

    def lend_models(self):
        """Spare a first start its training: it finds the files that the undisturbed run wrote."""
        shutil.copytree(self._root / "trading day" / "state" / "models", self.rig.workspace.state / "models")

    def run(self, until, commit=None, request=None, seconds=None):
        """Returns whether it was killed: at that commit boundary, that request boundary, or after that time."""
        now = self.alpaca.account.now + timedelta(seconds=1)
        arguments = ("-C", self.rig.workspace.root, "run", "--now", now.isoformat(), "--until", until.isoformat())
        process, boundaries = launch(arguments, self._root / "stderr", commit), count(1)

        def boundary():
            if is_due := next(boundaries) == request:
                os.kill(process.pid, signal.SIGKILL)
            return is_due

        def lose_if_killed(arriving):
            arriving.fault = "hangup" if boundary() else ""

        self.alpaca.on_arrival, self.alpaca.on_applied = lose_if_killed, lambda _: boundary()
        process.start()
        process.join(seconds or 300)
        process.kill()
        process.join()
        stderr = (self._root / "stderr").read_text()
        assert process.exitcode in (0, -signal.SIGKILL), stderr[-3000:]
        assert "Traceback" not in stderr, stderr[-3000:]
        self.kills += process.exitcode != 0
        return process.exitcode != 0

    def outcome(self):
        """What must not depend on a crash. Ids lose the workspace's own part."""
        self.rig.assert_reconciled()
        account, logs = self.alpaca.account, self.rig.workspace.logs
        orders = [(o.client_id.split("-", 2)[2], o.filled_qty, o.price, o.status) for o in account.orders.values()]
        files = {path.name: path.read_text() for path in [logs / "pnl.csv", *logs.glob("predictions/*.csv")]}
        with open_ledger(self.rig.workspace) as ledger:
            assert ledger.database.is_sound()
        days = sorted(path.name for path in logs.glob("daily/*.md"))
        return {"orders": orders, "held": self.rig.held(), "cash": account.cash, "days": days} | files

    def _copy(self, account):
        return copy.deepcopy(account, {id(shared): shared for shared in (account.bars, account.calendar)})


@pytest.fixture(scope="module")
def trial(tmp_path_factory, calendar, calendar_cache):
    alpaca = FakeAlpaca(None, calendar)
    trial = Trial(tmp_path_factory.mktemp("crash"), calendar_cache, alpaca)
    for stage, until in list(STAGES.items())[: 3 if KILLS else 2]:
        trial.save(stage)
        started = time.monotonic()
        assert not trial.run(until)
        trial.seconds[stage], trial.expected[stage] = time.monotonic() - started, trial.outcome()
    assert [side for side, _ in trial.rig.placed(WED)] == ["sell", "buy"]
    assert all(f",{model}," in trial.expected[stage]["2024-06.csv"] for model in ("lstm", "gru", "naive_bayes"))
    assert ("Trained lstm" in trial.rig.events(THU)) == bool(KILLS)
    yield trial
    print(f"\n{trial.kills} kills in all")
    alpaca.close()


@pytest.mark.parametrize("kind", ["commit", "request"])
@pytest.mark.parametrize("stage", ["trading day", pytest.param("first start", marks=in_full)])
def test_a_kill_at_any_boundary_changes_nothing(trial, stage, kind):
    before = trial.kills
    for boundary in count(1) if KILLS else count(9, 13):
        trial.go_back(stage)
        if stage == "first start":
            trial.lend_models()
        if not trial.run(STAGES[stage], **{kind: boundary}):
            break
        assert not trial.run(STAGES[stage])
        assert trial.outcome() == trial.expected[stage], f"killed at {kind} boundary {boundary}"
    print(f"\n{stage}: {trial.kills - before} kills at {kind} boundaries")
    assert trial.kills > before


def test_kills_at_random_moments_change_nothing(trial):
    """Up to three in a row, so that recovery is itself cut short."""
    chance, before = random.Random(0), trial.kills
    goal = max(KILLS, before + (30 if KILLS else 2))
    for stage in cycle(STAGES if KILLS else ["trading day"]):
        trial.go_back(stage)
        moments = [chance.uniform(0.05, 0.8) * trial.seconds[stage] for _ in range(3)]
        for seconds in moments:
            trial.run(STAGES[stage], seconds=seconds)
        assert not trial.run(STAGES[stage])
        assert trial.outcome() == trial.expected[stage], f"{stage}: killed after {moments} s"
        if trial.kills >= goal:
            break
    print(f"\n{trial.kills - before} kills at random moments")
