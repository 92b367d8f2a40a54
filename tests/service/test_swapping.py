import os
from datetime import timedelta

import pytest
import tomlkit

from bot.admin import controls
from bot.admin.dry_run import dry_run
from bot.admin.status import read_status
from bot.core.errors import BadInput
from bot.core.workspace import starter_files
from bot.ledger.queries.journal import Fact
from tests.rig import FRI, MON, THU, TUE, WED, at, scaled, steady_bars
from tests.support import paperbot, strategy_source, table

HALF_AAA = {MON: {"AAA": 0.5}}
WEEK = timedelta(7)
FREE = {"cost_bps": 0}


def edit(rig, **keys):
    config = tomlkit.parse(rig.workspace.config_file.read_text()).unwrap()
    rig.workspace.config_file.write_text(tomlkit.dumps(config | keys))


def write(rig, name, *lines):
    (rig.workspace.strategies / f"{name}.py").write_text(strategy_source(*lines))


def swap(rig):
    write(rig, "mine", "return {'AAA': 0.5, 'BBB': 0.25}")
    edit(rig, strategy="mine")


def status(rig):
    return read_status(rig.workspace, rig.service.ledger)


def traded(rig, day, name="account"):
    return [(order.side, order.symbol, round(order.filled_quantity)) for order in rig.orders(day, name)]


@pytest.mark.parametrize("off_until", [None, "09:29"])
def test_an_evening_edit_trades_the_difference_next_morning(make_rig, off_until):
    rig = make_rig(HALF_AAA, broker=FREE)
    rig.run_to(TUE, "20:00")
    swap(rig)
    assert "mine takes over" in status(rig).strategy
    if off_until:
        rig.stop()
        rig.jump_to(at(WED, off_until))
    rig.run_to(WED)
    assert traded(rig, WED) == [("buy", "BBB", 250)]
    ledger = rig.service.ledger
    assert [line.strategy for line in ledger.books.lines(1)] == ["scripted", "scripted", "mine"]
    made = ledger.database.connection.exec_driver_sql(f"SELECT strategy FROM decisions WHERE day = '{TUE}' ORDER BY id")
    assert made.scalars().all() == ["scripted", "mine"]


def test_a_setting_can_be_a_date(make_rig):
    rig = make_rig()
    rig.run_to(MON)
    source = strategy_source("return {'AAA': 0.1 * (day.date >= self.start)}") + "    start: date"
    (rig.workspace.strategies / "mine.py").write_text("from datetime import date\n" + source)
    edit(rig, strategy="mine", strategies={"mine": {"start": TUE}})
    rig.run_to(WED)
    assert (rig.orders(TUE), list(rig.held())) == ([], ["AAA"])


def test_an_edit_after_the_open_waits_for_the_evening(make_rig):
    rig = make_rig(HALF_AAA, broker=FREE)
    rig.run_to(TUE, "10:00")
    swap(rig)
    rig.run_to(WED)
    assert (traded(rig, TUE), traded(rig, WED)) == ([("buy", "AAA", 500)], [("buy", "BBB", 250)])


@pytest.mark.parametrize("started", ["09:45", "17:00"])
def test_an_edit_read_after_the_open_cannot_undo_what_the_simulator_filled_there(make_rig, started):
    rig = make_rig(HALF_AAA, broker=FREE)
    rig.run_to(MON)
    rig.stop()
    swap(rig)
    rig.jump_to(at(TUE, started))
    rig.run_to(WED)
    assert (traded(rig, TUE), traded(rig, WED)) == ([("buy", "AAA", 500)], [("buy", "BBB", 250)])


def test_at_alpaca_an_edit_replaces_a_decision_until_its_orders_are_sent(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 1}}, alpaca)
    rig.run_to(MON)
    rig.stop()
    swap(rig)
    rig.jump_to(at(TUE, "11:00"))
    rig.run_to(TUE)
    assert rig.held() == {"AAA": 500, "BBB": 250}


@pytest.mark.parametrize("is_rehearsal", [True, False])
def test_a_swap_made_while_the_service_was_off_never_trades_in_the_past(make_rig, is_rehearsal):
    """The owner sees a fall of a third, swaps to cash, and dates the files before the fall."""
    bars = scaled(steady_bars(), "AAA", 0.9, THU)
    bars = scaled(scaled(bars, "AAA", 0.85, FRI), "AAA", 0.664 / 0.9 / 0.85, MON + WEEK)
    rig = make_rig({MON: {"AAA": 1}}, bars=bars, broker=FREE)
    rig.clock.rehearsal = is_rehearsal
    rig.run_to(TUE)
    rig.stop()
    write(rig, "cash", "return {}")
    edit(rig, strategy="cash")
    for path in (rig.workspace.config_file, *rig.workspace.strategies.iterdir()):
        os.utime(path, (at(TUE, "20:00").timestamp(),) * 2)
    rig.jump_to(at(TUE + WEEK, "17:00"))
    rig.run_to(WED + WEEK)
    assert rig.pnl("equity")[WED + WEEK] == pytest.approx(66_400)
    assert [(order.day, order.side) for order in rig.orders()] == [(TUE, "buy"), (WED + WEEK, "sell")]
    assert "cash" not in (rig.workspace.logs / "daily" / f"{TUE}.md").read_text().replace("in cash", "")


@pytest.mark.parametrize(
    ("old", "new", "rebalances"),
    [
        ("Buy equal amounts once, and never rebalance.", "Just hold.", False),
        ('    """Buy equal amounts once, and never rebalance."""\n', "", False),
        ("import numpy as np\n", '"""My copy."""\n\nimport numpy as np  # arrays\n', False),
        ("day.history(5)", "day.history(6)", True),
    ],
)
def test_only_an_edit_to_the_code_makes_a_new_strategy_version(make_rig, old, new, rebalances):
    rig = make_rig(bars=scaled(steady_bars(), "BBB", 1.3, WED), strategy="buy_and_hold")
    source = (starter_files() / "strategies" / "buy_and_hold.py").read_text()
    assert old in source
    rig.run_to(WED)
    (rig.workspace.strategies / "buy_and_hold.py").write_text(source.replace(old, new))
    rig.run_to(FRI)
    assert bool(rig.orders(THU) + rig.orders(FRI)) == rebalances
    assert len(table(rig.workspace, "pnl", "--by", "strategy")) == 1 + rebalances


def test_an_edit_to_the_strategys_file_counts_too(make_rig):
    rig = make_rig()
    swap(rig)
    rig.run_to(MON)
    write(rig, "mine", "return {'BBB': 0.1}")
    rig.run_to(TUE)
    assert list(rig.held()) == ["BBB"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda rig: rig.workspace.config_file.write_text("symbols = ["), "not valid TOML"),
        (lambda rig: edit(rig, stratgy="momentum"), "Did you mean 'strategy'?"),
        (lambda rig: edit(rig, strategy="momentun"), "Did you mean 'momentum'?"),
        (lambda rig: edit(rig, symbols=["AAA", "NOPE"]), "NOPE"),
        (lambda rig: edit(rig, broker={"kind": "alpaca", "url": "http://127.0.0.1:9"}), "keys are missing"),
        (lambda rig: (rig.workspace.strategies / "scripted.py").write_text("class ("), "SyntaxError"),
        (lambda rig: (rig.workspace.strategies / "scripted.py").unlink(), "Unknown strategy"),
    ],
)
def test_a_broken_edit_is_reported_and_the_last_good_version_trades_across_a_restart(make_rig, damage, words):
    rig = make_rig({TUE: {"AAA": 0.5}})
    rig.run_to(MON)
    files = {path: path.read_text() for path in (rig.workspace.config_file, rig.workspace.strategies / "scripted.py")}
    damage(rig)
    rig.tick()
    assert words in rig.events(MON)
    assert words in status(rig).problems[0]
    rig.stop()
    rig.run_to(WED)
    assert list(rig.held()) == ["AAA"]
    for path, text in files.items():
        path.write_text(text)
    rig.tick()
    assert status(rig).healthy
    assert rig.service.ledger.journal.fact(Fact.BROKEN_EDIT) is None


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("raise RuntimeError('boom')", "RuntimeError: boom"),
        ("while True: pass", "limit of 2 s"),
        ("import os; os._exit(3)", "failed"),
        ("return {'AAA': float('nan')}", "NaN"),
        ("return day.forecast('nonesuch')", "unknown model 'nonesuch'"),
    ],
)
def test_a_failing_strategy_holds_its_own_book_only(make_rig, line, reason):
    rig = make_rig({TUE: {"BBB": 0.5}}, shadows=["mine"], limits={"strategy_seconds": 2})
    write(rig, "mine", "if day.date.day != 4: return {'AAA': 0.5}", line)
    rig.run_to(TUE)
    assert reason in status(rig).problems[0]
    assert rig.run_to(WED) is None
    assert reason in rig.events(TUE)
    assert (traded(rig, WED, "mine"), list(rig.held("mine")), list(rig.held())) == ([], ["AAA"], ["BBB"])


def test_one_class_runs_under_several_names(make_rig):
    tables = {"scripted": {}, "other": {"use": "scripted", "script": {str(MON): {"BBB": 0.2}}}}
    rig = make_rig(shadows=["other"], strategies=tables)
    rig.run_to(TUE)
    assert (list(rig.held()), list(rig.held("other"))) == ([], ["BBB"])


def test_swapping_to_buy_and_hold_evens_the_book_out_once(make_rig):
    rig = make_rig({MON: {"AAA": 0.9}}, broker=FREE)
    rig.run_to(TUE)
    edit(rig, strategy="buy_and_hold")
    rig.run_to(FRI)
    assert traded(rig, WED) == [("sell", "AAA", 400), ("buy", "BBB", 500)]
    assert not rig.orders(THU) + rig.orders(FRI)


def test_a_shadow_that_leaves_and_comes_back_keeps_its_history(make_rig):
    rig = make_rig(shadows=["buy_and_hold"])
    rig.run_to(TUE)
    edit(rig, shadows=[])
    rig.run_to(THU)
    assert not rig.pnl("equity", "buy_and_hold")
    edit(rig, shadows=["buy_and_hold"])
    rig.run_to(FRI)
    assert list(rig.pnl("equity", "buy_and_hold")) == [MON, TUE, WED, THU, FRI]


def test_a_change_of_broker_starts_a_history_of_its_own(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 0.5}, TUE: {"BBB": 0.1}}, broker={"cash": 5000})
    rig.run_to(TUE)
    rig.alpaca, alpaca.account.bars = alpaca, rig.bars
    alpaca.connect(rig.workspace)
    edit(rig, broker={"kind": "alpaca", "url": alpaca.url})
    rig.run_to(WED)
    assert rig.pnl("equity") == pytest.approx({TUE: 100_000, WED: 100_000})
    assert rig.placed() == [("buy", "BBB")]
    assert "5000" in next((rig.workspace.logs / "archive").iterdir()).read_text()


def test_reset_archives_a_book_and_starts_it_afresh(make_rig):
    rig = make_rig(shadows=["buy_and_hold"])
    rig.run_to(WED)
    with rig.operating() as context:
        with pytest.raises(BadInput, match="Did you mean 'buy_and_hold'"):
            controls.reset(context, "buy_hold")
        controls.reset(context, "buy_and_hold")
    rig.run_to(THU)
    assert rig.pnl("equity", "buy_and_hold") == pytest.approx({WED: 100_000, THU: 99_950}, abs=0.1)
    assert len(rig.pnl("equity")) == 4
    assert str(MON) in next((rig.workspace.logs / "archive").iterdir()).read_text()


def test_a_dry_run_and_a_preview_show_orders_and_change_nothing(make_rig, alpaca):
    rig = make_rig(HALF_AAA, alpaca=alpaca)
    rig.run_to(MON)
    raw = rig.service.ledger.database.connection.connection.driver_connection
    before = list(raw.iterdump())
    rig.jump_to(at(TUE, "09:45"))
    orders, _ = dry_run(rig.workspace, rig.clock)
    assert [(order.symbol, order.amount) for order in orders] == [("AAA", 50_000)]
    previewed = table(rig.workspace, "strategies", "preview", "buy_and_hold")
    assert [(row["symbol"], row["amount"]) for row in previewed] == [("AAA", 50_000), ("BBB", 50_000)]
    assert (list(raw.iterdump()), rig.placed()) == (before, [])


def test_a_dry_run_after_the_mornings_trading_shows_the_same_orders_and_says_that_they_were_placed(make_rig):
    rig = make_rig(HALF_AAA)
    rig.run_to(TUE, "12:00")
    orders, remark = dry_run(rig.workspace, rig.clock)
    assert ([(order.symbol, order.amount) for order in orders], "already been placed" in remark) == (
        [("AAA", 50_000)],
        True,
    )


def test_a_new_strategy_file_is_listed_and_never_overwritten(make_rig):
    workspace = make_rig().workspace
    paperbot(workspace, "strategies", "new", "my_trend")
    listed = {row["name"]: row for row in table(workspace, "strategies")}
    assert listed["my_trend"]["settings"] == {"trend_days": 50}
    assert listed["scripted"]["books"] == "account"
    assert "already" in paperbot(workspace, "strategies", "new", "my_trend", status=2).stderr
    assert "not a name" in paperbot(workspace, "strategies", "new", "../escape", status=2).stderr
