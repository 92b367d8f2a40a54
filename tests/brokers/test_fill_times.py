"""The simulator fills at the first price after an order was recorded, whether or not the service is running then."""

from dataclasses import replace
from datetime import timedelta

import pytest

from bot.admin import controls
from bot.admin.status import read_status
from tests.rig import FRI, MON, THU, TUE, WED, at, scaled, steady_bars
from tests.service.test_swapping import FREE, edit, write
from tests.support import paperbot

# Every day opens at 80 and closes at 100, so a fill's price tells when it came.
_STEADY = steady_bars()
BARS = replace(_STEADY, open=_STEADY.open * 0.8, low=_STEADY.low * 0.79)
BUY = {MON: {"AAA": 0.4}}


def fills(rig, name="account"):
    return [(each.day, each.side, each.fill_price) for each in rig.orders(name=name) if each.filled_quantity]


def while_off(rig, moment, command, symbol="*"):
    rig.stop()
    rig.jump_to(moment)
    with rig.operating() as context:
        command(context, symbol)


@pytest.mark.parametrize(
    ("started", "expected"),
    [("09:29", [80]), ("09:30", [100]), ("12:00", [100]), ("15:59", [100]), ("16:00", []), ("16:19", [])],
)
def test_a_first_decision_fills_at_the_first_price_after_it(make_rig, started, expected):
    rig = make_rig(BUY, bars=BARS, start=at(TUE, started))
    assert rig.run_to(WED) is None
    assert fills(rig) == [(TUE, "buy", price) for price in expected]


def test_a_machine_that_is_on_only_from_ten_to_four_trades_at_each_close(make_rig):
    script = {MON: {"AAA": 0.4}, TUE: {"BBB": 0.5}, WED: {}}
    rig = make_rig(script, bars=BARS, shadows=["buy_and_hold"], broker=FREE)
    for day in (TUE, WED, THU, FRI):
        rig.stop()
        rig.jump_to(at(day, "10:00"))
        assert rig.run_to(day, "16:00") is None
        assert read_status(rig.workspace, rig.service.ledger).healthy
    assert fills(rig) == [(TUE, "buy", 100), (WED, "sell", 100), (WED, "buy", 100), (THU, "sell", 100)]
    assert fills(rig, "buy_and_hold") == [(TUE, "buy", 100)] * 2
    assert set(rig.pnl("equity").values()) == {100_000}  # the rise from each open had passed, and earned nothing


def test_a_day_belongs_to_the_strategy_that_was_held_until_its_close(make_rig):
    rig = make_rig(BUY, bars=BARS)
    rig.run_to(TUE, "12:00")
    rig.stop()
    write(rig, "mine", "return {'BBB': 0.5}")
    edit(rig, strategy="mine")
    rig.jump_to(at(WED, "12:00"))
    rig.run_to(THU)
    assert fills(rig)[1:] == [(WED, "sell", 100), (WED, "buy", 100)]
    assert [line.strategy for line in rig.service.ledger.books.lines(1)] == ["scripted"] * 3 + ["mine"]


@pytest.mark.parametrize("service_was_on", [True, False])
def test_flatten_at_noon_sells_that_mornings_purchase_at_the_close_and_spares_the_shadows(make_rig, service_was_on):
    rig = make_rig(BUY | {TUE: {"AAA": 0.5}}, bars=BARS, shadows=["buy_and_hold"], broker=FREE)
    rig.run_to(*((TUE, "12:00") if service_was_on else (MON, "17:00")))
    while_off(rig, at(TUE, "12:00"), controls.flatten)
    rig.run_to(WED)
    assert sorted(fills(rig)) == [(TUE, "buy", 80), (TUE, "sell", 100)]
    assert (rig.held(), rig.book().cash) == ({}, pytest.approx(110_000))
    assert (rig.orders(WED)[0].note, len(rig.held("buy_and_hold"))) == ("halted", 2)


def test_flatten_after_days_switched_off_sells_what_the_last_decision_bought(make_rig):
    rig = make_rig(BUY, bars=BARS)
    rig.run_to(MON)
    while_off(rig, at(THU, "20:00"), controls.flatten)
    rig.run_to(FRI)
    assert (fills(rig), rig.held()) == ([(TUE, "buy", 80), (FRI, "sell", 80)], {})


@pytest.mark.parametrize("command", [controls.halt, controls.flatten, controls.resume])
def test_no_later_command_undoes_a_halt_that_held_at_the_open(make_rig, command):
    rig = make_rig(BUY, bars=BARS)
    rig.run_to(MON)
    while_off(rig, at(MON, "20:00"), controls.halt)
    while_off(rig, at(TUE, "12:00"), command)
    rig.run_to(WED)
    assert (fills(rig), rig.orders(TUE)[0].note) == ([], "halted")


def test_a_halt_lifted_before_the_open_holds_nothing_back(make_rig):
    rig = make_rig(BUY, bars=BARS)
    rig.run_to(MON)
    while_off(rig, at(MON, "20:00"), controls.halt)
    while_off(rig, at(TUE, "09:00"), controls.resume)
    rig.jump_to(at(TUE, "17:00"))
    rig.tick()
    assert fills(rig) == [(TUE, "buy", 80)]


def test_a_halt_before_the_close_cancels_an_order_that_waits_for_it(make_rig):
    rig = make_rig(BUY, bars=BARS, start=at(TUE, "12:00"))
    rig.tick()
    while_off(rig, at(TUE, "15:00"), controls.halt)
    rig.run_to(WED)
    assert [order.state for order in rig.orders()] == ["canceled"]


def test_a_purchase_at_the_close_can_spend_what_a_sale_at_the_open_brought(make_rig):
    rig = make_rig({MON: {"AAA": 1}, TUE: {"BBB": 1}}, bars=BARS, broker=FREE)
    rig.run_to(TUE, "12:00")
    while_off(rig, at(TUE, "20:00"), controls.flatten)
    while_off(rig, at(WED, "12:00"), controls.resume)
    rig.run_to(WED)
    assert fills(rig)[1:] == [(WED, "sell", 80), (WED, "buy", 100)]
    assert rig.held() == pytest.approx({"BBB": 1000}, abs=0.001)
    assert rig.book().cash >= 0


@pytest.mark.parametrize("split", [1, 4])
def test_a_decision_made_after_the_close_fills_at_the_following_open_unless_it_is_replaced(make_rig, split):
    """The bot runs only at 16:10, when the day's bar is not yet final, so each decision is from the day before."""
    rig = make_rig({MON: {"AAA": 0.4}, WED: {"AAA": 0.25}}, bars=BARS, broker=FREE)
    for day in (TUE, WED, THU, FRI, FRI + timedelta(3)):
        if day == FRI:  # Thursday's bar shows a split, between the second decision and its fill
            rig.set_bars(scaled(BARS, "AAA", 1 / split))
        rig.stop()
        rig.jump_to(at(day, "16:10"))
        assert rig.tick() is None
    assert fills(rig) == [(WED, "buy", 80), (FRI, "sell", 80 / split)]
    assert rig.held() == pytest.approx({"AAA": 275 * split})  # a quarter of 110,000, at Wednesday's close of 100


def test_a_halt_made_before_the_first_rehearsal_holds_in_it(make_rig):
    rig = make_rig(BUY, bars=BARS)
    paperbot(rig.workspace, "halt")  # dated by the wall clock, long after the days rehearsed
    rig.run_to(WED)
    assert (fills(rig), rig.orders(TUE)[0].note) == ([], "halted")


def test_a_change_of_costs_does_not_reprice_a_fill_that_has_passed(make_rig):
    rig = make_rig(BUY, bars=BARS, broker={"cost_bps": 50})
    rig.run_to(MON)
    rig.stop()
    edit(rig, broker=FREE)
    rig.jump_to(at(TUE, "17:00"))
    rig.tick()
    assert rig.orders(TUE)[0].cost == pytest.approx(40_000 - 40_000 / 1.005)
