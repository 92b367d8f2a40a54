"""Round trips."""

from tests.review.helpers import rows, shown
from tests.rig import MON, THU, WED, scaled, steady_bars


def test_trades_give_each_round_trip_and_their_summary(make_rig):
    bars = scaled(scaled(steady_bars(), "AAA", 1.2, WED), "BBB", 0.9, WED)
    rig = make_rig({MON: {"AAA": 0.5, "BBB": 0.4}, WED: {}}, bars=bars, broker={"cost_bps": 0})
    rig.run_to(THU)
    trips = [(trip["symbol"], trip["days_held"], round(trip["profit"])) for trip in rows(rig.workspace, "trades")]
    assert trips == [("AAA", 2, 10_000), ("BBB", 2, -4_000)]
    assert "made +6,000.00: win rate 50.0%, profit factor 2.50" in shown(rig.workspace, "trades")
