import csv
import math
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

from bot.core.clock import FastClock
from bot.core.workers.executor import Executor
from bot.market.calendar import load_calendar
from bot.market.timetable import evening_time
from bot.research.backtest import backtest
from bot.service.scheduler import rehearse
from bot.service.service import Service
from tests.support import make_workspace, paperbot, random_bars, strategy_source, table

PERIOD = ("--from", "2023-01-03", "--to", "2023-12-29")


def eventful_bars():
    """With dividends, a gap, a symbol that lists midway and one that stops trading."""
    bars = random_bars(("AAA", "BBB", "CCC", "DDD", "NEW"), first="2021-01-04", last="2023-12-29", seed=3)
    for row in range(20, len(bars.dates), 45):
        bars.adj_close[:row, :2] *= 0.99
    for prices in (bars.open, bars.close, bars.adj_close):
        prices[-80, 1] = prices[-50:, 3] = prices[:-90, 4] = np.nan
    return bars


def test_the_service_and_the_backtest_trade_alike_for_120_days(tmp_path):
    tiny = {"layers": [4], "steps": 5}
    bars, limits = eventful_bars(), {"stop_loss": 0.06, "cool_off_days": 3}
    config = {"shadows": ["consensus", "momentum", "direction"], "strategies": {"momentum": {"top": 2, "lookback": 10}}}
    models = {"models": {"lstm": tiny, "gru": tiny}, "forecast": {"retrain_days": 42}}
    workspace = make_workspace(tmp_path / "service", bars, limits=limits, **config, **models)
    first, calendar = bars.dates[-120].item(), load_calendar("XNYS", workspace.cache)
    with Executor() as executor:
        service = Service(workspace, FastClock(evening_time(calendar, first)), executor)
        assert rehearse(service, evening_time(calendar, bars.last_day)) is None
    separate = make_workspace(tmp_path / "backtest", bars, limits=limits, **config, **models)
    result = backtest(separate, first=first, retrain_days=42)

    ledger, equities = service.ledger, {}
    for book in ledger.books.listed():
        replay = result.replays[workspace.config().books[book.name]]
        equities[book.name] = [line.equity for line in ledger.books.lines(book.id)]
        assert equities[book.name] == pytest.approx(replay.equity.tolist(), abs=0.005, rel=0)
        placed = {(o.day, o.symbol, o.side): o.filled_quantity for o in ledger.orders.between(book.id, first)}
        replayed = {
            (result.dates[row].item(), bars.symbols[column], side): shares[row, column]
            for side, shares in (("buy", replay.holdings.bought), ("sell", replay.holdings.sold))
            for row, column in zip(*np.nonzero(shares), strict=True)
        }
        assert {key: shares for key, shares in placed.items() if shares} == pytest.approx(replayed, abs=1e-6)
        assert {side for _, _, side in replayed} == {"buy", "sell"}
    assert equities["account"] == equities["consensus"]


def test_equity_agrees_with_a_plain_calculation(tmp_path):
    bars = random_bars(("AAA", "BBB", "CCC", "DDD"), first="2022-01-03", last="2023-12-29")
    bars.adj_close[:300] *= 0.98
    settings = {
        "strategies": {"momentum": {"top": 2, "lookback": 20}},
        "limits": {"band": 0, "min_order": 0, "max_weight": 1},
    }
    workspace = make_workspace(tmp_path, bars, **settings)
    cash, shares, curve = 100_000.0, [0.0] * 4, [100_000.0]
    for day in range(bars.row(date(2023, 1, 3)), len(bars.dates) - 1):
        close, opening = bars.close[day], bars.open[day + 1]
        best = sorted(range(4), key=lambda n: bars.adj_close[day, n] / bars.adj_close[day - 20, n])[2:]
        gaps = [curve[-1] / 2 * (n in best) - shares[n] * close[n] for n in range(4)]
        dividend = 0.02 * sum(shares * close) * (day + 1 == 300)
        for n in (n for n in range(4) if gaps[n] < 0):
            shares[n] += gaps[n] / close[n]
            cash -= gaps[n] / close[n] * opening[n] * 0.9995
        buys = [math.floor(gap * 100) / 100 * (gap >= 1) for gap in gaps]
        scale = min(1, cash / (sum(buys) or 1))
        for n, amount in enumerate(buys):
            amount = math.floor(amount * scale * 100 + 1e-6) / 100
            shares[n] += amount / 1.0005 / opening[n]
            cash -= amount
        cash += dividend
        curve.append(cash + sum(shares * bars.close[day + 1]))

    (row,) = table(workspace, "backtest", "--strategy", "momentum", *PERIOD)
    equity = pd.Series(curve)
    assert row["final_equity"] == pytest.approx(curve[-1], abs=0.25)
    assert row["sharpe"] == pytest.approx(equity.pct_change().mean() / equity.pct_change().std() * 252**0.5, abs=1e-4)
    assert row["max_drawdown"] == pytest.approx((1 - equity / equity.cummax()).max(), abs=1e-5)
    assert row["cagr"] == pytest.approx((curve[-1] / 1e5) ** (252 / 249) - 1, abs=1e-5)
    assert row["sharpe_low"] < row["sharpe"] < row["sharpe_high"]
    trips = table(workspace, "trades", "--backtest")
    assert sum(trip["profit"] for trip in trips) == pytest.approx(row["final_equity"] - 100_000, abs=0.01)
    assert "Drawdown" in (workspace.logs / "backtest.html").read_text()


def test_holding_altria_across_its_spin_off_shows_no_crash(tmp_path, shared):
    workspace = make_workspace(tmp_path, symbols=["MO"], data={"source": "files", "path": str(shared / "data" / "us")})
    output = paperbot(
        workspace, "backtest", "--strategy", "buy_and_hold", "--from", "2008-03-20", "--to", "2008-04-10", "--csv"
    )
    held, benchmark = csv.DictReader(output.stdout.splitlines())
    assert float(held["max_drawdown"]) < 0.05
    assert benchmark["strategy"] == "SPY"


def test_a_strategy_with_no_model_loads_no_heavy_library(tmp_path):
    workspace = make_workspace(tmp_path, random_bars())
    paperbot(workspace, "data", "refresh")
    arguments = ["-m", "bot", "-C", tmp_path, "backtest", "--strategy", "momentum"]
    timed = subprocess.run(
        ["env", "PYTHONPROFILEIMPORTTIME=1", sys.executable, *arguments], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in timed.stderr.splitlines()}
    assert "bot.portfolio.replay" in loaded
    assert not loaded & {"tensorflow", "sklearn", "pandas", "bot.forecast.lifecycle.manager"}


@pytest.mark.parametrize(
    ("line", "arguments", "status", "message"),
    [
        ("while True: pass", PERIOD, 1, "hung for over 2 s"),
        ("return 1 / 0", PERIOD, 1, "failed on 249 of 249 days"),
        ("return {'AAA': 1 / (day.date.month - 3)**2}", PERIOD, 0, "failed on 23 of 249 days, first on 2023-03-01"),
        ("return day.forecast('gur')", PERIOD, 2, "Did you mean 'gru'?"),
        ("return {}", ("--from", "2031-01-01"), 2, "within 2020-01-02 to 2024-12-31"),
    ],
)
def test_what_goes_wrong_is_named(tmp_path, line, arguments, status, message):
    workspace = make_workspace(tmp_path, random_bars(), strategy="mine", limits={"strategy_seconds": 2})
    workspace.strategies.mkdir()
    (workspace.strategies / "mine.py").write_text(strategy_source(line))
    assert message in paperbot(workspace, "backtest", *arguments, status=status).stderr


def test_a_benchmark_without_bars_is_left_out_with_a_note(tmp_path):
    result = backtest(make_workspace(tmp_path, random_bars()), ["buy_and_hold"], first=date(2024, 12, 2))
    assert result.benchmark_equity is None
    assert result.notes == ["The benchmark SPY has no bars for 2024-12-02, so it is left out."]
    assert len(result.replays["buy_and_hold"].equity) == len(result.dates)
