"""The parts sum to the whole, and a ranking knows noise when it sees it."""

import re
from collections import Counter
from datetime import date

import numpy as np
import pytest
import tomlkit

from bot.review.views.ranking import gap_reading
from tests.review.helpers import BARS, daily, rows, shown
from tests.rig import FRI, MON, THU, TUE, WED, scaled, steady_bars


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


def test_books_are_ranked_over_the_days_they_share(make_rig):
    rig = make_rig({MON: {"AAA": 1}}, bars=scaled(steady_bars(), "AAA", 1.1, WED), broker={"cost_bps": 0})
    rig.run_to(WED)
    config = tomlkit.parse(rig.workspace.config_file.read_text())
    rig.workspace.config_file.write_text(tomlkit.dumps(config | {"shadows": ["buy_and_hold"]}))
    rig.run_to(FRI)
    ranked = {row["book"]: (row["days"], round(row["return"], 6)) for row in rows(rig.workspace, "pnl", "--by", "book")}
    assert ranked == {"account": (2, 0), "buy_and_hold": (2, 0)}
    assert "too few to tell from noise" in shown(rig.workspace, "pnl")


def test_a_lone_book_without_a_benchmark_claims_no_lead_and_no_selection(make_rig):
    rig = make_rig({MON: {"AAA": 1}}, bars=scaled(steady_bars(), "AAA", 1.1, WED))
    rig.run_to(WED)
    assert "no other book" in shown(rig.workspace, "pnl", "--by", "book")
    for text in (shown(rig.workspace, "pnl"), shown(rig.workspace, "pnl", "--by", "day"), daily(rig.workspace, WED)):
        assert "selection" not in text
        assert re.search("price.moves", text)


def test_luck_is_within_noise_and_a_real_edge_is_not():
    runs = np.random.default_rng(0).normal(0, 0.01, (200, 2, 250))
    assert Counter(gap_reading(*pair) for pair in runs)["beyond noise"] <= 3
    assert Counter(gap_reading(first + 0.006, second) for first, second in runs)["beyond noise"] >= 195


def test_slippage_is_the_fills_distance_from_the_open(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 0.5}}, alpaca)
    alpaca.account.bars = scaled(rig.bars, "AAA", 1.002, TUE, TUE)
    rig.run_to(TUE)
    lost = 50_000 / 100.2 * 0.2
    assert rows(rig.workspace, "pnl", "--by", "week")[0]["slippage"] == pytest.approx(lost, abs=0.01)
    assert f"fills were {lost:.2f} (20.0 bp) worse than the open" in daily(rig.workspace, TUE)
    assert "would have charged 24.95 (5 bp)" in shown(rig.workspace, "pnl")
