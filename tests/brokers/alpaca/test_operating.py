"""`halt` and `flatten` at Alpaca touch the bot's orders and shares, and nothing else."""

import pytest

from bot.admin import controls
from bot.core.errors import BotError
from tests.rig import MON, THU, TUE, WED
from tests.support import paperbot

BOTH = {"AAA": 0.4, "BBB": 0.4}
RESTING = {"symbol": "BBB", "side": "buy", "qty": 1, "type": "limit", "limit_price": 5, "time_in_force": "day"}


def do(rig, operation, symbol="*"):
    with rig.operating() as context:
        return operation(context, symbol)


@pytest.mark.parametrize(("symbol", "halted"), [("*", {"AAA", "BBB"}), ("AAA", {"AAA"})])
def test_a_halt_cancels_the_bots_orders_and_stops_new_ones_across_a_restart(make_rig, alpaca, symbol, halted):
    rig = make_rig(dict.fromkeys([MON, TUE, WED], BOTH), alpaca)
    alpaca.account.stuck = dict.fromkeys(BOTH, "new")
    rig.run_to(TUE, "10:00")
    owners = alpaca.account.submit(RESTING)
    assert {order.symbol for order in do(rig, controls.halt, symbol)} == halted
    assert {order.symbol for order in alpaca.account.orders.values() if order.status == "canceled"} == halted
    assert owners.is_open
    alpaca.account.stuck = {}
    rig.stop()
    rig.run_to(WED)
    assert rig.held().keys() == BOTH.keys() - halted
    do(rig, controls.resume, symbol)
    rig.run_to(THU)
    assert rig.held() == {"AAA": 400, "BBB": 400}


def test_a_halt_in_the_middle_of_the_morning_stops_the_next_order(make_rig, alpaca):
    rig = make_rig({MON: BOTH}, alpaca)
    alpaca.on_applied = lambda request: request.body and rig.service.ledger.journal.halt("*", request.at)
    rig.run_to(TUE)
    assert rig.placed() == [("buy", "AAA")]


def test_a_halt_holds_when_the_broker_cannot_be_reached(make_rig, alpaca):
    rig = make_rig({MON: BOTH}, alpaca)
    rig.run_to(TUE, "09:00")
    alpaca.fail("hangup", times=10**6)
    with pytest.raises(BotError, match="No new orders will be placed"):
        do(rig, controls.halt)
    alpaca.recover()
    rig.run_to(TUE)
    assert not alpaca.sent()


@pytest.mark.parametrize("clock_time", ["12:00", "16:10", "20:00"])
@pytest.mark.parametrize(("symbol", "left"), [("*", {}), ("AAA", {"BBB": 400})])
def test_flatten_sells_only_the_bots_shares_once_and_halts(make_rig, alpaca, clock_time, symbol, left):
    rig = make_rig(dict.fromkeys([MON, TUE, WED], BOTH), alpaca)
    rig.run_to(TUE, clock_time)
    alpaca.account.trade_by_hand("AAA", 70)
    do(rig, controls.flatten, symbol)
    do(rig, controls.flatten, symbol)
    rig.run_to(THU)
    assert rig.held() == left
    assert alpaca.account.held == left | {"AAA": 70}


def test_an_order_that_never_ends_blocks_neither_its_symbol_nor_its_cash_nor_flatten(make_rig, alpaca):
    rig = make_rig(dict.fromkeys([MON, TUE], BOTH), alpaca)
    alpaca.account.stuck = {"AAA": "done_for_day"}
    rig.run_to(TUE)
    alpaca.account.stuck = {}
    rig.run_to(WED, "12:00")
    assert alpaca.account.held == {"AAA": 400, "BBB": 400}
    do(rig, controls.flatten)
    assert alpaca.account.held == {}


def test_flatten_asks_first(make_rig, alpaca):
    rig = make_rig({MON: BOTH}, alpaca)
    rig.run_to(TUE, "12:00")
    assert "Sell everything" in paperbot(rig.workspace, "flatten", typed="n\n", status=1).stdout
    assert len(alpaca.sent()) == 2
    alpaca.account.fill_seconds = 0
    assert "Halted, with 2 sell orders" in paperbot(rig.workspace, "flatten", typed="y\n").stdout
    assert alpaca.account.held == {}
