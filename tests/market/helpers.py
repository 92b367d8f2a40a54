import json
from dataclasses import replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
from typer.testing import CliRunner

from bot.cli.main import app
from bot.core.clock import FastClock
from bot.market.bars import FIELDS
from bot.market.market import Market
from bot.market.symbol_history import from_columns
from tests.support import random_bars

NEW_YORK = ZoneInfo("America/New_York")
BOTH = ("AAA", "BBB")


def evening(day, hour="17:00"):
    return datetime.fromisoformat(f"{day}T{hour}").replace(tzinfo=NEW_YORK)


def market_on(workspace, day, hour="17:00"):
    return Market(workspace, workspace.config(), FastClock(evening(day, hour)))


def refreshed(workspace, day="2024-06-28"):
    """The problems of refreshing AAA and BBB on that evening, and their bars."""
    market = market_on(workspace, day)
    return market.refresh(BOTH), market.load(BOTH)


def scaled(bars, factor):
    return replace(bars, **{name: getattr(bars, name) * factor for name in FIELDS[:5]})


def half_year(symbols=("AAA", "BBB"), seed=0):
    """2024-01-02 to 2024-06-28."""
    return random_bars(symbols, "2024-01-02", "2024-06-28", seed)


def until(bars, day):
    return bars.until(date.fromisoformat(day))


def history_of(bars):
    names = ("open", "high", "low", "close", "adj_close", "volume")
    return from_columns(bars.dates, {name: getattr(bars, name)[:, 0] for name in names})


def data(workspace, *arguments, status=0):
    """`paperbot data ... --json` in this process. An error that the command would print is raised instead."""
    arguments = ["-C", str(workspace.root), "data", *map(str, arguments)]
    wants_table = "remove" not in arguments
    if wants_table:
        arguments.append("--json")
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if wants_table else result.stdout


def column(rows, name):
    return np.array([row[name] for row in rows], dtype=float)


def stored_files(workspace):
    return {path: path.read_bytes() for path in (workspace.state / "bars").rglob("*") if path.is_file()}
