"""Times `paperbot tune --search greedy` beside a plain Keras loop, on one space, and compares their winners.

    python benchmarks/tuning.py --prices FOLDER

FOLDER holds SYMBOL.csv or SYMBOL.csv.gz from 2013 to 2016, with Date, Open, High, Low, Close, Adj Close and Volume.
Both are timed as whole commands, from nothing. Each winner is then trained again by its own side, with new seeds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

MODEL, HORIZON, VALIDATION = "classic_multiday_5", 5, 0.3
FIRST_DAY, TRAIN_UNTIL, LAST_DAY = "2013-01-01", "2015-12-31", "2016-12-31"
SPACE = {
    "units": [10, 30, 50],
    "dropout": [0.0, 0.2],
    "window": [30, 50],
    "batch": [10, 20],
    "epochs": [10, 20, 30, 40],
}
LOWEST = {"layers": [10], "dropout": 0.0, "window": 30, "batch": 10, "epochs": 10}
SEEDS = [1, 2, 3, 4, 5]


class Timed(NamedTuple):
    output: Any
    seconds: float
    cpu_seconds: float


def timed(*command: str) -> Timed:
    before, started = os.times(), time.perf_counter()
    result = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    seconds, after = time.perf_counter() - started, os.times()
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return Timed(json.loads(result.stdout), seconds, cpu_seconds)


def paperbot(file: Path, settings: dict[str, Any], space: dict[str, Any], *tables: str) -> list[Timed]:
    """One command for each table, in a new workspace. Only the first trains."""
    config = {
        "symbols": [file.name.partition(".csv")[0]],
        "data": {"source": "files", "path": str(file.parent)},
        "models": {MODEL: settings | {"holdout": 0}},
        "tune": {"search": "greedy", "folds": 1, "validation": VALIDATION, "space": space},
    }
    with tempfile.TemporaryDirectory() as workspace:
        Path(workspace, "config").mkdir()
        Path(workspace, "config", "bot.toml").write_text(tomlkit.dumps(config))
        days = ("--from", FIRST_DAY, "--train-until", TRAIN_UNTIL, "--to", LAST_DAY)
        command = ("-m", "bot", "-C", workspace, "tune", "--model", MODEL, *days, "--json")
        return [timed(*command, "--table", table) for table in tables]


def keras(file: Path, **task: Any) -> Timed:
    task |= {"file": str(file), "from": FIRST_DAY, "until": TRAIN_UNTIL, "horizon": HORIZON, "validation": VALIDATION}
    return timed(str(Path(__file__).with_name("tuning_keras.py")), json.dumps(task))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prices", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--symbol", default="KO")
    arguments = parser.parse_args()
    file = next(arguments.prices.resolve().glob(f"{arguments.symbol}.csv*"), None)
    if file is None:
        parser.error(f"{arguments.prices} has no file for {arguments.symbol}")

    (ours,) = paperbot(file, LOWEST, SPACE, "trials")
    theirs = keras(file, space=SPACE)
    our_winner = tomllib.loads(f"settings = {ours.output[0]['settings']}")["settings"]
    results, trials = paperbot(file, our_winner, {"seed": SEEDS}, "results", "trials")
    our_errors = [results.output[0]["untuned"] * trial["vs_untuned"] for trial in trials.output]
    their_errors = keras(file, settings=theirs.output["winner"], seeds=SEEDS).output

    for name, run, candidates, winner, errors in (
        ("paperbot", ours, len(ours.output), our_winner, our_errors),
        ("Keras", theirs, theirs.output["fits"], theirs.output["winner"], their_errors),
    ):
        print(f"{name}: {candidates} candidates in {run.seconds:.1f} s, {run.cpu_seconds:.1f} s of CPU")
        print(f"  winner {winner}")
        print(f"  its validation error: mean {statistics.mean(errors):.3f}, deviation {statistics.stdev(errors):.3f}")
    noise = ((statistics.variance(our_errors) + statistics.variance(their_errors)) / len(SEEDS)) ** 0.5
    gap = statistics.mean(our_errors) - statistics.mean(their_errors)
    print(f"{theirs.seconds / ours.seconds:.1f} times as fast (target: 10)", end=", ")
    print(f"on {theirs.cpu_seconds / ours.cpu_seconds:.1f} times less CPU")
    print(f"paperbot's error less Keras's: {gap:+.3f}, or {gap / noise:+.1f} standard errors (target: under +2)")


if __name__ == "__main__":
    main()
