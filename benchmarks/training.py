"""Times `paperbot train` beside Keras, PyTorch and neuralforecast, and compares their errors on later days.

    python benchmarks/training.py --prices FOLDER --peers .venv-peers/bin/python [--row keras] [--quick]

FOLDER holds SYMBOL.csv or SYMBOL.csv.gz for US stocks, from 2000 to 2020 or later, in Yahoo's columns. paperbot is
timed as a whole command in a new workspace. A peer is timed from the start of its process to the end of training.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
import tomlkit

from bot.cli.output import print_table
from bot.core.clock import Clock
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.forecast.lifecycle.manager import ModelManager
from bot.forecast.scoring.scorecard import pinball
from bot.market.market import Market

PEERS = Path(__file__).parent / "peers"
ROWS = ("keras", "torch", "neuralforecast")
TARGETS = {"keras": 4, "torch": 1.5, "neuralforecast": 10}
STACKED_SYMBOLS = ("AAPL", "JNJ", "JPM", "KO", "MSFT", "PFE", "VZ", "XOM")
STACKED_DAYS = (date(2015, 1, 1), date(2019, 12, 31), date(2020, 12, 31))  # from, trained until, scored until
DEFAULT_DAYS = (date(2000, 1, 1), date(2016, 12, 31), date(2020, 12, 31))


@dataclass(frozen=True)
class Bench:
    prices: Path
    peers: str
    quick: bool

    def files(self):
        return {path.name.split(".csv")[0]: path for path in sorted(self.prices.glob("*.csv*"))}

    def paperbot(self, name, symbols, days, **settings):
        """The seconds that `train` took, its model's forecasts from the later days, and those days' prices."""
        first, cut, last = days
        with tempfile.TemporaryDirectory() as folder, Executor() as executor:
            workspace = Workspace(Path(folder))
            data = {"source": "files", "path": str(self.prices)}
            workspace.config_file.parent.mkdir()
            workspace.config_file.write_text(
                tomlkit.dumps({"symbols": symbols, "data": data, "models": {name: settings}})
            )
            command = [
                sys.executable,
                "-m",
                "bot",
                "-C",
                folder,
                "train",
                "--model",
                name,
                "--from",
                first,
                "--to",
                cut,
            ]
            started = time.time()
            run(command)
            seconds = time.time() - started
            market = Market(workspace, workspace.config(), Clock())
            bars = market.load(symbols, first, last)
            models = ModelManager(workspace, workspace.config(), market.calendar, executor)
            return (
                seconds,
                models.fit_and_forecast([name], bars, symbols, cut)[name],
                bars.adj_close[bars.row(cut) + 1 :],
            )

    def peer(self, python, script, *arguments):
        started = time.time()
        answer = json.loads(run([python, PEERS / script, *arguments]).splitlines()[-1])
        return answer["ended"] - started, np.array(answer["forecasts"])

    @property
    def stacked_size(self):
        return (STACKED_SYMBOLS[:2], 2) if self.quick else (STACKED_SYMBOLS, 25)


def run(command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout


@cache
def our_stacked(bench, cell):
    symbols, epochs = bench.stacked_size
    seeds = {symbol: {"seed": seed} for seed, symbol in enumerate(symbols)}  # so that the errors show seed noise
    settings = {"cell": cell, "epochs": epochs, "per_symbol": seeds}
    seconds, made, closes = bench.paperbot("classic_stacked", symbols, STACKED_DAYS, **settings)
    return seconds, closes * np.exp(made.expected_return[:, :, 0]), closes


def stacked_row(bench, library, cell):
    """The error is each stock's mean absolute error as a share of its mean price; a row gives their geometric mean."""
    symbols, epochs = bench.stacked_size
    seconds, ours, closes = our_stacked(bench, cell)
    python = sys.executable if library == "keras" else bench.peers
    files = [bench.files()[symbol] for symbol in symbols]
    peer_seconds, theirs = bench.peer(python, "stacked.py", library, cell, epochs, *STACKED_DAYS, *files)
    errors = [np.log(np.abs(each[:-1] - closes[1:]).mean(axis=0) / closes.mean(axis=0)) for each in (ours, theirs.T)]
    noise = 2 * np.std(errors[0] - errors[1], ddof=1) / np.sqrt(len(symbols))
    return row(f"classic_stacked, {cell}", library, (seconds, peer_seconds), np.exp(np.mean(errors, axis=1)), noise)


def default_row(bench):
    """The error is the next day's quantile loss, on every 25th day."""
    files = dict(list(bench.files().items())[: 5 if bench.quick else None])
    seconds, made, closes = bench.paperbot("ensemble", list(files), DEFAULT_DAYS)
    rows = np.arange(0, len(closes) - 1, 250 if bench.quick else 25)
    steps, days = 20 if bench.quick else 1000, ",".join(map(str, made.dates[rows]))
    peer_seconds, theirs = bench.peer(
        bench.peers, "neuralforecast_lstm.py", steps, DEFAULT_DAYS[1], days, *files.values()
    )
    realised = np.log(closes[rows + 1] / closes[rows])
    ours, theirs = (pinball(realised, each).mean(axis=1) for each in (made.quantiles[rows, :, 0], theirs))
    noise = 2 * np.std(ours - theirs, ddof=1) / np.sqrt(len(rows)) / theirs.mean()
    return row("default models", "neuralforecast", (seconds, peer_seconds), (ours.mean(), theirs.mean()), noise)


def row(work, peer, seconds, errors, noise):
    """`noise` is two standard errors of the error ratio."""
    print(f"{work} beside {peer}: {seconds[1] / seconds[0]:.1f} times as fast", file=sys.stderr)
    return {
        "work": work,
        "peer": peer,
        "seconds": round(seconds[0], 1),
        "peer_seconds": round(seconds[1], 1),
        "times_as_fast": round(seconds[1] / seconds[0], 2),
        "target": TARGETS[peer],
        "error": f"{errors[0]:.4g}",
        "peer_error": f"{errors[1]:.4g}",
        "error_ratio": f"{errors[0] / errors[1]:.3f} ± {noise:.3f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prices", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--peers", required=True, metavar="PYTHON", help="has benchmarks/peers/requirements.txt")
    parser.add_argument("--row", choices=ROWS, action="append", help="may be repeated; default: all")
    parser.add_argument("--quick", action="store_true", help="a cut-down size, only to see that it runs")
    options = parser.parse_args()
    bench = Bench(options.prices.resolve(), options.peers, options.quick)
    rows = []
    for peer in options.row or ROWS:
        rows += (
            [default_row(bench)] if peer == ROWS[2] else [stacked_row(bench, peer, cell) for cell in ("lstm", "gru")]
        )
    print_table(rows)


if __name__ == "__main__":
    main()
