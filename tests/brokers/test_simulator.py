from datetime import timedelta

import numpy as np
import pytest

from bot.admin import controls
from bot.admin.status import read_status
from tests.rig import FRI, MON, THU, TUE, WED, at, scaled, steady_bars
from tests.service.test_swapping import FREE, edit

BOTH = {MON: {"AAA": 0.5, "BBB": 0.25}}


def without(bars, symbol, first, last=None):
    return scaled(bars, symbol, np.nan, first, last or first)


def test_an_evening_run_alone_is_enough_for_the_simulator(make_rig):
    rig = make_rig(BOTH, broker=FREE)
    for day in (MON, TUE):
        rig.jump_to(at(day, "18:00"))
        rig.tick()
    assert rig.held() == pytest.approx({"AAA": 500, "BBB": 250})


def test_a_bar_is_not_used_until_twenty_minutes_after_the_close(make_rig):
    rig = make_rig(start=at(TUE, "16:19"))
    rig.tick()
    assert list(rig.pnl("equity")) == [MON]


def test_one_late_symbol_holds_the_others_up_for_an_hour_and_is_then_frozen(make_rig):
    rig = make_rig(BOTH | {TUE: {"AAA": 0.1}}, bars=without(steady_bars(), "BBB", WED), broker=FREE)
    rig.run_to(TUE)
    edit(rig, strategies={"scripted": {"script": {str(WED): {"AAA": 0.1}}}})
    assert "Waiting for the bar" in str(rig.run_to(WED, "17:19"))
    assert not read_status(rig.workspace, rig.service.ledger).healthy
    assert rig.run_to(WED, "17:21") is None
    assert "BBB: frozen: no fresh bar" in rig.events(WED)
    rig.run_to(THU)
    assert rig.held() == pytest.approx({"AAA": 100, "BBB": 250})


def test_data_that_arrives_within_the_hour_is_used(make_rig):
    rig = make_rig(BOTH, bars=without(steady_bars(), "BBB", MON))
    assert "Waiting for the bar" in str(rig.run_to(MON, "16:40"))
    rig.set_bars(steady_bars())
    rig.run_to(TUE)
    assert list(rig.held()) == ["AAA", "BBB"]


def test_a_symbol_taken_out_of_the_config_is_sold(make_rig):
    rig = make_rig(BOTH, symbols=["AAA", "BBB"])
    rig.run_to(TUE)
    edit(rig, symbols=["AAA"])
    rig.run_to(WED)
    assert list(rig.held()) == ["AAA"]
    assert "no longer in the config" in rig.orders(WED)[0].reason


def test_a_holding_with_no_bar_for_ten_days_becomes_cash(make_rig):
    rig = make_rig(BOTH, bars=without(steady_bars(), "BBB", WED, WED + timedelta(90)), broker=FREE)
    rig.run_to(TUE + timedelta(13))
    assert "BBB" in rig.held()
    rig.run_to(TUE + timedelta(14))
    assert (list(rig.held()), rig.book().cash) == (["AAA"], pytest.approx(50_000))


@pytest.mark.parametrize("off_until", [WED, FRI])
def test_a_split_rescales_shares_and_orders_once(make_rig, off_until):
    rig = make_rig(BOTH | {TUE: {"AAA": 0.2, "BBB": 0.25}}, broker=FREE, limits={"stop_loss": 0.1})
    rig.run_to(TUE)
    rig.set_bars(scaled(rig.bars, "AAA", 0.25))
    rig.jump_to(at(off_until, "17:00"))
    rig.run_to(FRI)
    assert rig.held() == pytest.approx({"AAA": 800, "BBB": 250})
    assert list(rig.pnl("pnl").values()) == pytest.approx([0] * 5)


@pytest.mark.parametrize("known_on", [WED, THU])
def test_a_dividend_is_paid_once_on_the_shares_held_before_it_even_if_the_vendor_is_late(make_rig, known_on):
    rig = make_rig(BOTH | {TUE: {"AAA": 0.1, "BBB": 0.25}}, broker=FREE)
    rig.run_to(known_on - timedelta(1))
    rig.set_bars(scaled(rig.bars, "AAA", 0.99, last=TUE, fields=["adj_close"]))
    rig.run_to(FRI)
    assert {day: paid for day, paid in rig.pnl("dividends").items() if paid} == pytest.approx({known_on: 500})


def test_a_dividend_on_a_day_whose_bar_came_late_is_not_lost(make_rig):
    rig = make_rig(BOTH, bars=without(steady_bars(), "AAA", WED), broker=FREE)
    rig.run_to(WED, "18:00")
    rig.set_bars(scaled(steady_bars(), "AAA", 0.99, last=TUE, fields=["adj_close"]))
    rig.run_to(FRI)
    assert sum(rig.pnl("dividends").values()) == pytest.approx(500)


def test_a_halt_after_the_open_does_not_undo_that_mornings_fills(make_rig):
    rig = make_rig(BOTH)
    rig.run_to(MON)
    rig.jump_to(at(TUE, "12:00"))
    with rig.operating() as context:
        controls.halt(context, "*")
    rig.jump_to(at(TUE, "17:00"))
    rig.tick()
    assert list(rig.held()) == ["AAA", "BBB"]


def test_a_rehearsal_past_the_end_of_the_files_settles_what_it_can_and_can_be_set_back(make_rig):
    rig = make_rig(BOTH, bars=steady_bars().until(WED))
    rig.run_to(MON)
    rig.jump_to(at(FRI, "18:00"))
    assert "Waiting for the bar" in str(rig.tick())
    assert list(rig.pnl("equity")) == [MON, TUE, WED]
    rig.stop()
    rig.clock.time = at(WED, "17:00")
    rig.tick()
    assert read_status(rig.workspace, rig.service.ledger).healthy


def test_the_only_symbol_can_be_delisted_while_the_benchmark_trades_on(make_rig):
    bars = without(steady_bars(), "AAA", WED, WED + timedelta(90))
    rig = make_rig({MON: {"AAA": 0.5}}, bars=bars, symbols=["AAA"], benchmark="BBB", broker=FREE)
    for day in (MON, TUE, TUE + timedelta(14)):
        rig.jump_to(at(day, "18:00"))
        assert rig.tick() is None
    assert (rig.held(), rig.book().cash) == ({}, pytest.approx(100_000))
