"""The parts of the P&L sum to the whole."""

import re
from datetime import date

import pytest
import tomlkit

from tests.review.helpers import BARS, rows, shown
from tests.rig import FRI, MON, THU, WED, scaled, steady_bars


@pytest.mark.parametrize("by", ["day", "week", "month", "strategy", "symbol"])
def test_every_breakdown_sums_to_the_change_in_equity(traded, by):
    parts = rows(traded, "pnl", "--by", by)
    assert sum(row["pnl"] for row in parts) == pytest.approx(
        rows(traded, "pnl", "--book", "account")[-1]["equity"] - 1e5
    )
    assert sum(row["dividends"] for row in parts) > 500
    for row in parts:
        moves = row["pnl"] - row["dividends"] + row["costs"]
        if by == "symbol":
            assert row["price_moves"] == pytest.approx(moves)
        else:
            assert (row["market"] or 0) + row["selection"] == pytest.approx(moves, abs=1e-6)
            assert row["realised"] + row["unrealised"] == pytest.approx(moves, abs=1e-6)


def test_the_parts_add_up_as_printed(traded):
    for line in shown(traded, "pnl", "--by", "day").splitlines()[2:]:
        cents = [int(re.sub(r"[,.]", "", cell)) for cell in line.split()[1:] if "%" not in cell]
        pnl, market, selection, dividends, costs, realised, unrealised, _ = cents
        assert pnl == market + selection + dividends + costs == realised + unrealised + dividends + costs


def test_a_month_stands_beside_the_benchmarks_own_return(traded):
    december = rows(traded, "pnl", "--by", "month")[-1]
    prices = BARS.adj_close[:, 0]
    assert (december["from"], december["days"]) == ("2024-12-02", 21)
    assert december["benchmark"] == pytest.approx(prices[-1] / prices[BARS.row(date(2024, 11, 30))] - 1)
    assert december["return"] == pytest.approx(december["pnl"] / (december["equity"] - december["pnl"]))


def test_holding_the_benchmark_is_all_market_and_holding_another_all_selection(make_rig):
    bars = scaled(scaled(steady_bars(), "AAA", 1.1, WED), "BBB", 0.9, FRI)
    rig = make_rig({MON: {"AAA": 1}, WED: {"BBB": 1}}, bars=bars, benchmark="AAA", broker={"cost_bps": 0})
    rig.run_to(FRI)
    days = {row["date"]: (row["market"], row["selection"]) for row in rows(rig.workspace, "pnl", "--by", "day")}
    assert days[str(WED)] == pytest.approx((10_000, 0), abs=0.02)
    assert days[str(FRI)] == pytest.approx((0, -11_000), abs=0.02)


def test_pnl_goes_to_the_strategy_in_force_on_each_day(make_rig):
    rig = make_rig({MON: {"AAA": 1}}, bars=scaled(steady_bars(), "AAA", 1.1, WED), broker={"cost_bps": 0})
    rig.run_to(WED)
    config = tomlkit.parse(rig.workspace.config_file.read_text())
    rig.workspace.config_file.write_text(tomlkit.dumps(config | {"strategy": "buy_and_hold"}))
    rig.run_to(FRI)
    spells = [
        (row["strategy"], row["from"], round(row["pnl"])) for row in rows(rig.workspace, "pnl", "--by", "strategy")
    ]
    assert spells == [("scripted", str(MON), 10_000), ("buy_and_hold", str(THU), 0)]
    assert "to buy_and_hold" in (rig.workspace.logs / "report.html").read_text("utf-8")
