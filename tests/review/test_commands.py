"""positions, orders, trades, score and why."""

import re
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest

from bot.cli.review import app
from bot.core.errors import BadInput
from bot.core.workspace import Workspace
from bot.ledger.ledger import open_ledger
from bot.ledger.queries.journal import Fact
from tests.review.helpers import BARS, LAST, rows, run, shown
from tests.rig import FRI, MON, THU, TUE, WED, scaled, steady_bars
from tests.support import paperbot


def test_equity_can_be_recomputed_from_the_orders(traded):
    cash, shares = 1e5, Counter()
    for order in rows(traded, "orders", "--book", "momentum"):
        sign = 1 if order["side"] == "buy" else -1
        shares[order["symbol"]] += sign * order["filled_quantity"]
        cash -= sign * order["filled_quantity"] * order["fill_price"] + order["cost"]
    lines = rows(traded, "pnl", "--book", "momentum")
    cash += sum(line["dividends"] for line in lines)
    value = sum(shares[symbol] * close for symbol, close in zip(BARS.symbols, BARS.close[-1], strict=True))
    assert cash + value == pytest.approx(lines[-1]["equity"], abs=1e-4)
    held = {row["symbol"]: row["quantity"] for row in rows(traded, "positions", "--book", "momentum")}
    assert held == pytest.approx({symbol: count for symbol, count in shares.items() if count > 1e-6})


def test_a_person_gets_the_latest_orders_and_is_told_of_the_rest(traded):
    everything = shown(traded, "orders", "--all").splitlines()
    *latest, hint = shown(traded, "orders").splitlines()
    assert len(everything) - 1 == len(rows(traded, "orders")) > 30
    assert [line.split() for line in latest[1:]] == [line.split() for line in everything[-30:]]
    assert "--all" in hint


def test_positions_show_the_mornings_fills_and_the_owners_shares(make_rig, alpaca):
    rig = make_rig({TUE: {"AAA": 0.5}}, alpaca)
    rig.jump_to(rig.clock.now())
    alpaca.account.trade_by_hand("BBB", 10)
    rig.run_to(WED, "12:00")
    held = {row["symbol"]: (row["quantity"], row["owners_quantity"]) for row in rows(rig.workspace, "positions")}
    assert held == {"AAA": (pytest.approx(alpaca.account.held["AAA"]), 0), "BBB": (0, 10)}
    assert "1 fill since" in shown(rig.workspace, "positions")
    assert "In today's orders scripted buys AAA" in shown(rig.workspace, "pnl")


def test_trades_give_each_round_trip_and_their_summary(make_rig):
    bars = scaled(scaled(steady_bars(), "AAA", 1.2, WED), "BBB", 0.9, WED)
    rig = make_rig({MON: {"AAA": 0.5, "BBB": 0.4}, WED: {}}, bars=bars, broker={"cost_bps": 0})
    rig.run_to(THU)
    trips = [(trip["symbol"], trip["days_held"], round(trip["profit"])) for trip in rows(rig.workspace, "trades")]
    assert trips == [("AAA", 2, 10_000), ("BBB", 2, -4_000)]
    assert "made +6,000.00: win rate 50.0%, profit factor 2.50" in shown(rig.workspace, "trades")


def test_score_gives_each_model_and_horizon_a_verdict_beside_its_baselines(traded):
    cards = rows(traded, "score")
    assert [(card["model"], card["horizon"], card["days"]) for card in cards[:3]] == [
        ("ensemble", horizon, 45 - horizon) for horizon in (1, 5, 10)
    ]
    assert len(cards) == 12
    assert cards[0]["verdict"] == "not distinguishable from luck after 44 days"
    text = shown(traded, "score", "--model", "gru", "--horizon", "1")
    assert f"{cards[3]['hit_rate']:.4f}    {cards[3]['hit_rate_baseline']:.4f}" in text


def steps(workspace, symbol, day):
    """What followed from the close of `day`."""
    found = rows(workspace, "why", symbol, "--date", day)
    return {row["step"]: row["detail"] for row in found if row["close"] == str(day)}


def test_why_follows_a_symbol_from_its_bar_to_its_fill(traded):
    order = rows(traded, "orders")[-1]
    found = rows(traded, "why", order["symbol"].lower(), "--date", order["date"])
    chain = {row["step"]: row["detail"] for row in found if row["close"] < order["date"]}
    assert list(chain) == ["bar", "forecast", "target", "limits", "order", "fill"]
    assert order["client_order_id"] in chain["order"]
    assert f"at {order['fill_price']:,.2f}" in chain["fill"]


def test_why_names_the_step_at_which_a_symbol_stopped(make_rig):
    script = {MON: {"AAA": 0.9}, TUE: {"AAA": 0.49}, WED: {"AAA": -1}, THU: {"AAA": 0.5, "BBB": 0.2}}
    rig = make_rig(script, bars=scaled(steady_bars(), "BBB", float("nan"), THU, THU), limits={"max_weight": 0.5})
    rig.run_to(FRI)
    assert "cut to the largest weight" in steps(rig.workspace, "AAA", MON)["limits"]
    assert "wanted none" in steps(rig.workspace, "BBB", MON)["stopped"]
    assert "no-trade band" in steps(rig.workspace, "AAA", TUE)["stopped"]
    assert "scripted failed" in steps(rig.workspace, "AAA", WED)["target"]
    assert "no fresh bar" in steps(rig.workspace, "BBB", THU)["stopped"]


def test_pnl_leads_with_what_is_wrong(copy):
    assert "All is well" in shown(copy, "pnl")
    with open_ledger(copy) as ledger:
        now = ledger.clock().now()
        ledger.journal.halt("AAA", now)
        ledger.journal.set_fact(Fact.BROKEN_EDIT, "Unknown key 'symbls'.")
        ledger.journal.set_fact(Fact.REHEARSAL_TIME, (now + timedelta(days=2)).isoformat())
    health = shown(copy, "pnl").splitlines()[2]
    for words in ("Needs attention", "evening step of 2025-01-02 is not done", "symbls", "AAA is halted"):
        assert words in health


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        ("pnl --book momentun", "Did you mean 'momentum'"),
        ("orders --from 2024-12-31 --to 2024-01-01", "Swap them"),
        ("why AAAA", "Did you mean 'AAA'"),
        ("why AAA --date 2020-01-02", f"to {LAST}"),
        ("why AAA --date 2030-01-02", f"to {LAST}"),
        ("score --model lsmt", "Did you mean 'lstm'"),
        ("score --horizon 3", "1, 5 and 10"),
        ("trades --strategy momentum", "--backtest"),
    ],
)
def test_bad_input_is_told_its_cure(traded, arguments, cure):
    with pytest.raises(BadInput, match=cure):
        run(traded, *arguments.split())


@pytest.mark.parametrize("command", ["pnl", "positions", "orders", "trades", "score", "why AAA"])
def test_with_no_ledger_a_command_says_so_and_stores_nothing(tmp_path, command):
    workspace = Workspace(tmp_path)
    assert "Nothing is recorded" in run(workspace, *command.split()).stderr
    assert rows(workspace, *command.split()) == []
    assert not list(tmp_path.iterdir())


def test_a_misspelt_workspace_is_not_taken_for_an_empty_one(tmp_path):
    with pytest.raises(BadInput, match="no folder"):
        run(Workspace(tmp_path / "nowhere"), "pnl", "--json")


@pytest.mark.parametrize("command", ["orders", "trades"])
def test_a_csv_without_rows_keeps_its_heading(traded, command):
    assert shown(traded, command, "--symbol", "ZZZ", "--csv").split() == shown(traded, command, "--csv").split()[:1]


def test_every_command_in_the_manual_runs(copy):
    manual = (Path(__file__).parents[2] / "docs" / "review.md").read_text("utf-8")
    commands = set(re.findall(r"`paperbot ([^`]+)`", manual))
    assert {command.split()[0] for command in commands} == {each.callback.__name__ for each in app.registered_commands}
    for command in commands:
        assert shown(copy, *command.replace("SYMBOL", "AAA").split())


def test_pnl_loads_no_heavy_library(traded):
    imports = paperbot(traded, "pnl", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "sqlalchemy" in loaded
    assert not loaded & {"pandas", "plotly", "sklearn", "alembic", "exchange_calendars", "tensorflow"}
