"""The five answers."""

from datetime import timedelta

from bot.ledger.ledger import open_ledger
from bot.ledger.queries.journal import Fact
from bot.review.log_files import summary
from tests.review.helpers import LAST, daily, rebuild, rows, shown
from tests.rig import MON, TUE, WED
from tests.support import random_bars


def test_every_daily_log_names_the_broker_and_unused_keys(make_rig):
    rig = make_rig({MON: {"AAA": 1}})
    (rig.workspace.root / ".env").write_text("APCA_API_KEY_ID=PKREPORTKEY\nAPCA_API_SECRET_KEY=reportsecret123\n")
    rig.run_to(WED)
    for day in (MON, TUE, WED):
        assert "Broker: simulator. Alpaca keys are set but unused" in daily(rig.workspace, day)


def test_the_daily_log_and_the_alert_lead_with_the_answers_and_stay_short_with_500_symbols(make_ledger):
    workspace = make_ledger(random_bars([f"S{number}" for number in range(500)], first="2024-12-02"), days=3, books=2)
    rebuild(workspace, html=False)
    lines = daily(workspace, "2024-12-30").splitlines()
    questions = ["Health", "P&L", "Why", "Next", "Skill"]
    assert [line.split("**")[1] for line in lines[2:7]] == [f"{question}:" for question in questions]
    assert len(lines) < 100
    assert max(map(len, lines)) < 260
    assert len(shown(workspace, "pnl").splitlines()) < 25
    with open_ledger(workspace) as ledger:
        alert = summary(ledger, LAST).splitlines()
    assert [line.split(":")[0] for line in alert] == questions
    assert f"Equity {rows(workspace, 'pnl', '--book', 'account')[-1]['equity']:,.2f}" in alert[1]
    assert "SPY has no bars" in alert[4]


def test_pnl_leads_with_what_is_wrong(copy):
    assert "All is well" in shown(copy, "pnl")
    with open_ledger(copy) as ledger:
        now = ledger.clock().now()
        ledger.journal.halt("AAA", now)
        ledger.journal.set_fact(Fact.BROKEN_EDIT, "Unknown key 'symbls'.")
        ledger.journal.set_fact(Fact.REHEARSAL_TIME, (now + timedelta(days=2)).isoformat())
    health = shown(copy, "pnl").splitlines()[2]
    for words in ("Needs attention", "evening step of 2025-01-02 is not done", "symbls", "AAA is halted"):
        assert words in health
