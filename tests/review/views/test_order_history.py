"""Orders are a full account of the shares, and of what their fills lost."""

from collections import Counter

import pytest

from tests.review.helpers import BARS, daily, rows, shown
from tests.rig import MON, TUE, scaled


def test_slippage_is_the_fills_distance_from_the_open(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 0.5}}, alpaca)
    alpaca.account.bars = scaled(rig.bars, "AAA", 1.002, TUE, TUE)
    rig.run_to(TUE)
    lost = 50_000 / 100.2 * 0.2
    assert rows(rig.workspace, "pnl", "--by", "week")[0]["slippage"] == pytest.approx(lost, abs=0.01)
    assert f"fills were {lost:.2f} (20.0 bp) worse than the open" in daily(rig.workspace, TUE)
    assert "would have charged 24.95 (5 bp)" in shown(rig.workspace, "pnl")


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
