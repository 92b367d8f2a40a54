"""Times `paperbot tune --search greedy` beside a plain Keras loop, on one space, and compares their winners.

    python benchmarks/tuning.py --prices FOLDER

FOLDER holds SYMBOL.csv or SYMBOL.csv.gz from 2013 to 2016, with Date, Open, High, Low, Close, Adj Close and Volume.
Both are timed as whole commands, from nothing. Each winner is then trained again by its own side, with new seeds.
A greedy search's path, and so its cost and its winner, depend on its seed. So paperbot's is run with several.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from statistics import mean, stdev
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
# The model's current settings are the space's lowest, where the greedy search starts, so they cost no extra fit.
LOWEST = {"layers": [10], "dropout": 0.0, "window": 30, "batch": 10, "epochs": 10}
SEARCH_SEEDS = [0, 1, 2, 3, 4]
RETRAINING_SEEDS = [11, 12, 13, 14, 15]


class Timed(NamedTuple):
    output: Any  # what the command printed, read as JSON
    seconds: float
    cpu_seconds: float


def timed(*command: str) -> Timed:
    """Run Python with these arguments. The CPU time includes that of its workers."""
    before, started = os.times(), time.perf_counter()
    result = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    seconds, after = time.perf_counter() - started, os.times()
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return Timed(json.loads(result.stdout), seconds, cpu_seconds)


class SearchCost(NamedTuple):
    """What one search took, and how good its winner is."""

    seconds: float
    cpu_seconds: float
    candidates: int
    error: float  # the winner's validation error, as a mean over RETRAINING_SEEDS


def report_search(name: str, run: Timed, candidates: int, winner: dict[str, Any], errors: list[float]) -> SearchCost:
    print(f"{name}: {candidates} candidates in {run.seconds:.1f} s, {run.cpu_seconds:.1f} s of CPU; {winner}")
    print(f"  validation error {mean(errors):.3f}, deviation {stdev(errors):.3f}", flush=True)
    return SearchCost(run.seconds, run.cpu_seconds, candidates, mean(errors))


def run_paperbot(file: Path, settings: dict[str, Any], space: dict[str, Any], *tables: str) -> list[Timed]:
    """Run `paperbot tune` once for each table, in a new workspace. Only the first run trains."""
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


def run_keras(file: Path, **task: Any) -> Timed:
    task |= {"file": str(file), "from": FIRST_DAY, "until": TRAIN_UNTIL, "horizon": HORIZON, "validation": VALIDATION}
    return timed(str(Path(__file__).with_name("tuning_keras.py")), json.dumps(task))


def paperbot_search(file: Path, seed: int) -> SearchCost:
    (run,) = run_paperbot(file, LOWEST | {"seed": seed}, SPACE, "trials")
    winner = tomllib.loads(f"settings = {run.output[0]['settings']}")["settings"]
    # A search over the seed alone trains the winner again with each one. Its scores are relative to the untuned error.
    results, trials = run_paperbot(file, winner, {"seed": RETRAINING_SEEDS}, "results", "trials")
    errors = [results.output[0]["untuned"] * trial["vs_untuned"] for trial in trials.output]
    return report_search(f"paperbot, seed {seed}", run, len(run.output), winner, errors)


def keras_search(file: Path) -> SearchCost:
    run = run_keras(file, space=SPACE)
    errors = run_keras(file, settings=run.output["winner"], seeds=RETRAINING_SEEDS).output
    return report_search("Keras", run, run.output["fits"], run.output["winner"], errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--prices", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--symbol", default="KO")
    arguments = parser.parse_args()
    file = next(arguments.prices.resolve().glob(f"{arguments.symbol}.csv*"), None)
    if file is None:
        parser.error(f"{arguments.prices} has no file for {arguments.symbol}")

    searches = [paperbot_search(file, seed) for seed in SEARCH_SEEDS]
    ours = SearchCost(*map(mean, zip(*searches, strict=True)))  # each field's mean over the seeds
    theirs = keras_search(file)
    speedup, cpu_ratio = theirs.seconds / ours.seconds, theirs.cpu_seconds / ours.cpu_seconds
    print(f"{speedup:.1f} times as fast (target: 10), on {cpu_ratio:.1f} times less CPU")
    print(f"for each candidate, {speedup * ours.candidates / theirs.candidates:.1f} times as fast")
    gap, noise = ours.error - theirs.error, stdev(search.error for search in searches)
    print(f"paperbot's error less Keras's: {gap:+.3f}, where searches deviate by {noise:.3f} from seed to seed")


if __name__ == "__main__":
    main()
