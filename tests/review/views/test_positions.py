"""What a book holds now."""

import pytest

from tests.review.helpers import rows, shown
from tests.rig import TUE, WED


def test_positions_show_the_mornings_fills_and_the_owners_shares(make_rig, alpaca):
    rig = make_rig({TUE: {"AAA": 0.5}}, alpaca)
    rig.jump_to(rig.clock.now())
    alpaca.account.trade_by_hand("BBB", 10)
    rig.run_to(WED, "12:00")
    held = {row["symbol"]: (row["quantity"], row["owners_quantity"]) for row in rows(rig.workspace, "positions")}
    assert held == {"AAA": (pytest.approx(alpaca.account.held["AAA"]), 0), "BBB": (0, 10)}
    assert "1 fill since" in shown(rig.workspace, "positions")
    assert "In today's orders scripted buys AAA" in shown(rig.workspace, "pnl")
