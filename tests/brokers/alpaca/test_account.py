"""The account is not the bot's alone: an owner, a second workspace and a restored backup use it too."""

import shutil

import pytest

from bot.admin import controls
from bot.admin.backup import back_up, restore
from bot.core.errors import BadInput
from bot.core.workspace import Workspace
from bot.ledger.ledger import ledger_path
from tests.rig import FRI, MON, THU, TUE, WED, Rig, at, scaled, steady_bars

IN_AND_OUT = {MON: {"AAA": 0.5}, WED: {}}


@pytest.mark.parametrize("sold", [200, 500])
@pytest.mark.parametrize("when", [(WED, "12:00"), (THU, "09:00")], ids=["by day", "overnight"])
def test_shares_that_the_owner_sold_by_hand_are_not_sold_again(make_rig, alpaca, sold, when):
    rig = make_rig(IN_AND_OUT, alpaca)
    rig.run_to(*when)
    alpaca.account.trade_by_hand("AAA", -sold)
    rig.run_to(THU)
    assert alpaca.account.held == rig.held() == {}
    assert f"no longer holds {sold} of the bot's shares" in rig.events(when[0])
    assert rig.pnl("equity")[THU] == rig.pnl("broker_equity")[THU] == 100_000


def test_the_owners_shares_are_left_alone_and_are_no_part_of_the_book(make_rig, alpaca):
    rig = make_rig(IN_AND_OUT, alpaca, steady_bars(("AAA", "BBB", "CCC")), symbols=["AAA", "BBB"])
    rig.jump_to(at(MON, "16:30"))
    alpaca.account.trade_by_hand("AAA", 70)
    alpaca.account.trade_by_hand("CCC", 30)
    rig.run_to(THU)
    assert rig.placed() == [("buy", "AAA"), ("sell", "AAA")]
    assert alpaca.account.held == {"AAA": 70, "CCC": 30}
    assert set(rig.pnl("equity").values()) == {90_000}
    assert "shares of AAA, CCC in the account are not the bot's" in rig.events(MON)


def test_a_buy_does_not_close_the_owners_short(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 0.5, "BBB": 0.5}}, alpaca)
    rig.run_to(MON)
    alpaca.account.trade_by_hand("AAA", -10)
    rig.run_to(TUE)
    assert alpaca.account.held == {"AAA": -10, "BBB": 500}


def test_cash_that_the_owner_has_spent_is_not_borrowed(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 1}}, alpaca)
    rig.run_to(MON)
    alpaca.account.trade_by_hand("BBB", 600)
    rig.run_to(TUE)
    assert rig.held() == pytest.approx({"AAA": 400}, abs=0.001)
    assert alpaca.account.lowest_cash >= 0


def test_adopted_shares_are_the_bots_to_sell_and_are_no_profit(make_rig, alpaca):
    rig = make_rig(IN_AND_OUT, alpaca)
    rig.run_to(TUE)
    alpaca.account.trade_by_hand("AAA", 70)
    with rig.operating() as context:
        assert controls.adopt(context, "AAA") == 70
        with pytest.raises(BadInput, match="no shares of AAA"):
            controls.adopt(context, "AAA")
    rig.run_to(THU)
    assert alpaca.account.held == rig.held() == {}
    assert set(rig.pnl("pnl").values()) == {0}


def test_wrong_keys_at_the_first_start_store_no_ledger(make_rig, alpaca):
    rig = make_rig(IN_AND_OUT, alpaca)
    alpaca.reset_account()
    with pytest.raises(BadInput, match="does not accept the keys"):
        rig.tick()
    assert not ledger_path(rig.workspace).exists()
    assert len(alpaca.requests) == 1


def test_a_reset_account_gets_a_new_book_once_its_keys_are_given(make_rig, alpaca):
    rig = make_rig({MON: {"AAA": 0.5}, TUE: {"BBB": 0.5}}, alpaca)
    rig.run_to(TUE)
    alpaca.reset_account(cash=50_000)
    assert "a reset account has new ones" in str(rig.run_to(WED, "09:33"))
    alpaca.connect(rig.workspace)
    assert rig.run_to(WED) is None
    assert rig.placed() == [("buy", "BBB")]
    assert rig.pnl("equity") == {TUE: 50_000, WED: 50_000}
    assert len(list((rig.workspace.logs / "archive").glob("*.csv"))) == 1
    rig.assert_reconciled()


def test_two_workspaces_on_one_account_each_trade_their_own_shares(make_rig, alpaca):
    first = make_rig({MON: {"AAA": 1}, TUE: {}}, alpaca, limits={"capital": 30_000})
    second = make_rig({MON: {"AAA": 0.5}}, alpaca, limits={"capital": 40_000})
    for day, clock_time in ((MON, "17:00"), (TUE, "09:31"), (TUE, "17:00"), (WED, "09:31"), (WED, "17:00")):
        assert first.run_to(day, clock_time) is second.run_to(day, clock_time) is None
    assert (first.held(), second.held(), alpaca.account.held) == ({}, {"AAA": 200}, {"AAA": 200})
    assert (len(first.orders()), len(second.orders()), len(alpaca.sent())) == (2, 1, 3)


def restored(rig, backup, root):
    rig.stop()
    workspace = Workspace(root)
    restore(backup, workspace)
    shutil.copytree(rig.workspace.root / "prices", root / "prices")
    rig.alpaca.connect(workspace)
    return Rig(workspace, rig.executor, rig.alpaca, rig.bars, rig.clock.now())


@pytest.mark.parametrize("lost_at", [(TUE, "10:00"), (THU, "10:00"), (THU, "17:00")])
def test_a_restored_backup_takes_in_later_orders_and_repeats_none(make_rig, alpaca, tmp_path, lost_at):
    script = {MON: {"AAA": 0.5}, TUE: {"BBB": 0.5}, WED: {"AAA": 0.3, "BBB": 0.1}, THU: {"BBB": 0.9}}
    rig = make_rig(script, alpaca, scaled(steady_bars(), "BBB", 1.05, THU))
    rig.run_to(MON)
    backup = back_up(rig.workspace)
    rig.run_to(*lost_at)
    lines = rig.pnl("equity")
    again = restored(rig, backup, tmp_path / "again")
    assert again.run_to(FRI) is None
    assert len(alpaca.sent()) == len(alpaca.account.orders) == 7
    assert again.pnl("equity").items() > lines.items()
    assert "not in this ledger" in again.events(TUE)
    again.assert_reconciled()
    again.stop()


def test_a_restored_backup_does_not_make_its_first_purchase_again(make_rig, alpaca, tmp_path):
    rig = make_rig({}, alpaca, scaled(steady_bars(), "BBB", 1.3, WED), strategy="buy_and_hold")
    rig.run_to(MON)
    backup = back_up(rig.workspace)
    rig.run_to(WED)
    again = restored(rig, backup, tmp_path / "again")
    again.run_to(THU)
    assert again.placed() == [("buy", "AAA"), ("buy", "BBB")]
    again.stop()


def test_a_backup_from_before_an_adoption_shows_no_profit_from_selling_the_shares(make_rig, alpaca, tmp_path):
    rig = make_rig(IN_AND_OUT, alpaca)
    rig.run_to(TUE)
    backup = back_up(rig.workspace)
    alpaca.account.trade_by_hand("AAA", 70)
    with rig.operating() as context:
        controls.adopt(context, "AAA")
    rig.run_to(THU)
    again = restored(rig, backup, tmp_path / "again")
    again.run_to(THU)
    assert again.pnl("pnl") == dict.fromkeys([MON, TUE, WED, THU], 0)
    again.stop()
