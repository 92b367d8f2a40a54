"""A symbol is traced from its bar to its fill."""

from tests.review.helpers import rows
from tests.rig import FRI, MON, THU, TUE, WED, scaled, steady_bars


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
