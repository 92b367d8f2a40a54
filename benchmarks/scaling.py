"""Every command at several sizes: what ten times the symbols, or ten times the ledger's days, costs."""

import sys
import tempfile

from benchmarks.timing import paperbot, seconds_and_megabytes
from benchmarks.workspaces import in_service, next_evening, resampled

YEARS = 10
SIZES = {"2x21": (2, 21), "100x126": (100, 126), "1000x126": (1000, 126), "100x1260": (100, 1260)}
COMMANDS = (
    "status",
    "doctor",
    "pnl",
    "pnl --by symbol",
    "positions",
    "orders",
    "trades",
    "score",
    "why S0001",
    "report",
    "strategies list",
    "strategies preview top_k",
    "run --dry-run",
    "halt",
    "resume",
    "backup",
    "data refresh",
    "data show S0001",
    "data check",
    "predict S0001",
    "backtest --strategy momentum",
    "train",
    "evaluate --model naive_bayes --train-until 2020-12-31",
)
FROM_PYTHON = """
import sys, pathlib
from bot.core.workspace import Workspace
from bot.research.backtest import backtest
backtest(Workspace(pathlib.Path(sys.argv[1])), ["momentum"])
"""


def compare(prices):
    """Columns are seconds, at symbols x days of ledger."""
    measured = {size: measure(prices, *SIZES[size]) for size in SIZES}
    rows = []
    for work, base in measured["100x126"].items():
        growth = {
            f"10x_{what}_{unit}": measured[size][work][index] / base[index]
            for what, size in (("symbols", "1000x126"), ("days", "100x1260"))
            for index, unit in enumerate(("time", "memory"))
        }
        rows.append({"work": work[:28]} | {size: measured[size][work][0] for size in SIZES} | growth)
    return rows


def measure(prices, symbols, days):
    bars = resampled(prices, symbols, YEARS)
    with tempfile.TemporaryDirectory() as folder:
        workspace = in_service(folder, bars, days)
        morning = paperbot(workspace, "run", "--once", "--now", f"{bars.dates[-3]}T16:00+00:00")
        found = {"morning step": seconds_and_megabytes(morning)}
        found["evening step"] = seconds_and_megabytes(next_evening(workspace, bars, -3))
        found |= {command: seconds_and_megabytes(paperbot(workspace, *command.split())) for command in COMMANDS}
        return found | {"backtest() from Python": seconds_and_megabytes([sys.executable, "-c", FROM_PYTHON, folder])}
