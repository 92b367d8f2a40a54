"""The evening step and the review commands at 500 symbols, beside the imports that any such program pays for."""

import statistics
import sys
import tempfile

from benchmarks.timing import paperbot, seconds_and_megabytes, side_by_side
from benchmarks.workspaces import DAYS_TO_COME, in_service, next_evening, resampled

TENSORFLOW, PANDAS = "import tensorflow, keras", "import pandas"


def compare(prices):
    bars = resampled(prices, 500, 20)
    with tempfile.TemporaryDirectory() as folder:
        workspace = in_service(folder, bars, 504)
        evenings = [seconds_and_megabytes(next_evening(workspace, bars, row)) for row in range(-DAYS_TO_COME, 0)]
        (importing,) = side_by_side([sys.executable, "-c", TENSORFLOW], repeats=3)
        times, peaks = zip(*evenings, strict=True)
        rows = [
            row("evening step", statistics.median(times), TENSORFLOW, importing, 3) | {"peak_mb": round(max(peaks))}
        ]
        commands = [["--help"], ["status"], ["pnl"], ["why", "S0007"]]
        importing, *times = side_by_side([sys.executable, "-c", PANDAS], *(paperbot(workspace, *c) for c in commands))
        return rows + [
            row(c[0], t, PANDAS, importing, 2.5) | {"peak_mb": None} for c, t in zip(commands, times, strict=True)
        ]


def row(work, seconds, peer, peer_seconds, target):
    ratio = seconds / peer_seconds
    return {
        "work": work,
        "seconds": seconds,
        "beside": peer,
        "its_seconds": peer_seconds,
        "times_as_long": ratio,
        "at_most": target,
    }
