"""Makes tests/released/v0.1.0/: workspaces written by release 0.1.0, on made-up prices.

It runs only in a checkout of that release, because the point is what the old code stored:

    git clone . ../released && cd ../released && git checkout 5199de9
    python3 -m venv .venv && .venv/bin/pip install -c constraints.txt -e '.[dev]'
    mkdir tools && cp ../paperbot/tools/make_released_fixtures.py tools/ && cp -r ../paperbot/tests/released tests/
    .venv/bin/python -m tools.make_released_fixtures

Then copy tests/released/v0.1.0/ back. Ids are random, so no two runs give the same files.
"""

import json
import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import tomlkit

import bot
from bot.market.calendar import load_calendar
from tests.fakes.alpaca import FakeAlpaca
from tests.released.stored import FOLDER, HALTED, LAST, LATER, MENDED, STOPPED, TYPO, Stored, orders_at, unpack
from tests.support import paperbot, random_bars, table, write_prices

RELEASE = "5199de9"
CHECKOUT = Path(bot.__file__).parents[1]
SYMBOLS = ("AAA", "BBB", "CCC", "DDD")
PRICES = ("open", "high", "low", "close", "adj_close")
# The last of each comes after the snapshots, so a later release must find it from the closes that this one stored.
SPLITS = (("BBB", "2024-06-12", 2), ("DDD", "2024-06-27", 3))
DIVIDENDS = (("AAA", "2024-06-10", 0.01), ("BBB", "2024-07-01", 0.015))

SEESAW = '''"""Leans one way, then the other."""

import numpy as np

from bot import Day, Strategy, Weights


class Seesaw(Strategy):
    """Trades every symbol on most days, by amounts that depend on two models."""

    swing: float = 0.04

    def decide(self, day: Day) -> Weights:
        """The sides change with the date."""
        views = day.forecast("drift", 5).expected_return + day.forecast("ensemble", 5).expected_return
        sides = (-1) ** (np.arange(len(day.symbols)) + np.busday_count("2024-01-01", day.date))
        return 0.2 + self.swing * sides + 0.01 * np.tanh(50 * views)  # never quite fully invested
'''
ROTATE = '''from bot import Day, Strategy, Weights


class Rotate(Strategy):
    """Favours another symbol each day, and needs no model."""

    most: float = 0.3

    def decide(self, day: Day) -> Weights:
        favourite = day.symbols[day.date.toordinal() % len(day.symbols)]
        return dict.fromkeys(day.symbols, 0.15) | {favourite: self.most}
'''
DRIFT = '''import numpy as np

from bot import Bars, Fitted, Forecaster, Prediction


class Drift(Forecaster):
    """Part of each symbol's usual return, and part of its recent one."""

    days: int = 60

    def fit(self, bars: Bars) -> Fitted:
        return {"usual": np.nanmean(np.diff(np.log(bars.adj_close), axis=0), axis=0)}

    def predict(self, fitted: Fitted, bars: Bars) -> Prediction:
        recent = np.log(bars.adj_close[-1] / bars.adj_close[-1 - self.days]) / self.days
        daily = 0.5 * fitted["usual"] + 0.05 * recent
        return Prediction(expected_return=np.outer(daily, np.arange(1, self.horizon + 1)))
'''


def scaled(bars, symbol, factors, fields=PRICES):
    """`factors` has one number for each day."""
    factors = np.where(np.array(bars.symbols) == symbol, factors[:, None], 1.0)
    return replace(bars, **{name: (getattr(bars, name) * factors).round(6) for name in fields})


def traded_prices():
    """As a broker quotes them. AAA climbs and CCC sinks, so that a rebalance of equal amounts would show."""
    bars = random_bars(SYMBOLS, "2023-09-01", "2024-07-08", seed=1)
    days = np.cumsum(bars.dates > np.datetime64("2024-06-03"))
    bars = scaled(scaled(bars, "AAA", 1.012**days), "CCC", 0.99**days)
    for symbol, day, ratio in SPLITS:
        bars = scaled(bars, symbol, np.where(bars.dates >= np.datetime64(day), 1 / ratio, 1))
    for symbol, day, share in DIVIDENDS:
        bars = scaled(bars, symbol, np.where(bars.dates >= np.datetime64(day), 1 - share, 1))
    return bars


def vendor_prices(today):
    """Up to `today`, with history rewritten for the splits and dividends so far."""
    bars = traded_prices().until(np.datetime64(today).item())
    for symbol, day, ratio in SPLITS:
        if day <= today:
            bars = scaled(bars, symbol, np.where(bars.dates < np.datetime64(day), 1 / ratio, 1))
    for symbol, day, share in DIVIDENDS:
        if day <= today:
            bars = scaled(bars, symbol, np.where(bars.dates < np.datetime64(day), 1 - share, 1), ["adj_close"])
    return bars


def start(name, scratch, files, **config):
    stored = Stored(name, scratch / name)
    root = stored.workspace.root
    root.mkdir(parents=True)
    paperbot(stored.workspace, "init")
    common = {"symbols": list(SYMBOLS), "benchmark": "DDD", "data": {"source": "files"}, "limits": {MENDED: 0.6}}
    stored.workspace.config_file.write_text(tomlkit.dumps(common | config))
    for path, text in files.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)
    write_prices(stored.folder / "later-prices", vendor_prices(LAST[:10]))
    return stored


def evening_of(day):
    return f"2024-{day}T17:00-04:00"


def run(stored, since, until, prices_of=None, status=0):
    write_prices(stored.workspace.root / "prices", vendor_prices(prices_of or until[:10]))
    paperbot(stored.workspace, "run", "--now", since, "--until", until, status=status)


def make_simulator(scratch):
    tiny = {"layers": [4], "steps": 5}
    stored = start(
        "evening",
        scratch,
        {"strategies/seesaw.py": SEESAW, "forecasters/drift.py": DRIFT},
        strategy="consensus",
        shadows=["buy_and_hold", "risk_weighted", "top_k"],
        strategies={"seesaw": {"swing": 0.03}, "top_k": {"replace": 1}},
        models={"lstm": tiny, "gru": tiny, "drift": {"days": 20}},
    )
    run(stored, evening_of("06-03"), evening_of("06-06"))
    stored.edit_config('strategy = "consensus"', 'strategy = "seesaw"')
    run(stored, evening_of("06-06"), evening_of("06-11"))
    run(stored, evening_of("06-11"), evening_of("06-14"))
    paperbot(stored.workspace, "reset", "top_k")
    run(stored, evening_of("06-14"), evening_of("06-24"))
    paperbot(stored.workspace, "halt", HALTED)
    run(stored, evening_of("06-24"), STOPPED["evening"])
    paperbot(stored.workspace, "backup", "--to", FOLDER / "backup.zip")

    noon = Stored("noon", shutil.copytree(stored.folder, scratch / "noon"))
    run(noon, STOPPED["evening"], STOPPED["noon"], prices_of="2024-06-26")
    return stored, noon


def make_troubled(scratch):
    stored = start(
        "troubled",
        scratch,
        {"strategies/rotate.py": ROTATE},
        strategy="rotate",
        shadows=["buy_and_hold"],
        forecast={"models": []},
    )
    run(stored, evening_of("06-13"), evening_of("06-25"))
    stored.edit_config(MENDED, TYPO)
    run(stored, evening_of("06-25"), STOPPED["troubled"], prices_of="2024-06-25", status=1)
    return stored


def make_alpaca(scratch):
    bars = traded_prices().since(np.datetime64("2024-05-28").item())
    fake = FakeAlpaca(bars, load_calendar("XNYS", scratch / "calendar"))
    stored = start(
        "alpaca",
        scratch,
        {"strategies/rotate.py": ROTATE},
        strategy="rotate",
        shadows=["buy_and_hold"],
        forecast={"models": []},
        broker={"kind": "alpaca", "url": fake.url},
    )
    fake.connect(stored.workspace)
    account = fake.account
    run(stored, evening_of("06-03"), evening_of("06-06"))
    account.trade_by_hand("AAA", 25)
    run(stored, evening_of("06-06"), evening_of("06-11"))
    run(stored, evening_of("06-11"), evening_of("06-26"))
    planned = table(stored.workspace, "run", "--dry-run", "--now", evening_of("06-26"))
    account.stuck = {next(order["symbol"] for order in planned if order["side"] == "buy"): "new"}
    run(stored, evening_of("06-26"), STOPPED["alpaca"], prices_of="2024-06-26")
    fake.close()
    saved = {name: getattr(account, name) for name in ("id", "now", "cash", "shares", "stuck")} | {
        "url": fake.url,
        "orders": [asdict(order) for order in account.orders.values()],
        "prices": {"symbols": bars.symbols}
        | {name: getattr(bars, name).tolist() for name in ("dates", "open", "close")},
    }
    (stored.folder / "account.json").write_text(json.dumps(saved, default=str, indent=1))
    return stored


def pack(stored):
    """Without keys, caches, locks, the service's own log or the large report."""
    left_out = {".env", "cache", "__pycache__", "bot.log", "report.html"}
    with ZipFile(FOLDER / f"{stored.name}.zip", "w") as archive:
        for path in sorted(stored.folder.rglob("*")):
            name = path.relative_to(stored.folder)
            if path.is_file() and left_out.isdisjoint(name.parts) and path.suffix != ".lock":
                archive.writestr(ZipInfo(name.as_posix()), path.read_bytes(), ZIP_DEFLATED, 9)


def record(copy, stage, into, broker=None):
    workspace, folder = copy.workspace, into.folder / "recorded" / stage
    for path in workspace.logs.rglob("*.csv"):
        target = folder / "logs" / path.relative_to(workspace.logs)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
    books = sorted({row["book"] for row in table(workspace, "pnl")})
    lines = [f"orders --book {book}" for book in books]
    if stage == "opened":
        lines += [f"positions --book {book}" for book in books]
        lines += ["pnl", "pnl --by book", "pnl --by strategy", "pnl --by symbol", "trades", "why AAA"]
        for path in workspace.logs.glob("archive/*.csv"):
            lines += [f"{command} --book {path.stem}" for command in ("orders", "positions")]
    else:
        lines += ["positions", "pnl --by strategy"]
    lines += ["score"] * (workspace.logs / "predictions").exists()
    printed = {line: table(workspace, *line.split()) for line in lines}
    (folder / "printed.json").write_text(json.dumps(printed, indent=1))
    if broker:
        (folder / "broker.json").write_text(json.dumps(orders_at(broker), indent=1))


def record_stages(stored, scratch):
    """From an unpacked copy, as the tests go about it."""
    pack(stored)
    copy = unpack(stored.name, scratch / f"{stored.name}-copy")
    if stored.name == "alpaca":
        with copy.broker() as broker:
            record(copy, "opened", stored)
            broker.account.stuck.clear()
            copy.trade_on()
            record(copy, "later", stored, broker)
    else:
        record(copy, "opened", stored)
        copy.trade_on()
        record(copy, "later", stored)
    if stored.name == "evening":
        paperbot(copy.workspace, "resume", HALTED)
    elif stored.name == "troubled":
        copy.edit_config(TYPO, MENDED)
    if stored.name in ("evening", "troubled"):
        copy.trade_on(LAST, since=LATER)
        record(copy, "last", stored)
    pack(stored)


def check_no_paths(scratch):
    for path in FOLDER.glob("*.zip"):
        with ZipFile(path) as archive:
            for name in archive.namelist():
                if any(str(place).encode() in archive.read(name) for place in (scratch, CHECKOUT)):
                    sys.exit(f"{name} in {path.name} holds a path of this machine.")


def git(*arguments):
    return subprocess.run(["git", "-C", CHECKOUT, *arguments], capture_output=True, text=True).stdout


def main():
    if not git("rev-parse", "HEAD").startswith(RELEASE) or git("status", "--porcelain", "--untracked-files=no"):
        sys.exit(f"Run this in an unchanged checkout of {RELEASE}. The top of this file says how.")
    FOLDER.mkdir(exist_ok=True)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for stored in (make_troubled(scratch), make_alpaca(scratch), *make_simulator(scratch)):
            record_stages(stored, scratch)
        check_no_paths(scratch)


if __name__ == "__main__":
    main()
